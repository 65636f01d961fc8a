"""Transactions off the event loop, and the wake-ups that follow their commits."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlmodel import Session, SQLModel

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
Row = TypeVar("Row", bound=SQLModel)

READERS = 3


class StoreError(Exception):
    """The database cannot be used. The message gives the cause and the fix."""


class InUse(StoreError):
    """Another Roost is writing to this database."""


class NoData(StoreError):
    """There is nothing to read, since Roost has never run here."""


class Transaction(Session):
    """One read or write, with its time and the wake-ups that its commit will send.

    Its rows stay readable after it ends, but changes to them are then no longer saved.
    """

    def __init__(self, engine: Engine, now: datetime) -> None:
        super().__init__(engine, expire_on_commit=False)
        self.now = now
        self.on_postgres = engine.dialect.name == "postgresql"
        self.wakeups: dict[tuple[str, str], None] = {}

    def insert(self, row: Row) -> Row:
        """Add a row and save it at once, so that it has its ID."""
        self.add(row)
        self.flush()
        return row

    def notify(self, topic: str, id: str) -> None:
        """Wake the topic's listeners once this has committed."""
        self.wakeups[topic, id] = None

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises, undo its changes and wake-ups, and keep those from before it."""
        earlier = dict(self.wakeups)
        try:
            with self.begin_nested():
                yield
        except BaseException:
            self.wakeups = earlier
            raise


class Database:
    """Runs transactions on threads, and wakes listeners after each commit.

    Writes happen one at a time, so a write transaction never sees a row change under it.
    """

    def __init__(self, writer: Engine, reader: Engine, now: Callable[[], datetime]) -> None:
        self.writer = writer
        self._reader = reader
        self._now = now
        self._write_thread = ThreadPoolExecutor(1, "store-write")
        self._read_threads = ThreadPoolExecutor(READERS, "store-read")
        self._long_reads = asyncio.Semaphore(READERS - 1)
        self._listeners: dict[str, list[Callable[[str], None]]] = defaultdict(list)
        self._committed = asyncio.Event()
        self.failure: str | None = None
        """Why the last write failed, until one succeeds."""

    async def write(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit `work`, or roll it back if it raises. Cancelling does not stop a begun write."""
        loop = asyncio.get_running_loop()

        def transact() -> T:
            try:
                with Transaction(self.writer, self._now()) as tx:
                    self._begin(tx)
                    result = work(tx, *args, **kwargs)
                    self._commit(tx)
            except DBAPIError as error:
                if not _is_outage(error):
                    raise
                failure = f"The database cannot be written: {cause(error.orig)}."
                if failure != self.failure:
                    log.error("%s", failure)
                self.failure = failure
                raise StoreError(failure) from None
            self.failure = None
            loop.call_soon_threadsafe(self._publish, list(tx.wakeups))
            return result

        return await loop.run_in_executor(self._write_thread, transact)

    async def read(
        self, work: Callable[Concatenate[Transaction, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Run `work` on one snapshot."""

        def transact() -> T:
            with self.reading() as tx:
                return work(tx, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._read_threads, transact)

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
            with Transaction(self._reader, self._now()) as tx:
                yield tx
        except DBAPIError as error:
            if not _is_outage(error):
                raise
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

    def require_alone(self) -> None:
        """Raise `StoreError` if another process has the database open for writing."""

    def close(self) -> None:
        self._write_thread.shutdown()
        self._read_threads.shutdown()
        self._reader.dispose()
        self.writer.dispose()

    def _begin(self, tx: Transaction) -> None:
        """Prepare a write, before its work runs. SQLite needs nothing."""

    def _commit(self, tx: Transaction) -> None:
        tx.commit()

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


def cause(error: BaseException | None) -> str:
    """Return a driver's message, without the lines of detail that may quote rows."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


def _is_outage(error: DBAPIError) -> bool:
    """Whether the database itself failed, as opposed to refusing one statement."""
    return isinstance(error, OperationalError) or error.connection_invalidated
