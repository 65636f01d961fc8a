"""The upgrade that left sessions, to-dos and fingerprints in one form each."""

import json
from dataclasses import asdict
from hashlib import blake2b
from importlib import import_module
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlmodel import select

import migrations
from bot.features.notes.commands.numbers import handle
from bot.features.notes.document import revisions
from bot.outbox.digest import digest_of
from platforms.content import Button, Menu, Option, Post
from store import outbox
from store.features import notes
from store.features.todos import Todo
from store.tables import Delivery, Part, Session
from tests.harness.team import on_slack

[FILE] = Path(migrations.__file__).parent.glob("versions/*_one_form.py")
REVISION = import_module(f"migrations.versions.{FILE.stem}")
each_database = pytest.mark.parametrize(
    "_", ["", pytest.param("postgres", marks=pytest.mark.postgres)]
)


def upgrade(tx):
    with Operations.context(MigrationContext.configure(tx.connection())):
        REVISION.upgrade()


@on_slack
@each_database
async def test_numbers_that_people_saw_hold_and_every_todo_gets_an_id(team, _):
    await team.start()
    await team.ask("Sow kale")
    for typed in ("todo Weed", "todo Dig", "add - It's **bold** and `code`"):
        await team.slash(f"/note {typed}")
    db, agent = team.roost.db, team.roost.agents.named("moss").id
    blocks = (await db.read(revisions.current, agent)).blocks

    def as_stored_before(tx):
        tx.delete(tx.get(Todo, (agent, 2)))
        notes.view(tx, agent, "ada").handles = {
            "1": f"{blocks[0].id}:000000000000",
            "2": f"{blocks[1].id}:1ef71585f823",
            "3": f"{blocks[2].id}:4baa9e9cbe22",
        }

    await db.write(as_stored_before)
    await db.write(upgrade)

    assert await db.write(lambda tx: notes.view(tx, agent, "ada").handles) == {
        "1": f"{blocks[0].id}:000000000000",
        "2": handle(blocks[1]),
        "3": handle(blocks[2]),
    }
    todos = await db.read(lambda tx: tx.exec(select(Todo.number, Todo.block_id)).all())
    assert dict(todos) == {1: blocks[0].id, 2: blocks[1].id}
    assert all(await db.read(lambda tx: tx.exec(select(Session.archived_at)).all()))


@each_database
async def test_a_sent_file_is_not_sent_again(team, chat, _):
    await team.start()
    await team.say("!soul export")
    await team.post("s soul.")
    await team.settled()
    before = chat.posts()
    assert any(post.files for post in before)

    def as_stored_before(tx):
        for part in tx.exec(select(Part).where(Part.delivery_id > 0)):
            part.digest = "in the old form"

    def show_again(tx):
        for delivery in tx.exec(select(Delivery)).all():
            outbox.want_again(tx, delivery)

    for step in (as_stored_before, upgrade, show_again):
        await team.roost.db.write(step)
    await team.settled()
    assert chat.posts() == before and not any(post.deleted for post in before)


def test_a_post_that_was_being_sent_gets_todays_digest():
    buttons = (Button("Stop", "stop:1", "danger"), Button("Details", "details:1"))
    post = Post("Hello", "Working…", buttons, (Menu("Model", "pick", (Option("A", "a"),)),))
    stored = json.loads(json.dumps(asdict(post)))
    fields = json.dumps(REVISION._without_defaults(stored), sort_keys=True)
    assert blake2b(fields.encode(), digest_size=12).hexdigest() == digest_of(post)
