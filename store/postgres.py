"""A PostgreSQL database that several processes share, one write at a time.

Advisory locks say who is there: one for the current write, one that every writing process holds,
and one for the process that leads, which is the one that holds the chat connections.
"""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from datetime import datetime
from typing import Any, NoReturn

import psycopg
from psycopg.adapt import Buffer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Engine, Integer, create_engine, event, text

from store.columns import new_id
from store.database import READERS, Database, StoreError, Transaction, cause

log = logging.getLogger(__name__)

OLDEST_SERVER = 14
WRITING, PRESENT, LEADING = (int.from_bytes(b"roost") * 10 + n for n in range(3))
CHANNEL = "roost"
PING_SECONDS = 5
SILENT_SECONDS = 20
"""After this, the server takes its locks from a process that is frozen or cut off."""
RECONNECT_SECONDS = 1
CONNECTION_DEFAULTS: dict[str, str | int | None] = {
    "application_name": "roost",
    "client_encoding": "UTF8",
    "connect_timeout": 10,
    "keepalives_idle": PING_SECONDS,
    "keepalives_interval": PING_SECONDS,
    "tcp_user_timeout": SILENT_SECONDS * 1000,
}
IN_USE = "Another Roost is using this database. Stop every `roost run` and `roost worker` first."
DEPOSED = "This process lost its lock on the database, so it stops. Another may have taken over."


class Postgres(Database):
    def __init__(
        self, conninfo: str, writer: Engine, reader: Engine, now: Callable[[], datetime]
    ) -> None:
        super().__init__(writer, reader, now)
        self.conninfo = conninfo
        self._sender = new_id()
        self._term: int | None = None
        """The key of a lock that is held for exactly as long as this process leads."""

    def require_alone(self) -> None:
        with self.writer.begin() as connection:
            if not connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({PRESENT})")):
                raise StoreError(IN_USE)

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Hear the wake-ups of other processes' commits."""
        newest = await self.read(lambda tx: tx.scalar(text("SELECT max(number) FROM wakeup")))
        task = asyncio.create_task(self._follow(newest or 0))
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])

    @asynccontextmanager
    async def leading(self) -> AsyncIterator[asyncio.Task[NoReturn] | None]:
        """Yield None if another process leads, or else a task that fails if the lead is lost.

        From that moment, nothing more can be written.
        """
        term = secrets.randbits(63)
        with _reaching():
            connection = await self._connect()
        async with connection:
            with _reaching():
                await connection.execute(f"SET idle_session_timeout = '{SILENT_SECONDS}s'")
                locks = await connection.execute(
                    "SELECT pg_try_advisory_lock(%s), pg_advisory_lock(%s)", [LEADING, term]
                )
                won, _ = (await locks.fetchall())[0]
            if not won:
                yield None
                return
            self._term = term
            holding = asyncio.create_task(_hold(connection))
            try:
                yield holding
            finally:
                holding.cancel()
                await asyncio.gather(holding, return_exceptions=True)

    def _begin(self, tx: Transaction) -> None:
        connection = tx.connection()
        # Read again now that the lock is held, so that time never runs backwards between commits.
        tx.now = self._now()
        vacant = text("SELECT pg_try_advisory_xact_lock_shared(:term)")
        if self._term is not None and connection.scalar(vacant, {"term": self._term}):
            raise StoreError(DEPOSED)

    def _commit(self, tx: Transaction) -> None:
        """NOTIFY is lost on a listener that is away, so the wake-ups themselves are rows."""
        if tx.wakeups:
            tx.connection().execute(
                text("INSERT INTO wakeup (sender, wakeups) VALUES (:sender, :wakeups)"),
                {"sender": self._sender, "wakeups": json.dumps(list(tx.wakeups))},
            )
        tx.connection().execute(text(f"NOTIFY {CHANNEL}, '{self._sender}'"))
        try:
            tx.commit()
        except Exception:
            # It may have committed all the same. If so, it must be heard like another's commit.
            self._sender = new_id()
            raise

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        return await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True)

    async def _follow(self, heard: int) -> NoReturn:
        connected = True
        while True:
            try:
                async with await self._connect() as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    connected = True
                    while True:
                        heard = await self._catch_up(connection, heard)
                        await self._foreign_commit(connection)
            except psycopg.Error as error:
                if connected:
                    log.warning("Lost PostgreSQL's wake-ups (%s). Reconnecting.", cause(error))
                connected = False
                await asyncio.sleep(RECONNECT_SECONDS)

    async def _catch_up(self, connection: psycopg.AsyncConnection[Any], heard: int) -> int:
        """Writes take turns, so wake-ups are numbered in the order of their commits."""
        found = await connection.execute(
            "SELECT number, sender, wakeups FROM wakeup WHERE number > %s ORDER BY number", [heard]
        )
        rows = await found.fetchall()
        foreign = (pair for _, sender, pairs in rows if sender != self._sender for pair in pairs)
        self._publish(list(dict.fromkeys((topic, id) for topic, id in foreign)))
        return int(rows[-1][0]) if rows else heard

    async def _foreign_commit(self, connection: psycopg.AsyncConnection[Any]) -> None:
        senders: set[str] = set()
        while senders <= {self._sender}:
            senders = {notice.payload async for notice in connection.notifies(stop_after=1)}


@contextmanager
def open_postgres(
    url: str, now: Callable[[], datetime], *, read_only: bool = False, shared: bool = False
) -> Iterator[Postgres]:
    """Open as the only writer, or `shared` with others that ask for the same."""
    conninfo = _conninfo(url)
    reader = _reader(conninfo)
    writer = reader if read_only else _writer(conninfo, shared)
    with closing(Postgres(conninfo, writer, reader, now)) as database:
        with _reaching(), closing(writer.raw_connection()):
            pass
        yield database


def forget_old_wakeups(tx: Transaction) -> None:
    tx.connection().execute(text("DELETE FROM wakeup WHERE at < now() - interval '1 hour'"))


def _conninfo(url: str) -> str:
    """The driver's own messages would quote a misread password as a host, port or database."""
    with suppress(psycopg.Error):
        given = conninfo_to_dict(url)
        if not any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
            return make_conninfo("", **CONNECTION_DEFAULTS | given)
    raise StoreError(
        'database_url cannot be read. Write "postgresql://user:password@host/database", with any '
        "special characters percent-encoded."
    )


def _reader(conninfo: str) -> Engine:
    def prepare(connection: psycopg.Connection[Any]) -> None:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        connection.read_only = True

    return _engine(conninfo, READERS, prepare)


def _writer(conninfo: str, shared: bool) -> Engine:
    def prepare(connection: psycopg.Connection[Any]) -> None:
        # A stricter level would take its snapshot before the wait for the lock.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        lock = "pg_advisory_lock_shared" if shared else "pg_advisory_lock"
        try:
            # The lock of a process that has just ended takes a moment to go.
            connection.execute(f"SET LOCAL lock_timeout = '1s'; SELECT {lock}({PRESENT})")
        except psycopg.errors.LockNotAvailable:
            connection.close()
            raise StoreError(IN_USE) from None
        if shared:
            connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENT_SECONDS}s'")

    engine = _engine(conninfo, 1, prepare)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITING})")

    return engine


def _engine(conninfo: str, size: int, prepare: Callable[[psycopg.Connection[Any]], None]) -> Engine:
    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(conninfo, autocommit=True)
        info = connection.info
        version, encoding = info.server_version // 10000, info.parameter_status("server_encoding")
        if version < OLDEST_SERVER or encoding != "UTF8":
            connection.close()
            raise StoreError(
                f"This is PostgreSQL {version} with the encoding {encoding}. Roost needs "
                f"{OLDEST_SERVER} or newer, and a database made with `createdb --encoding UTF8`."
            )
        connection.adapters.register_dumper(str, _Text)
        connection.execute("SET timezone = 'UTC'")
        prepare(connection)
        connection.autocommit = False
        return connection

    engine = create_engine(
        "postgresql+psycopg://",
        creator=connect,
        pool_size=size,
        max_overflow=0,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    # Without its cast to 32 bits, looking for too large a number finds nothing, and does not fail.
    engine.dialect.colspecs = {**engine.dialect.colspecs, Integer: Integer}
    return engine


class _Text(StrDumperUnknown):
    """PostgreSQL has no NUL. Looking for one must find nothing, as on SQLite, and not fail."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise StoreError(
            f"PostgreSQL cannot be reached: {cause(error)}. Check database_url, and that the "
            "server is running."
        ) from None


async def _hold(connection: psycopg.AsyncConnection[Any]) -> NoReturn:
    try:
        while True:
            # Nothing is sent here. Waiting on the socket shows at once when it closes.
            async for _ in connection.notifies(timeout=PING_SECONDS):
                pass
            await connection.execute("SELECT 1")
    except psycopg.Error:
        raise StoreError(DEPOSED) from None
