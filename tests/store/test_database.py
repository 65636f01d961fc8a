import asyncio
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from sqlalchemy import event, text
from sqlalchemy.exc import IntegrityError, OperationalError

from store import conversations, messages, runs
from store.engine import database as database_module
from store.engine import schema
from store.engine.database import StoreError
from store.reach import Reach
from store.tables import Message, Run, Session
from tests.store.rows import channel, said, say


def run_in(conversation, **fields):
    place = {"agent_id": conversation.agent_id, "conversation_id": conversation.id}
    return Run(queued_at=datetime.now(UTC), **place, **fields)


async def test_a_write_that_raises_leaves_no_row_and_wakes_nobody(db, garden):
    def speak(tx, words):
        say(tx, garden, words)
        tx.notify("talk", words)
        if words == "oops":
            raise ValueError

    heard = []
    with db.listen("talk", heard.append):
        with pytest.raises(ValueError):
            await db.write(speak, "oops")
        await db.write(speak, "hello")
    assert heard == await db.read(said) == ["hello"]


async def test_a_savepoint_undoes_only_its_own_rows_and_wakeups(db, garden):
    def speak(tx, words):
        say(tx, garden, words)
        tx.notify("talk", words)

    def converse(tx):
        speak(tx, "before")
        with pytest.raises(ValueError), tx.savepoint():
            speak(tx, "oops")
            raise ValueError
        with tx.savepoint():
            speak(tx, "after")

    heard = []
    with db.listen("talk", heard.append):
        await db.write(converse)
    assert heard == await db.read(said) == ["before", "after"]


async def test_a_listener_that_fails_does_not_stop_the_others(db, garden, caplog):
    def speak(tx):
        say(tx, garden, "hello")
        tx.notify("talk", "first")
        tx.notify("talk", "second")

    def fail(id):
        raise ValueError(id)

    heard = []
    waiting = asyncio.create_task(db.until(said))
    with db.listen("talk", fail), db.listen("talk", heard.append):
        await db.write(speak)
    assert heard == ["first", "second"]
    assert await waiting == ["hello"]
    assert "A listener for talk wake-ups failed" in caplog.text


@pytest.fixture
def together(db, monkeypatch):
    """Has these writes wait behind a busy one, and returns how each ended."""
    monkeypatch.setattr(database_module, "BATCH_SECONDS", 60)

    async def together(*writes, cancelling=None):
        began, queued = threading.Event(), threading.Event()
        busy = asyncio.create_task(db.write(lambda tx: (began.set(), queued.wait())))
        await asyncio.to_thread(began.wait)
        tasks = [asyncio.create_task(write) for write in writes]
        await asyncio.sleep(0)
        if cancelling is not None:
            tasks[cancelling].cancel()
            await asyncio.wait([tasks[cancelling]])
        queued.set()
        return (await asyncio.gather(busy, *tasks, return_exceptions=True))[1:]

    return together


async def test_waiting_writes_share_a_commit_with_events_first(db, garden, together):
    commits = []
    event.listen(db.writer, "commit", commits.append)
    await together(
        db.write(say, garden, "one"),
        db.write(say, garden, "cancelled"),
        db.write_event(say, garden, "event"),
        db.write(say, garden, "two"),
        cancelling=1,
    )
    assert await db.read(said) == ["event", "one", "two"]
    assert len(commits) == 1


async def test_a_flood_of_events_leaves_other_writes_a_turn(db, garden, together):
    most = database_module.EVENTS_IN_A_ROW
    events = [db.write_event(say, garden, "event") for _ in range(most + 5)]
    await together(db.write(say, garden, "answer"), *events)
    assert (await db.read(said)).index("answer") == most


async def test_background_writes_go_last_but_get_a_turn(db, garden, together, monkeypatch):
    job = [db.write_in_background(say, garden, text) for text in ("job 1", "job 2")]
    await together(*job, db.write(say, garden, "answer"))
    assert await db.read(said) == ["answer", "job 1", "job 2"]

    monkeypatch.setattr(database_module, "BATCH_SECONDS", 0)
    most = database_module.BEFORE_BACKGROUND
    answers = [db.write(say, garden, "answer") for _ in range(most + 5)]
    await together(db.write_in_background(say, garden, "job 3"), *answers)
    assert "job 3" in (await db.read(said))[:-5]


async def test_a_long_job_lets_a_write_by_between_its_slices(db, garden, monkeypatch):
    monkeypatch.setattr(database_module, "SLICE_SECONDS", 0)
    loop, answers = asyncio.get_running_loop(), []

    def work(tx, text):
        if text == "one":
            answers.append(asyncio.run_coroutine_threadsafe(db.write(say, garden, "answer"), loop))
        say(tx, garden, text)
        return text.upper()

    assert await db.write_each(work, ["one", "two", "three"]) == ["ONE", "TWO", "THREE"]
    assert await db.read(said) == ["one", "answer", "two", "three"]


async def test_writes_that_share_a_commit_each_fail_alone(db, garden, together):
    def speak(tx, words, then=lambda tx: None):
        say(tx, garden, words)
        tx.notify("talk", words)
        then(tx)
        return words

    def orphan(tx):
        tx.add(Session(conversation_id="none", runtime="api", toolset=""))

    def cancel(tx):
        raise asyncio.CancelledError

    heard = []
    with db.listen("talk", heard.append):
        ended = await together(
            db.write(speak, "one"),
            db.write(speak, "raises", lambda tx: 1 / 0),
            db.write(speak, "two"),
            db.write(speak, "breaks a key", orphan),
            db.write(speak, "three"),
            db.write(speak, "exhausts", lambda tx: next(iter(()))),
            db.write(speak, "four"),
            db.write(speak, "is cancelled", cancel),
            db.write(speak, "five"),
        )
    errors = [ZeroDivisionError, IntegrityError, RuntimeError, asyncio.CancelledError]
    assert [type(each) for each in ended[1::2]] == errors
    assert ended[::2] == heard == await db.read(said) == ["one", "two", "three", "four", "five"]


async def test_a_failed_commit_fails_every_write_in_it_and_wakes_nobody(db, garden, together):
    def speak(tx):
        say(tx, garden, "undone")
        tx.notify("talk", "undone")

    def refuse_a_second(tx):
        if said(tx):
            raise LookupError("That has been said.")

    def fail(connection):
        raise OperationalError(None, None, Exception("disk I/O error"))

    heard = []
    event.listen(db.writer, "commit", fail)
    with db.listen("talk", heard.append):
        ended = await together(db.write(speak), db.write(refuse_a_second))
    event.remove(db.writer, "commit", fail)
    assert [type(each) for each in ended] == [StoreError, StoreError]
    await db.write(say, garden, "after")
    assert (heard, await db.read(said)) == ([], ["after"])


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_no_write_is_called_saved_that_a_full_disk_has_undone(db, garden, together):
    def overflow(tx):
        tx.connection().execute(text("INSERT INTO receipt VALUES (zeroblob(999999), '')"))

    await db.write(lambda tx: tx.connection().execute(text("PRAGMA max_page_count = 1")).close())
    ended = await together(
        db.write(say, garden, "undone"), db.write(overflow), db.write(say, garden, "after")
    )
    assert [str(each) for each in ended[:2]] == [
        "The database cannot be written: database or disk is full."
    ] * 2
    assert await db.read(said) == [ended[2].text] == ["after"]

    def carry_on(tx):
        with suppress(OperationalError), tx.savepoint():
            overflow(tx)
        say(tx, garden, "half of a write")

    ended = await together(db.write(say, garden, "undone"), db.write(carry_on))
    assert [type(each) for each in ended] == [StoreError, StoreError]
    with pytest.raises(StoreError, match="full disk"):
        await db.write(carry_on)
    assert await db.read(said) == ["after"]


async def test_a_read_sees_one_snapshot(db, garden):
    began, written = threading.Event(), threading.Event()

    def twice(tx):
        before = said(tx)
        began.set()
        written.wait()
        return before, said(tx)

    reading = asyncio.create_task(db.read(twice))
    await asyncio.to_thread(began.wait)
    await db.write(say, garden, "meanwhile")
    written.set()
    assert await reading == ([], [])


async def test_long_reads_hold_up_no_other(db, garden):
    done = threading.Event()
    searches = [asyncio.create_task(db.read_long(lambda tx: done.wait(30))) for _ in range(5)]
    await db.write(say, garden, "hello")
    assert await db.read(said) == ["hello"]
    done.set()
    assert await asyncio.gather(*searches) == [True] * 5


async def test_a_second_writer_is_refused_but_a_reader_is_not(opener):
    with opener() as first:
        garden = await first.write(channel, "garden")
        await first.write(say, garden, "hello")
        with pytest.raises(StoreError, match="Another Roost is using"), opener():
            pass
        with opener(read_only=True) as reader:
            assert await reader.read(said) == ["hello"]
            with pytest.raises(Exception, match=r"read-?only"):
                await reader.write(say, garden, "from a reader")
    with opener() as next_one:
        await next_one.write(say, garden, "again")
        assert await next_one.read(said) == ["hello", "again"]


async def test_partial_indexes_constrain_the_open_rows_and_no_others(db, garden):
    shed = await db.write(channel, "shed")

    def session(**fields):
        return Session(conversation_id=garden.id, runtime="api", toolset="", **fields)

    allowed = [
        *(run_in(garden, state="completed") for _ in range(2)),
        *(run_in(garden, kind="automation") for _ in range(2)),
        *(session(archived_at=datetime.now(UTC)) for _ in range(2)),
        run_in(garden, state="running", slot=0),
        run_in(garden),
        session(),
    ]
    for row in allowed:
        await db.write(lambda tx, row=row: tx.insert(row))
    refused = [
        run_in(garden, state="running", slot=1),
        run_in(shed, state="running", slot=0),
        run_in(garden),
        session(),
    ]
    for row in refused:
        with pytest.raises(IntegrityError, match=r"(?i)unique"):
            await db.write(lambda tx, row=row: tx.insert(row))


async def test_an_executor_that_lost_its_run_cannot_have_it_back(db, garden):
    def claim(tx, id):
        runs.claim(tx, run := runs.get(tx, id), 0)
        return run

    queued = await db.write(runs.enqueue, run_in(garden))
    first = await db.write(claim, queued.id)
    await db.write(lambda tx: runs.requeue(tx, runs.held(tx, first)))
    second = await db.write(claim, queued.id)
    with pytest.raises(runs.ClaimLost):
        await db.write(runs.held, first)
    assert (await db.write(runs.held, second)).state == "running"


async def test_odd_values_are_stored_and_looked_up_alike(db, garden):
    message = await db.write(say, garden, "nul\0 and half \ud83d a pair 🌱")
    stored = await db.read(messages.get, message.id)
    assert (stored.text, stored.sent_at) == ("nul and half ? a pair 🌱", message.sent_at)
    assert await db.read(conversations.by_id, f"{garden.id}\0") is None
    assert (
        await db.read(
            messages.find_within,
            Reach(garden.agent_id, frozenset([garden.audience])),
            1_700_000_000_000_000_000,
        )
        is None
    )


async def test_ids_continue_after_rows_that_brought_their_own(db, garden):
    def restore(tx):
        messages.add(tx, garden, Message(id=41, role="person", sent_at=tx.now))
        schema.continue_ids(tx)

    await db.write(restore)
    assert (await db.write(say, garden, "next")).id == 42


FULL_DISK = """
CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    RAISE disk_full USING MESSAGE = 'could not extend file: disk is full';
END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON message_search EXECUTE FUNCTION full_disk();
"""


async def test_a_full_disk_is_reported_and_loses_nothing_committed(opener, dialect):
    """SQLite is held to its present size. PostgreSQL is made to raise the error that it would."""
    fill, free = {
        "sqlite": ("PRAGMA max_page_count = 1", "PRAGMA max_page_count = 1000000"),
        "postgres": (FULL_DISK, "DROP TRIGGER full_disk ON message_search"),
    }[dialect]
    with opener() as db:
        garden = await db.write(channel, "garden")
        await db.write(say, garden, "before")
        await db.write(lambda tx: tx.connection().execute(text(fill)).close())
        with pytest.raises(StoreError, match=r"cannot be written: .*disk is full"):
            await db.write(say, garden, "too much " * 4000)
        assert "disk is full" in db.failure
        assert await db.read(said) == ["before"]
        await db.write(lambda tx: tx.connection().execute(text(free)).close())
        await db.write(say, garden, "after")
        assert db.failure is None
    with opener() as db:
        assert await db.read(said) == ["before", "after"]
