"""The embedded database: one file, one writing process, one writer connection."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Engine, QueuePool, create_engine

from store.database import READERS, Database, NoData, StoreError

FILE_NAME = "roost.db"


@contextmanager
def open_sqlite(
    folder: Path, now: Callable[[], datetime], *, read_only: bool = False
) -> Iterator[Database]:
    """Open the folder's database. Read-only, it works beside the process that writes."""
    path = folder / FILE_NAME
    with ExitStack() as stack:
        if not read_only:
            stack.enter_context(_sole_writer(folder))
            # SQLite gives its journal files the mode of this one.
            if not path.exists():
                path.touch(mode=0o600)
        elif not path.exists():
            raise NoData(f"There is no data in {folder} yet. Check data_dir, or start `roost run`.")
        reader = _engine(path, writes=False)
        database = Database(reader if read_only else _engine(path, writes=True), reader, now)
        stack.callback(database.close)
        yield database


@contextmanager
def _sole_writer(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / "roost.lock", timeout=0, mode=0o600, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise StoreError(
            f"Another Roost is using {folder}. Stop it first, or give this one its own data_dir."
        ) from None
    except OSError as error:
        raise StoreError(f"The data folder {folder} cannot be written: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _engine(path: Path, *, writes: bool) -> Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{path.absolute().as_uri()}?mode={'rwc' if writes else 'ro'}",
            uri=True,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )
        if writes:
            # Without a full sync, a power cut could lose a claim and so replay a run.
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
            )
        return connection

    engine = create_engine(
        "sqlite://",
        creator=connect,
        poolclass=QueuePool,
        pool_size=1 if writes else READERS,
        max_overflow=0,
        hide_parameters=True,
    )

    # An engine with event listeners, the usual way to do this, is slower at every statement.
    begin = "BEGIN IMMEDIATE" if writes else "BEGIN"
    vars(engine.dialect)["do_begin"] = lambda connection: connection.execute(begin)
    return engine
