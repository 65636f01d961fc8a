"""Whole databases: copying one into another, of either dialect, and compacting one."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import MetaData, Table, delete, func, insert
from sqlalchemy.exc import DBAPIError
from sqlmodel import col, select

from store.engine import schema
from store.engine.database import Database, StoreError, cause
from store.engine.rows import Stored
from store.engine.sqlite import drop_deleted_words
from store.engine.transaction import Transaction
from store.features.knowledge import Document
from store.search import indexes
from store.tables import Attachment, Conversation, Message

BATCH = 500

Model = TypeVar("Model", bound=Stored)
Row = tuple[Table, dict[str, Any]]


@contextmanager
def failing_as(failure: str) -> Iterator[None]:
    """Turn a database's error into a `StoreError` that begins with `failure`."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        raise StoreError(f"{failure}: {cause(getattr(error, 'orig', error))}.") from None


def is_sqlite(database: Database) -> bool:
    return database.writer.dialect.name == "sqlite"


def save_sqlite(database: Database, path: Path) -> None:
    """Write one moment of a SQLite database to a new file, without what was deleted from it."""
    with closing(database.writer.raw_connection()) as connection:
        connection.cursor().execute("VACUUM INTO ?", (str(path),))
    drop_deleted_words(path)


class LeftOut(NamedTuple):
    """An MCP sign-in that a backup does not hold."""

    agent_key: str
    server: str
    person_name: str


def remove_sign_ins(path: Path) -> list[LeftOut]:
    """Take every byte of the MCP sign-ins out of a SQLite copy, of any format, and list them."""
    with closing(sqlite3.connect(path, isolation_level=None)) as copy:
        if not copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'mcp_sign_in'").fetchall():
            return []
        found = copy.execute(
            "SELECT key, server, person_name FROM mcp_sign_in JOIN agent ON agent.id = agent_id"
        ).fetchall()
        if found:
            copy.execute("PRAGMA journal_mode = OFF")
            copy.execute("DELETE FROM mcp_sign_in")
            copy.execute("VACUUM")
    return [LeftOut(*row) for row in found]


def tables_of(tx: Transaction) -> list[Table]:
    """List the tables as this database has them, which may be in an older format."""
    found = MetaData()
    found.reflect(
        tx.connection(), only=lambda name, _: schema.is_modelled(name) and name != "alembic_version"
    )
    return found.sorted_tables


def count(tx: Transaction, tables: Iterable[Table]) -> int:
    return sum(tx.exec(select(func.count()).select_from(each)).one() for each in tables)


def rows(tx: Transaction, tables: Sequence[Table]) -> Iterator[Row]:
    """Yield every row, each after those that it refers to."""
    for each in tables:
        everything = each.select().execution_options(yield_per=BATCH)
        if each.name == Conversation.__tablename__:
            everything = everything.order_by(each.c.parent_id.is_not(None))
        for row in tx.connection().execute(everything).mappings():
            yield each, dict(row)


def add(tx: Transaction, copied: Iterable[Row]) -> None:
    """Insert rows that `rows` yielded, in batches."""
    for each, group in groupby(copied, key=lambda row: row[0]):
        values = (row for _, row in group)
        while batch := list(islice(values, BATCH)):
            tx.connection().execute(insert(each), batch)


def clear(tx: Transaction, tables: Sequence[Table]) -> None:
    for each in reversed(tables):
        tx.connection().execute(delete(each))


def add_rows(tx: Transaction, rows: Iterable[Stored]) -> None:
    """Carry rows over from another copy of the data."""
    tx.add_all(rows)


def remove_rows(tx: Transaction, rows: Iterable[Stored]) -> None:
    for row in rows:
        tx.delete(row)
    tx.save()


def every(tx: Transaction, model: type[Model], **wanted: object) -> Sequence[Model]:
    """Return all of a table's rows that have these values, whatever their audience."""
    return tx.exec(select(model).filter_by(**wanted)).all()


def attachment_paths(tx: Transaction) -> set[str]:
    """Return where each attachment is stored. This works on data of any format."""
    return set(filter(None, tx.exec(select(Attachment.path))))


def deleted_messages(tx: Transaction, sent_since: datetime | None) -> Sequence[int]:
    deleted = select(Message.id).where(col(Message.deleted_at).is_not(None))
    return tx.exec(deleted.where(Message.sent_at >= sent_since) if sent_since else deleted).all()


def unindex_all(tx: Transaction) -> int:
    """Empty the search indexes, and return how many messages belong in theirs.

    Documents are forgotten, and so are indexed again when Roost next runs.
    """
    tx.connection().execute(delete(indexes.MESSAGES.table))
    tx.connection().execute(delete(Document))
    return tx.exec(select(func.count()).where(Message.text != "")).one()


def searchable(tx: Transaction) -> Iterable[Message]:
    """Yield the messages that belong in the search index, oldest first."""
    with_text = select(Message).where(Message.text != "").order_by(col(Message.id))
    return tx.stream(with_text)


def checkpoint(database: Database) -> None:
    """Move all of a SQLite database into its main file, and empty its journal."""
    with closing(database.writer.raw_connection()) as connection:
        cursor = connection.cursor()
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        if any(blocked for blocked, *_ in cursor.fetchall()):
            raise StoreError("Another program is reading the database. Let it end.")


def compact(database: Database) -> None:
    """Rewrite the database's files, so that nothing deleted lingers in them."""
    if not is_sqlite(database):
        with database.writer.connect().execution_options(isolation_level="AUTOCOMMIT") as plain:
            # A wake-up may name a machine, and no other process is running to hear one.
            plain.exec_driver_sql("TRUNCATE wakeup")
            for name in (*schema.metadata().tables, *(each.name for each in indexes.INDEXES)):
                plain.exec_driver_sql(f'VACUUM (FULL, ANALYZE) "{name}"')
        return
    # Rebuild the indexes: a deletion only marks its words as gone, and leaves them in the file.
    with database.writer.begin() as transaction:
        for index in indexes.INDEXES:
            transaction.execute(insert(index.table).values({index.name: "rebuild"}))
    with closing(database.writer.raw_connection()) as pooled:
        pooled.cursor().execute("VACUUM")
    checkpoint(database)
