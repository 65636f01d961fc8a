import re
import sys
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import bindparam
from sqlmodel import col, select, update

from store import messages
from store.engine import schema
from store.engine.prepared import Prepared, PreparedColumns
from store.tables import Message
from tests.store.rows import channel, say

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
SINCE = Prepared(
    select(Message).where(
        Message.sent_at > bindparam("since"),
        col(Message.role).in_(bindparam("roles", expanding=True)),
    )
)


async def test_a_prepared_query_gives_the_values_that_the_orm_does(db, garden):
    def store(tx):
        fields = {"cites": [["C1", "1.5"]], "by_owner": True, "text": "Grüße 🌱"}
        return messages.add(tx, garden, Message(role="person", sent_at=tx.now, **fields))

    at = (await db.write(store)).sent_at
    usual = await db.read(lambda tx: tx.exec(select(Message)).one().model_dump())
    before = at - timedelta(microseconds=1)
    [found] = await db.read(SINCE.all, since=before, roles=["bot", "person"])
    assert {k: (v, type(v)) for k, v in found.model_dump().items()} == {
        k: (v, type(v)) for k, v in usual.items()
    }
    assert await db.read(SINCE.all, since=at, roles=["person"]) == []
    assert await db.read(SINCE.all, since=before, roles=[]) == []


async def test_its_rows_are_the_transactions_own_and_follow_a_rollback(db, garden):
    await db.write(say, garden, "Sow")

    def change(tx):
        row = SINCE.first(tx, since=tx.now - timedelta(days=1), roles=["person"])
        assert row is tx.exec(select(Message)).one()
        row.role = "bot"
        assert SINCE.all(tx, since=tx.now - timedelta(days=1), roles=["bot"]) == [row]
        with pytest.raises(ValueError), tx.savepoint():
            row.text = "Reap"
            tx.save()
            raise ValueError
        assert messages.get(tx, row.id).text == "Sow"
        return row.id

    stored = await db.read(messages.get, await db.write(change))
    assert (stored.role, stored.text) == ("bot", "Sow")


def texts(tx):
    return [row.text for row in SINCE.all(tx, since=LONG_AGO, roles=["person"])]


@pytest.mark.parametrize(
    "change",
    [
        lambda tx: setattr(tx.exec(select(Message)).one(), "role", "bot"),
        lambda tx: tx.delete(tx.exec(select(Message)).one()),
        lambda tx: tx.exec(update(Message).values(role="bot")).close(),
        lambda tx: tx.connection().exec_driver_sql("UPDATE message SET role = 'bot'").close(),
    ],
)
async def test_no_answer_outlasts_a_change_or_its_undoing(db, garden, change):
    await db.write(say, garden, "Sow")

    def change_and_undo(tx):
        assert texts(tx) == ["Sow"]
        with pytest.raises(ValueError), tx.savepoint():
            change(tx)
            assert texts(tx) == []
            raise ValueError
        assert texts(tx) == ["Sow"]
        change(tx)
        assert texts(tx) == []
        raise KeyError

    with pytest.raises(KeyError):
        await db.write(change_and_undo)
    assert await db.write(texts) == ["Sow"]
    await db.write(change)
    assert await db.write(texts) == []


@pytest.mark.parametrize("dialect", ["postgres"])
async def test_no_answer_hides_another_processs_write(opener):
    with opener(shared=True) as one, opener(shared=True) as other:
        garden = await one.write(channel, "garden")
        assert await one.write(texts) == []
        await other.write(say, garden, "Sow")
        assert await one.write(texts) == ["Sow"]


def test_each_query_knows_every_table_that_its_sql_names():
    names = set(schema.metadata().tables)
    modules = [module for name, module in sys.modules.items() if name.startswith("store.")]
    values = [value for module in modules for value in vars(module).values()]
    statements = [each.statement for each in values if isinstance(each, Prepared | PreparedColumns)]
    assert len(statements) > 30
    for statement in statements:
        named = names.intersection(re.findall(r'(?<![:.\w])"?(\w+)', str(statement)))
        assert named <= PreparedColumns(statement).tables, str(statement)
