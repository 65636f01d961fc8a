"""The states that the database allows, and the upgrade that brought in those checks."""

import json
from hashlib import blake2b
from importlib import import_module

import pytest
from sqlalchemy import MetaData, Table, text
from sqlalchemy.exc import IntegrityError

import migrations
from bot.base.clock import Clock
from store import runs, sessions
from store.engine.sqlite import open_sqlite
from store.tables import AgentIdentity, Conversation, Delivery, Message, Part, Run
from tests.harness.team import on_slack


@on_slack
@pytest.mark.parametrize("_", ["", pytest.param("postgres", marks=pytest.mark.postgres)])
async def test_no_row_can_have_an_impossible_state(team, _):
    await team.start()
    await team.ask("Sow kale")
    await team.settled()
    for change, check in {
        "run SET state = 'paused'": "ck_run_state",
        "run SET state = 'running'": "ck_run_slot",
        "run SET slot = 0": "ck_run_slot",
        "delivery SET state = 'sent'": "ck_delivery_state",
    }.items():
        with pytest.raises(IntegrityError, match=check):
            await team.roost.db.write(
                lambda tx, sql: tx.connection().execute(text(sql)), f"UPDATE {change}"
            )

    def revive(tx):
        runs.claim(
            tx, runs.get(tx, tx.connection().execute(text("SELECT id FROM run")).scalar_one()), 0
        )

    with pytest.raises(runs.WrongState, match="is completed"):
        await team.roost.db.write(revive)


async def test_the_upgrade_keeps_rows_keys_and_indexes_and_recognises_sessions(tmp_path):
    old_tools = import_module("migrations.versions.0004_run_states").OLD_TOOLS["home"].split()

    def insert(tx, row):
        """Store the columns that the old format has."""
        old = Table(row.__tablename__, MetaData(), autoload_with=tx.connection())
        values = {k: v for k, v in row.model_dump(exclude_none=True).items() if k in old.c}
        tx.connection().execute(old.insert().values(values))
        return row

    def fill(tx):
        moss = insert(tx, AgentIdentity(key="moss"))
        shared = {"agent_id": moss.id, "platform": "slack", "audience": "home", "scope": "home"}
        garden, shed = (
            insert(tx, Conversation(channel=name, heard_at=tx.now, active_at=tx.now, **shared))
            for name in ("garden", "shed")
        )
        here = {"agent_id": garden.agent_id, "conversation_id": garden.id}
        insert(tx, Run(id="active", state="running", slot=0, queued_at=tx.now, **here))
        insert(tx, Run(id="slotless", state="waiting", queued_at=tx.now, **here))
        insert(tx, Message(role="person", run_id="active", sent_at=tx.now, **here))
        for id in (1, 7):
            insert(
                tx,
                Delivery(id=id, subject="a", subject_id=str(id), lane="", wanted_at=tx.now, **here),
            )
        tx.connection().execute(text("DELETE FROM delivery WHERE id = 7"))
        insert(
            tx, Part(platform="slack", channel="c", native_id="1", sent_at=tx.now, delivery_id=1)
        )
        for place, audience in ((garden, garden.audience), (shed, "another audience")):
            hashed = json.dumps([audience, True, old_tools]).encode()
            tx.connection().execute(
                text(
                    "INSERT INTO session (id, conversation_id, runtime, toolset, turns, seen_until)"
                    " VALUES (:id, :id, 'api', :hash, 1, 1)"
                ),
                {"id": place.id, "hash": blake2b(hashed, digest_size=8).hexdigest()},
            )
        return garden, shed

    def kept(tx):
        queries = [
            "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL ORDER BY name",
            "SELECT name, seq FROM sqlite_sequence ORDER BY name",
            "SELECT * FROM delivery",
            "SELECT * FROM run WHERE id = 'active'",
            "SELECT run_id FROM message",
            "PRAGMA foreign_key_check",
        ]
        return [tx.connection().execute(text(query)).all() for query in queries]

    with open_sqlite(tmp_path, Clock().now) as db:
        migrations.upgrade(db, to="0003")
        garden, shed = await db.write(fill)
        before = await db.read(kept)
        migrations.upgrade(db, to="0004")
        assert await db.read(kept) == before
        migrations.upgrade(db)
        assert (await db.read(runs.get, "slotless")).state == "interrupted"
        known, unknown = [await db.read(sessions.get, place.id) for place in (garden, shed)]
        assert (known.audience, known.own_tools) == ("home", True)
        assert unknown.own_tools is None
        with pytest.raises(IntegrityError, match="FOREIGN KEY"):
            await db.write(lambda tx: tx.connection().execute(text("DELETE FROM run")))
