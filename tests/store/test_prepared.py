from datetime import timedelta

import pytest
from sqlalchemy import bindparam
from sqlmodel import col, select

from store import messages
from store.engine.prepared import Prepared
from store.tables import Message
from tests.store.rows import say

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
            tx.flush()
            raise ValueError
        assert messages.get(tx, row.id).text == "Sow"
        return row.id

    stored = await db.read(messages.get, await db.write(change))
    assert (stored.role, stored.text) == ("bot", "Sow")
