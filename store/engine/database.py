"""Transactions off the event loop, and the wake-ups that follow their commits."""

import asyncio
import logging
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection, Engine, event
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError

from store.engine.answers import Answers
from store.engine.transaction import NotReady, Transaction

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Item = TypeVar("Item")

READERS = 3
BATCH_SECONDS = 0.05
"""After this long, no more writes join a commit."""
EVENTS_IN_A_ROW = 30
"""After this many events, one other write goes first, so that a flood stops no answer."""
SLICE_SECONDS = 0.01
"""After this long, a long job commits what it has done, and lets other writes by."""
BEFORE_BACKGROUND = 30
"""After this many other writes, one in the background goes first, so that none waits for ever."""
DAMAGED = (
    "The database is damaged: {cause}. Stop Roost, and put a backup in its place with "
    "`roost restore FILE --replace`."
)


class StoreError(Exception):
    """The database cannot be used. The message gives the cause and the fix."""


class InUse(StoreError):
    """Another Roost is writing to this database."""


class Damaged(StoreError):
    """A statement met corrupt data. Trying it again cannot help, but others may still work."""


class NoData(StoreError):
    """There is nothing to read, since Roost has never run here."""


class OutsideAgent(BaseException):
    """A write for one agent has reached further. It is undone, and made again under the whole lock.

    It is no `Exception`, so that code which carries on after a fault does not catch it.
    """


Joiner = Callable[[Transaction, str], Callable[[], None] | None]
"""See `Database.join`."""


@dataclass
class _Write:
    """A write on its way. Its result holds only once its batch has committed."""

    work: Callable[[Transaction], Any]
    outcome: asyncio.Future[Any]
    agent_id: str | None
    """The agent whose lock is enough for it. None if it needs every other write to wait."""
    result: Any = None
    error: BaseException | None = None
    wakeups: list[tuple[str, str]] = field(default_factory=list)
    after_commit: list[Callable[[], None]] = field(default_factory=list)


class Database:
    """Runs transactions on threads, and wakes listeners after each commit.

    Writes happen one at a time, so a write transaction never sees a row change under it. Those
    that are waiting share one commit, and so one sync of the disk.
    """

    def __init__(self, writer: Engine, reader: Engine, now: Callable[[], datetime]) -> None:
        self.writer = writer
        self._reader = reader
        self._now = now
        self._answers = Answers(writer)
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._waiting_events: deque[_Write] = deque()
        self._waiting_writes: deque[_Write] = deque()
        self._waiting_background: deque[_Write] = deque()
        self._events_in_a_row = 0
        self._since_background = 0
        self._held_over: _Write | None = None
        """A write whose turn has come, and that must open the next batch."""
        self._read_threads = ThreadPoolExecutor(READERS, "store-read")
        self._long_reads = asyncio.Semaphore(READERS - 1)
        self._listeners: dict[str, list[Callable[[str], None]]] = defaultdict(list)
        self._joiners: dict[str, tuple[Joiner, ...]] = {}
        self._committed = asyncio.Event()
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""
        self.damage: str | None = None
        """What a statement found damaged. It stays, since writes to sound pages still succeed."""
        for engine in {writer, reader}:
            event.listen(engine, "handle_error", self._note_damage)

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit `work`, or roll it back if it raises. Cancelling does not stop a begun write."""
        return await self._enqueue(self._waiting_writes, lambda tx: work(tx, *args, **kwargs))

    async def write_event(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, but ahead of other writes. It is for what has happened on a platform."""
        return await self._enqueue(self._waiting_events, lambda tx: work(tx, *args, **kwargs))

    async def write_for(
        self,
        agent_id: str,
        work: Callable[Concatenate[Transaction, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Like `write`, for work that seldom changes anything but one agent's rows.

        Other processes may write for other agents meanwhile. `work` may be called twice.
        """
        return await self._enqueue(
            self._waiting_writes, lambda tx: work(tx, *args, **kwargs), agent_id
        )

    async def write_event_for(
        self,
        agent_id: str,
        work: Callable[Concatenate[Transaction, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Like `write_for`, but ahead of other writes, as with `write_event`."""
        return await self._enqueue(
            self._waiting_events, lambda tx: work(tx, *args, **kwargs), agent_id
        )

    async def write_in_background(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `write`, but behind other writes. It is for a job that nobody is waiting for."""
        return await self._enqueue(self._waiting_background, lambda tx: work(tx, *args, **kwargs))

    async def write_each(
        self, work: Callable[[Transaction, Item], T], items: Sequence[Item]
    ) -> list[T]:
        """Do `work` for each item in order, in as many brief background writes as that takes."""

        def write_some(tx: Transaction, left: Sequence[Item]) -> list[T]:
            return [work(tx, item) for item in briefly(left)]

        results: list[T] = []
        while left := items[len(results) :]:
            results += await self.write_in_background(write_some, left)
        return results

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` on one snapshot."""

        def transact(prepared: Callable[[Transaction], T]) -> T:
            with self.reading() as tx:
                return _call(prepared, tx)

        def submit(prepared: Callable[[Transaction], T]) -> Awaitable[T]:
            return asyncio.wrap_future(self._read_threads.submit(transact, prepared))

        return await _until_ready(submit, lambda tx: work(tx, *args, **kwargs))

    async def read_long(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Like `read`, for work that may take seconds. Such reads leave a thread for the others."""
        async with self._long_reads:
            return await self.read(work, *args, **kwargs)

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        """Open one snapshot on the calling thread. It blocks, so the bot uses `read`."""
        try:
            with self._reader.connect() as bound, closing(Transaction(bound, self._now())) as tx:
                yield tx
        except DBAPIError as error:
            if not _is_outage(error):
                raise
            if is_damage(error.orig):
                raise Damaged(self.damage) from None
            raise StoreError(f"The database cannot be read: {cause(error.orig)}.") from None

    async def until(self, condition: Callable[[Transaction], T]) -> T:
        """Return the condition's first true value, checking after every commit."""
        while True:
            committed = self._committed
            if value := await self.read(condition):
                return value
            await committed.wait()

    @contextmanager
    def listen(self, topic: str, listener: Callable[[str], None]) -> Iterator[None]:
        """Call `listener` on the event loop with the ID of each committed wake-up on a topic."""
        self._listeners[topic].append(listener)
        try:
            yield
        finally:
            self._listeners[topic].remove(listener)

    @contextmanager
    def join(self, topic: str, joiner: Joiner) -> Iterator[None]:
        """Call `joiner` at the end of each of this process's writes that wakes a topic.

        That spares the next step a commit of its own. It gets the wake-up's ID, and what it returns
        is called on the event loop after the commit, before any listener. If it raises, the write
        goes on, so it must change rows only as its last act.
        """
        self._joiners[topic] = (*self._joiners.get(topic, ()), joiner)
        try:
            yield
        finally:
            self._joiners[topic] = tuple(each for each in self._joiners[topic] if each != joiner)

    def require_sound(self) -> None:
        """Read every page of an SQLite file, and raise `Damaged` if one is."""
        with self.reading() as tx:
            if tx.on_postgres:
                return
            verdict = tx.connection().exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
        if verdict != "ok":
            raise Damaged(DAMAGED.format(cause=verdict.splitlines()[-1]))

    def require_alone(self) -> None:
        """Raise `StoreError` if another process has the database open for writing."""

    def close(self) -> None:
        self._write_thread.shutdown()
        self._read_threads.shutdown()
        self._reader.dispose()
        self.writer.dispose()

    async def _enqueue(
        self, queue: deque[_Write], work: Callable[[Transaction], T], agent_id: str | None = None
    ) -> T:
        def submit(prepared: Callable[[Transaction], T]) -> Awaitable[T]:
            loop = asyncio.get_running_loop()
            outcome: asyncio.Future[T] = loop.create_future()
            queue.append(_Write(prepared, outcome, agent_id))
            self._write_thread.submit(self._write_batch, loop)
            return outcome

        return await _until_ready(submit, work)

    def _next_write(self) -> _Write | None:
        """Take the next write that has not been cancelled."""
        if held_over := self._held_over:
            self._held_over = None
            return held_over
        queues = [self._waiting_events, self._waiting_writes]
        if self._events_in_a_row >= EVENTS_IN_A_ROW:
            queues.reverse()
        for queue in queues:
            while queue:
                write = queue.popleft()
                if not write.outcome.cancelled():
                    is_event = queue is self._waiting_events
                    self._events_in_a_row = self._events_in_a_row + 1 if is_event else 0
                    self._since_background += 1
                    return write
        return None

    def _next_opener(self) -> _Write | None:
        """Take the write that opens a batch. One in the background can join none."""
        is_overdue = self._since_background >= BEFORE_BACKGROUND and not self._held_over
        if not is_overdue and (write := self._next_write()):
            return write
        self._since_background = 0
        while self._waiting_background:
            write = self._waiting_background.popleft()
            if not write.outcome.cancelled():
                return write
        return self._next_write()

    def _write_batch(self, loop: asyncio.AbstractEventLoop) -> None:
        """Commit the waiting writes together, and only then tell each how it went."""
        if not (first := self._next_opener()):
            return
        batch = [first]
        wakeups: list[tuple[str, str]] | None
        try:
            with self._connection() as connection:
                self._begin(connection, first.agent_id)
                self._run(first, connection)
                self._join_waiting(connection, batch)
                wakeups = list(dict.fromkeys(each for write in batch for each in write.wakeups))
                self._commit(connection, wakeups)
        except BaseException as error:
            # When the last write's outage has undone the others, it is their cause too.
            last = batch[-1].error
            shared = last if isinstance(last, DBAPIError) and _is_outage(last) else error
            # A write's own refusal is replaced too, since it may rest on rows that are now undone.
            for write in batch:
                write.error, write.after_commit = shared, []
            wakeups = None
        else:
            self.failure = None
        again = [write for write in batch if isinstance(write.error, OutsideAgent)]
        ended = [write for write in batch if not isinstance(write.error, OutsideAgent)]
        for write in ended:
            write.error = write.error and self._explained(write.error)
        # The loop is closed if the process was told to exit during the write.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(self._tell_outcomes, ended, wakeups)
        for write in again:
            # It ended the batch. It goes first in the next, so that no write overtakes it.
            self._held_over = _Write(write.work, write.outcome, agent_id=None)
            self._write_batch(loop)

    def _tell_outcomes(self, batch: list[_Write], wakeups: list[tuple[str, str]] | None) -> None:
        """Tell everyone of the commit, if there was one, and each write how it went."""
        for write in batch:
            for call in write.after_commit:
                call()
        if wakeups is not None:
            self._publish(wakeups)
        for write in batch:
            if write.outcome.cancelled():
                continue
            if write.error is None:
                write.outcome.set_result(write.result)
            else:
                write.outcome.set_exception(write.error)

    def _run(self, write: _Write, connection: Connection) -> None:
        with closing(Transaction(connection, self._now(), self._answers)) as tx:
            self._confine(tx, connection, write.agent_id)
            write.result = _call(write.work, tx)
            after_commit = [*filter(None, self._call_joiners(tx))]
            tx.save()
        write.wakeups, write.after_commit = list(tx.wakeups), after_commit

    def _call_joiners(self, tx: Transaction) -> Iterator[Callable[[], None] | None]:
        for topic, id in tuple(tx.wakeups):
            for joiner in self._joiners.get(topic, ()):
                tx.save()  # A fault in this is the write's own.
                try:
                    yield joiner(tx, id)
                except Exception as error:
                    # The step is then taken by itself, and reports its fault in full.
                    log.warning("A step could not join a commit (%s)", type(error).__name__)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self.writer.connect() as connection:
            try:
                yield connection
            except BaseException:
                # Closing alone would leave a transaction open if it was its commit that failed.
                connection.rollback()
                self._answers.forget_all()
                raise

    def _join_waiting(self, connection: Connection, batch: list[_Write]) -> None:
        """Run more writes in an open transaction, each in a savepoint so that it fails alone."""
        deadline = time.monotonic() + BATCH_SECONDS
        while time.monotonic() < deadline and (write := self._next_write()):
            self._held_over = write
            if not self._try_lock(connection, write.agent_id):
                break
            self._held_over = None
            batch.append(write)
            try:
                with connection.begin_nested():
                    self._run(write, connection)
            except BaseException as error:
                write.error = error
                write.wakeups, write.after_commit = [], []
                # Its fault may have ended the transaction, which the commit will show.
                break

    def _explained(self, error: BaseException) -> BaseException:
        """Turn an outage into a `StoreError`, and record it for health."""
        if not isinstance(error, DBAPIError) or not _is_outage(error):
            return error
        if is_damage(_first_fault(error).orig):
            return Damaged(self.damage)
        failure = f"The database cannot be written: {cause(_first_fault(error).orig)}."
        if failure != self.failure:
            log.error("%s", failure)
        self.failure = failure
        return StoreError(failure)

    def _note_damage(self, context: ExceptionContext) -> None:
        """Record damage where it is met, since whoever ran the statement may carry on."""
        if not self.damage and is_damage(context.original_exception):
            self.damage = DAMAGED.format(cause=cause(context.original_exception))
            log.error("%s", self.damage)

    def _begin(self, connection: Connection, agent_id: str | None) -> None:
        connection.begin()

    def _try_lock(self, connection: Connection, agent_id: str | None) -> bool:
        """Whether an open transaction has, or can get at once, the lock that a write needs."""
        return True

    def _confine(self, tx: Transaction, connection: Connection, agent_id: str | None) -> None:
        """Have a write raise `OutsideAgent` if it goes beyond the locks that are held."""

    def _commit(self, connection: Connection, wakeups: list[tuple[str, str]]) -> None:
        connection.commit()

    def _publish(self, wakeups: list[tuple[str, str]]) -> None:
        """Tell every listener, and every waiting `until`, of a commit."""
        for topic, id in wakeups:
            for listener in tuple(self._listeners[topic]):
                try:
                    listener(id)
                except Exception:
                    log.exception("A listener for %s wake-ups failed", topic)
        self._committed.set()
        self._committed = asyncio.Event()


def briefly(items: Iterable[Item]) -> Iterator[Item]:
    """Yield as many items as one write has time for, and at least one."""
    deadline = time.monotonic() + SLICE_SECONDS
    for item in items:
        yield item
        if time.monotonic() >= deadline:
            return


async def _until_ready(
    submit: Callable[[Callable[[Transaction], T]], Awaitable[T]], work: Callable[[Transaction], T]
) -> T:
    """Run a transaction, and again each time that it asks for something from `outside`."""
    computed: dict[Hashable, object] = {}

    def prepared(tx: Transaction) -> T:
        tx.computed = computed
        return work(tx)

    while True:
        try:
            return await submit(prepared)
        except NotReady as needed:
            computed[needed.key] = await needed.compute()


def _call(work: Callable[[Transaction], T], tx: Transaction) -> T:
    """Call `work`. A future cannot carry `StopIteration`, so its caller would wait for ever."""
    try:
        return work(tx)
    except StopIteration as error:
        raise RuntimeError("A transaction raised StopIteration.") from error


def cause(error: BaseException | None) -> str:
    """Return a driver's message, without the lines of detail that may quote rows."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


def _is_outage(error: DBAPIError) -> bool:
    """Whether the database itself failed, as opposed to refusing one statement."""
    failed = isinstance(error, OperationalError) or error.connection_invalidated
    return failed or is_damage(error.orig)


def is_damage(error: BaseException | None) -> bool:
    """Whether a driver's error says that stored data or an index is corrupt."""
    # The low byte of SQLite's code is the kind of fault, and the rest is its detail.
    on_sqlite = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_CORRUPT
    return on_sqlite or getattr(error, "sqlstate", None) in ("XX001", "XX002")


def _first_fault(error: DBAPIError) -> DBAPIError:
    """Find the fault that began it, when undoing a failed write has failed too."""
    earlier = error.__context__
    while earlier:
        if isinstance(earlier, DBAPIError) and _is_outage(earlier):
            error = earlier
        earlier = earlier.__context__
    return error
