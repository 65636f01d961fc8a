"""Every row of a release's database is there after the upgrade, and today's models read it."""

from collections import Counter

import pytest
from sqlalchemy import MetaData, select, text

from bot.app.storage import open_as_is, open_database
from bot.config import load
from store.engine import schema
from store.tables import Leftover

# What a migration rewrites on purpose, as `table` or `table.column`, and the test that follows it.
REWRITTEN = {
    "session.archived_at": "tests/store/test_one_form.py",
    "session.instructions": "tests/store/test_one_form.py",
    "session.told_instructions": "tests/store/test_one_form.py",
    "part.digest": "tests/store/test_one_form.py",
    "delivery.attempt": "tests/store/test_one_form.py",
    "note_view.handles": "tests/store/test_one_form.py",
    "conversation.audience": "tests/release/test_audiences.py",
    "session.audience": "tests/runs/test_states.py",
    "memory.audience": "tests/release/test_audiences.py",
    "channel_access": "It was asked again before each run.",
    "feedback_comment.shared": "tests/release/test_chat.py",
    "sighting.withdrawn": "tests/release/test_rows.py",
}


def stored(config, clock):
    """Each table's rows as the database gives them, in whatever format it has."""
    with open_as_is(config, clock) as database, database.writer.connect() as connection:
        tables = MetaData()
        tables.reflect(connection, only=lambda name, _: schema.is_modelled(name))
        return {
            name: connection.execute(text(f'SELECT * FROM "{name}"')).mappings().all()
            for name in tables.tables
            if name != "alembic_version"
        }


def values(rows, columns):
    return Counter(repr([(name, row.get(name, "is gone")) for name in columns]) for row in rows)


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize(
    ("old", "chat"),
    [
        ("0.1.0", "slack"),
        ("0.1.0", "discord"),
        ("0.2.0", "slack"),
        ("0.2.0", "discord"),
        ("0.2.0/both", "slack"),
    ],
    indirect=["old", "chat"],
)
async def test_the_upgrade_keeps_every_value_of_every_row(database, old, team, clock, request):
    if database:
        old.use_postgres(request.getfixturevalue("postgres_server"), database)
    else:
        old.use_folder()
    config = load(team.write_config(), team.env)
    before = stored(config, clock)
    if old.version != "0.1.0":
        assert [name for name, rows in before.items() if not rows] == []
    assert before["transcript_entry"]

    with open_database(config, clock) as upgraded, upgraded.reading() as tx:
        for table in schema.metadata().sorted_tables:
            tx.connection().execute(select(table)).all()

    after = stored(config, clock)
    for name, rows in before.items():
        if rows and name not in REWRITTEN:
            kept = [each for each in rows[0] if f"{name}.{each}" not in REWRITTEN]
            assert not values(rows, kept) - values(after.get(name, ()), kept), name


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize(("old", "chat"), [("0.2.0", "slack")], indirect=True)
async def test_what_was_deleted_before_the_upgrade_is_taken_back(
    database, old, team, clock, request
):
    if database:
        old.use_postgres(request.getfixturevalue("postgres_server"), database)
    else:
        old.use_folder()
    config = load(team.write_config(), team.env)
    assert "zucchini" in str(stored(config, clock)["transcript_entry"])

    await old.start()
    await team.stored(lambda tx: not tx.exec(select(Leftover)).first())
    await team.stop()

    assert [name for name, rows in stored(config, clock).items() if "zucchini" in str(rows)] == []
