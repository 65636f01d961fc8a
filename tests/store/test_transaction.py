"""A transaction's row objects always agree with what its statements see."""

import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest
from sqlalchemy.orm import registry
from sqlmodel import Field, col, delete, select, update

from store import messages
from store.engine import rows, transaction
from store.engine.rows import Rows, Stored, rows_of
from store.tables import Conversation, Message, Part, Receipt
from tests.store.rows import said, say


def only_message(tx):
    return tx.exec(select(Message)).one()


async def test_a_row_has_one_object_however_it_is_found(db, garden):
    def look(tx):
        say(tx, garden, "hello")
        message = only_message(tx)
        joined = select(Message.text, Message, Conversation, Part, Message.id).join(
            Conversation, col(Conversation.id) == Message.conversation_id
        )
        text, same, there, part, id = tx.exec(
            joined.outerjoin(Part, col(Part.message_id) == Message.id)
        ).one()
        assert same is message is messages.get(tx, id)
        assert (text, there.id, part) == ("hello", garden.id, None)

    await db.write(look)


async def test_a_statement_that_changes_many_rows_changes_their_objects(db, garden):
    def change(tx):
        say(tx, garden, "hello")
        message, receipt = only_message(tx), tx.insert(Receipt(key="seen", at=tx.now))
        message.link = "unsaved"
        tx.exec(update(Message).values(text=Message.link))
        assert message.text == "unsaved"
        message.text = "hello"
        tx.exec(delete(Receipt))
        assert tx.get(Receipt, receipt.key) is None

    await db.write(change)
    assert await db.read(said) == ["hello"]


async def test_an_undone_savepoint_puts_objects_back_and_they_are_still_saved(db, garden):
    def change(tx):
        with pytest.raises(ValueError), tx.savepoint():
            message = only_message(tx)
            message.text = "saved"
            tx.insert(Receipt(key="seen", at=tx.now))
            tx.save()
            message.link = "unsaved"
            raise ValueError
        assert (message.text, message.link, tx.get(Receipt, "seen")) == ("hello", "", None)
        message.text = "saved"

    await db.write(say, garden, "hello")
    await db.write(change)
    assert await db.read(said) == ["saved"]


async def test_a_row_whose_deletion_is_undone_is_saved_again(db):
    def change(tx):
        receipt = tx.insert(Receipt(key="seen", at=tx.now))
        with pytest.raises(ValueError), tx.savepoint():
            tx.delete(receipt)
            raise ValueError
        receipt.key = "changed"

    await db.write(change)
    assert await db.read(lambda tx: tx.exec(select(Receipt.key))) == ["changed"]


async def test_a_change_to_one_of_very_many_rows_is_saved(db, garden, monkeypatch):
    def change(tx):
        for id in tx.exec(select(Message.id)):
            messages.get(tx, id).text += "!"

    monkeypatch.setattr(transaction, "MOST_KEPT", 2)
    await db.write(lambda tx: [say(tx, garden, word) for word in "abcde"])
    await db.write(change)
    assert await db.read(said) == [f"{word}!" for word in "abcde"]


async def test_a_row_from_an_ended_transaction_changes_nothing(db, garden):
    await db.write(say, garden, "hello")
    message = await db.write(only_message)
    await db.write(lambda tx: setattr(message, "text", "late"))
    assert await db.read(said) == ["hello"]


def test_two_threads_that_first_use_a_table_together_know_it_alike(monkeypatch):
    both_are_here = threading.Barrier(2)
    monkeypatch.setattr(rows, "_KNOWN", {})
    monkeypatch.setattr(rows, "class_mapper", lambda model: both_are_here.wait(60))
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(rows.rows_of, [Receipt] * 2)
    assert first is second


def test_new_rows_share_no_default_and_refuse_an_unknown_column():
    assert Message().cites is not Message().cites
    with pytest.raises(TypeError, match="message has no column txet"):
        Message(txet="hello")


async def test_a_joiner_shares_the_commit_and_cannot_fail_the_write(db, garden):
    def speak(tx, words):
        say(tx, garden, words)
        tx.notify("talk", words)

    def answer(tx, words):
        if words == "oops":
            raise ValueError
        say(tx, garden, f"Re: {words}")
        return lambda: heard.append("joined")

    heard = []
    with db.listen("talk", heard.append), db.join("talk", answer):
        await db.write(speak, "hello")
        await db.write(speak, "oops")
    assert heard == ["joined", "hello", "oops"]
    assert await db.read(said) == ["hello", "Re: hello", "oops"]


def test_a_row_can_be_read_before_any_query_has_named_its_class():
    class Apart(Stored, registry=registry()):
        pass

    class Seed(Apart, table=True):
        name: str = Field(primary_key=True)
        depth: int

    assert rows_of(Seed).build(["bean", 3]).depth == 3


async def test_a_bulk_change_reads_again_only_the_rows_that_are_still_in_use(db, garden):
    def change(tx):
        kept = tx.exec(select(Message).order_by(col(Message.id)))[0]
        with patch.object(Rows, "fill", autospec=True, side_effect=Rows.fill) as fill:
            tx.exec(update(Message).values(text="gone"))
        assert (fill.call_count, kept.text) == (1, "gone")
        assert [message.text for message in tx.exec(select(Message))] == ["gone"] * 5
        kept.text = "back"

    await db.write(lambda tx: [say(tx, garden, word) for word in "abcde"])
    await db.write(change)
    assert await db.read(said) == ["back", *["gone"] * 4]
