"""A PostgreSQL database that several processes share.

Advisory locks say who is there: one that every writing process holds, one for the process that
leads, which is the one that holds the chat connections, and one for writing. A write holds that
alone, unless it is for one agent: then it shares it, and holds the agent's own lock alone.
"""

import asyncio
import json
import logging
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Any, NoReturn
from zlib import crc32

import psycopg
from psycopg.adapt import Buffer
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import Connection, Engine, Integer, create_engine, event, text
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

from store.engine.columns import new_id
from store.engine.database import READERS, Database, InUse, StoreError, cause
from store.engine.postgres_confining import confine
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

OLDEST_SERVER = 14
WRITING, PRESENT, LEADING, WAKING = (int.from_bytes(b"roost") * 10 + n for n in range(4))
"""The keys of the advisory locks."""
AGENT_LOCKS = int.from_bytes(b"roos")
"""The first half of the key of each agent's lock."""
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
POOLED = (
    "database_url leads to a pooler, such as PgBouncer, that shares sessions between connections. "
    "Roost holds locks in its sessions. Connect to PostgreSQL directly, or set "
    "`pool_mode = session` for this database."
)
LEAD_LOST = "This process lost its lock on the database, so it stops. Another may have taken over."


class Postgres(Database):
    """A database that also hears other processes' commits, and elects one process to lead."""

    def __init__(
        self, conninfo: str, writer: Engine, reader: Engine, now: Callable[[], datetime]
    ) -> None:
        super().__init__(writer, reader, now)
        self.conninfo = conninfo
        self._sender = new_id()
        """Marks this process's own wake-ups, which it has already published."""
        self._lead_key: int | None = None
        """The key of a lock that is held for exactly as long as this process leads."""

    def require_alone(self) -> None:
        with self.writer.begin() as connection:
            if not connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({PRESENT})")):
                raise InUse(IN_USE)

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
        """Try to lead. Yield None if another process does.

        Otherwise yield a task that fails if the lead is lost, after which nothing can be written.
        """
        lead_key = secrets.randbits(63)
        with _explaining_failure():
            connection = await self._connect()
        async with connection:
            with _explaining_failure():
                await connection.execute(f"SET idle_session_timeout = '{SILENT_SECONDS}s'")
                locks = await connection.execute(
                    "SELECT pg_try_advisory_lock(%s), pg_advisory_lock(%s)", [LEADING, lead_key]
                )
                won, _ = (await locks.fetchall())[0]
            if not won:
                yield None
                return
            self._lead_key = lead_key
            holding = asyncio.create_task(_keep_alive(connection))
            try:
                yield holding
            finally:
                holding.cancel()
                await asyncio.gather(holding, return_exceptions=True)

    def _begin(self, connection: Connection, agent_id: str | None) -> None:
        """Wait for the write lock, and refuse to write if this process has lost the lead."""
        connection.execution_options(agent_id=agent_id).begin()
        is_released = text("SELECT pg_try_advisory_xact_lock_shared(:key)")
        if self._lead_key is not None and connection.scalar(is_released, {"key": self._lead_key}):
            raise StoreError(LEAD_LOST)

    def _try_lock(self, connection: Connection, agent_id: str | None) -> bool:
        """Never wait for a second lock, since its holder may be waiting for the first."""
        if _has_whole_lock(connection):
            return True
        if not agent_id:
            return False
        attempt = "SELECT pg_try_advisory_xact_lock(%s, %s)"
        return bool(connection.exec_driver_sql(attempt, _lock_of(agent_id)).scalar())

    def _confine(self, tx: Transaction, connection: Connection, agent_id: str | None) -> None:
        self._answers.forget_all()  # Other processes write too.
        if agent_id and not _has_whole_lock(connection):
            confine(tx, agent_id)

    def _commit(self, connection: Connection, wakeups: list[tuple[str, str]]) -> None:
        """Commit, with the wake-ups stored as a row: NOTIFY is lost on a listener that is away."""
        if wakeups:
            if not _has_whole_lock(connection):
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WAKING})")
            connection.execute(
                text("INSERT INTO wakeup (sender, wakeups) VALUES (:sender, :wakeups)"),
                {"sender": self._sender, "wakeups": json.dumps(wakeups)},
            )
        connection.execute(text(f"NOTIFY {CHANNEL}, '{self._sender}'"))
        try:
            connection.commit()
        except Exception:
            # It may have committed all the same. Under a new name, this process will hear it.
            self._sender = new_id()
            raise

    async def _connect(self) -> psycopg.AsyncConnection[Any]:
        return await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True)

    async def _follow(self, heard: int) -> NoReturn:
        """Publish other processes' wake-ups numbered after `heard`, reconnecting as needed."""
        connected = True
        while True:
            try:
                async with await self._connect() as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    connected = True
                    while True:
                        heard = await self._catch_up(connection, heard)
                        await self._wait_for_other_writer(connection)
            except psycopg.Error as error:
                if connected:
                    log.warning("Lost PostgreSQL's wake-ups (%s). Reconnecting.", cause(error))
                connected = False
                await asyncio.sleep(RECONNECT_SECONDS)

    async def _catch_up(self, connection: psycopg.AsyncConnection[Any], heard: int) -> int:
        """Publish the wake-ups after `heard`, and return the newest one's number.

        Wake-ups are numbered in the order of their commits, since each holds a lock until then.
        """
        found = await connection.execute(
            "SELECT number, sender, wakeups FROM wakeup WHERE number > %s ORDER BY number", [heard]
        )
        rows = await found.fetchall()
        wakeups: list[tuple[str, str]] = []
        for _, sender, pairs in rows:
            if sender != self._sender:
                wakeups.extend((topic, id) for topic, id in pairs)
        self._publish(list(dict.fromkeys(wakeups)))
        return int(rows[-1][0]) if rows else heard

    async def _wait_for_other_writer(self, connection: psycopg.AsyncConnection[Any]) -> None:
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
        with _explaining_failure():
            _require_own_sessions(conninfo)
            writer.raw_connection().close()
        yield database


def forget_old_wakeups(tx: Transaction) -> None:
    tx.connection().execute(text("DELETE FROM wakeup WHERE at < now() - interval '1 hour'"))


def _conninfo(url: str) -> str:
    """Turn the URL into connection settings, with Roost's defaults.

    A malformed URL is refused here, since the driver's own message could quote its password.
    """
    with suppress(psycopg.Error):
        given = conninfo_to_dict(url)
        if not any("@" in str(given.get(part)) for part in ("host", "port", "dbname")):
            return make_conninfo("", **CONNECTION_DEFAULTS | given)
    raise StoreError(
        'database_url cannot be read. Write "postgresql://user:password@host/database", with any '
        "special characters percent-encoded."
    )


def _require_own_sessions(conninfo: str) -> None:
    """Refuse a pooler in transaction mode, before a lock is left in a session that others share."""

    def session_of(connection: psycopg.Connection[Any]) -> int:
        return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])

    connect = partial(psycopg.connect, conninfo, autocommit=True, prepare_threshold=None)
    with connect() as first:
        own = session_of(first)
        # A pooler greets its clients with a process ID that it has made up.
        if own == first.info.backend_pid:
            return
        with connect() as second:
            # It hands out the session that was last used, or else each in turn.
            for _ in range(3):
                if session_of(second) == own or session_of(first) != own:
                    raise StoreError(POOLED)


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
            raise InUse(IN_USE) from None
        if shared:
            connection.execute(f"SET idle_in_transaction_session_timeout = '{SILENT_SECONDS}s'")

    engine = _engine(conninfo, 1, prepare)

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        if agent_id := connection.get_execution_options().get("agent_id"):
            # Always in this order, so that no two writes wait for each other.
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock_shared({WRITING})")
            connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s, %s)", _lock_of(agent_id))
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITING})")

    return engine


def _has_whole_lock(connection: Connection) -> bool:
    """Whether the open transaction holds up every other write, and not only some agents'."""
    return not connection.get_execution_options()["agent_id"]


def _lock_of(agent_id: str) -> tuple[int, int]:
    return AGENT_LOCKS, crc32(agent_id.encode()) >> 1


def _engine(conninfo: str, size: int, prepare: Callable[[psycopg.Connection[Any]], None]) -> Engine:
    def connect() -> psycopg.Connection[Any]:
        connection = psycopg.connect(conninfo, autocommit=True)
        info = connection.info
        version = info.server_version // 10000
        encoding = info.parameter_status("server_encoding")
        if version < OLDEST_SERVER or encoding != "UTF8":
            connection.close()
            raise StoreError(
                f"This is PostgreSQL {version} with the encoding {encoding}. Roost needs "
                f"{OLDEST_SERVER} or newer, and a database made with `createdb --encoding UTF8`."
            )
        connection.adapters.register_dumper(str, _TextWithoutNul)
        connection.execute("SET timezone = 'UTC'")
        prepare(connection)
        connection.autocommit = False
        return connection

    return create_engine(
        "postgresql+roost://",
        creator=connect,
        pool_size=size,
        max_overflow=0,
        pool_pre_ping=True,
        hide_parameters=True,
    )


class UncastIntegers(PGDialect_psycopg):
    """SQLAlchemy's dialect for psycopg, without its cast of integer parameters to 32 bits.

    Looking up a number that is too large then finds nothing, as on SQLite, and does not fail.
    """

    supports_statement_cache = True
    colspecs = {**PGDialect_psycopg.colspecs, Integer: Integer}  # noqa: RUF012


registry.register("postgresql.roost", __name__, UncastIntegers.__name__)


class _TextWithoutNul(StrDumperUnknown):
    """Replaces NUL, which PostgreSQL refuses, so that a lookup with one finds nothing."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise StoreError(
            f"PostgreSQL cannot be reached: {cause(error)}. Check database_url, and that the "
            "server is running."
        ) from None


async def _keep_alive(connection: psycopg.AsyncConnection[Any]) -> NoReturn:
    """Ping the connection that holds the lead's locks, and raise when it is lost."""
    try:
        while True:
            # Nothing is sent here. Waiting on the socket shows at once when it closes.
            async for _ in connection.notifies(timeout=PING_SECONDS):
                pass
            await connection.execute("SELECT 1")
    except psycopg.Error:
        raise StoreError(LEAD_LOST) from None
