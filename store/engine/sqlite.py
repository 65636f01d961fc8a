"""The embedded database: one file, one writing process, one writer connection."""

import fcntl
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import cast

from filelock import FileLock, Timeout
from sqlalchemy import Connection, Engine, QueuePool, create_engine, event
from sqlalchemy.exc import OperationalError

from store.engine.database import READERS, Database, InUse, NoData, StoreError

FILE_NAME = "roost.db"
LOCK_NAME = "roost.lock"
LOG_NAME = f"{FILE_NAME}-wal"
"""SQLite's write-ahead log. It holds the newest commits while Roost runs, and after a crash."""
LOG_INDEX_NAME = f"{FILE_NAME}-shm"

Connect = Callable[[Path], sqlite3.Connection]


@contextmanager
def open_sqlite(
    folder: Path, now: Callable[[], datetime], *, read_only: bool = False
) -> Iterator[Database]:
    """Open the folder's database.

    With `read_only`, this works beside the process that writes, and in a read-only folder.
    """
    path = folder / FILE_NAME
    with ExitStack() as stack:
        connect_reader: Connect = _connect_reader
        if not read_only:
            stack.enter_context(_sole_writer(folder))
            # Create it as private here: SQLite gives its journal files the mode of this one.
            if not path.exists():
                path.touch(mode=0o600)
        elif not path.exists():
            raise NoData(f"There is no data in {folder} yet. Check data_dir, or start `roost run`.")
        elif not _can_share_log(folder):
            stack.enter_context(_no_writer(folder))
            connect_reader = _connect_lone_reader
        reader = _engine(path, connect_reader, READERS, "BEGIN")
        writer = reader if read_only else _writer(path)
        database = Database(writer, reader, now)
        stack.callback(database.close)
        yield database


def drop_deleted_words(copy: Path) -> None:
    """Rewrite a copy's search indexes, in which a deletion only marks its words as gone."""
    with closing(_connect(copy, "mode=rw", "PRAGMA journal_mode=OFF")) as connection:
        listing = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'"
        for (name,) in connection.execute(listing).fetchall():
            connection.execute(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
        connection.execute("VACUUM")


def _can_share_log(folder: Path) -> bool:
    """Whether the two files through which readers and a writer cooperate exist, or can be made."""
    both_exist = (folder / LOG_NAME).exists() and (folder / LOG_INDEX_NAME).exists()
    return both_exist or os.access(folder, os.W_OK)


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which keeps every other writer out."""
    lock = FileLock(folder / LOCK_NAME, timeout=0, mode=0o600, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InUse(
            f"Another Roost is using {folder}. Stop it first, or give this one its own data_dir."
        ) from None
    except OSError as error:
        raise StoreError(f"The data folder {folder} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _no_writer(folder: Path) -> Iterator[None]:
    """Keep writers out of a folder that is read-only here, but may be writable elsewhere."""
    if not (folder / LOCK_NAME).exists():
        yield
        return
    with (folder / LOCK_NAME).open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StoreError(
                f"Another Roost is starting or stopping in {folder}. Try again in a moment."
            ) from None
        yield


def _engine(path: Path, connect: Connect, connections: int, begin: str) -> Engine:
    engine = create_engine(
        "sqlite://",
        creator=partial(connect, path),
        poolclass=QueuePool,
        pool_size=connections,
        max_overflow=0,
        hide_parameters=True,
    )

    # Left to itself, Python's driver would begin a transaction only at its first change.
    @event.listens_for(engine, "begin")
    def begin_at_once(connection: Connection) -> None:
        connection.exec_driver_sql(begin)

    return engine


def _writer(path: Path) -> Engine:
    """The engine that writes, which refuses to go on with a transaction that SQLite has ended.

    After some faults, such as a full disk, SQLite rolls back everything. If the fault is then
    caught, each later statement would be saved by itself, and the commit would seem to succeed.
    """
    begin = "BEGIN IMMEDIATE"
    engine = _engine(path, _connect_writer, 1, begin)

    @event.listens_for(engine, "commit")
    def require_transaction(connection: Connection) -> None:
        if not cast(sqlite3.Connection, connection.connection.driver_connection).in_transaction:
            undone = sqlite3.OperationalError("a fault, such as a full disk, undid the transaction")
            raise OperationalError(None, None, undone)

    @event.listens_for(engine, "before_cursor_execute")
    def before_statement(connection: Connection, _: object, statement: str, *__: object) -> None:
        if statement != begin:
            require_transaction(connection)

    return engine


def _connect_writer(path: Path) -> sqlite3.Connection:
    # Without a full sync, a power cut could lose a claim and so replay a run.
    pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON"
    return _connect(path, "mode=rwc", pragmas)


def _connect_reader(path: Path) -> sqlite3.Connection:
    return _connect(path, "mode=ro")


def _connect_lone_reader(path: Path) -> sqlite3.Connection:
    """Connect without creating or locking any file. Nobody may write meanwhile."""
    if not path.with_name(LOG_NAME).exists():
        return _connect(path, "immutable=1")
    # `immutable` would ignore the log's commits. In exclusive mode, SQLite indexes them in memory.
    return _connect(path, "mode=ro&vfs=unix-none", "PRAGMA locking_mode=EXCLUSIVE")


def _connect(path: Path, options: str, pragmas: str = "") -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.executescript(pragmas)
    except sqlite3.Error:
        connection.close()
        raise
    return connection
