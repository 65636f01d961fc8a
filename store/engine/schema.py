"""Every table in one place, and the format version of a database."""

import importlib
import pkgutil

from sqlalchemy import MetaData, func, inspect, select, text
from sqlalchemy.exc import DatabaseError, OperationalError, ProgrammingError
from sqlmodel import SQLModel

import store
from store.engine.database import Database, StoreError, cause
from store.engine.transaction import Transaction
from store.search import indexes

_DIALECTS = ("store.engine.sqlite", "store.engine.postgres")


def metadata() -> MetaData:
    """Import every module that defines a table, and return all the tables."""
    for module in pkgutil.walk_packages(store.__path__, "store."):
        if not module.name.startswith(_DIALECTS):
            importlib.import_module(module.name)
    for table in SQLModel.metadata.tables.values():
        for index in table.indexes:
            # Copy a partial index's condition, or PostgreSQL would constrain every row.
            index.dialect_options["postgresql"]["where"] = index.dialect_options["sqlite"]["where"]
    return SQLModel.metadata


def is_modelled(table: str) -> bool:
    """Whether a table has a model. Each dialect builds the others in its own way."""
    return not table.startswith(
        (*(each.name for each in indexes.INDEXES), "procrastinate_", "wakeup")
    )


def version(database: Database) -> str | None:
    """Return the database's format, which is its last migration's ID, or None if it is empty."""
    try:
        with database.writer.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()
    except DatabaseError as error:
        # On a full disk, SQLite reports only an I/O error, and the data is sound.
        fix = "Check that its disk has free space, and that this user may write there."
        if not isinstance(error, OperationalError | ProgrammingError):
            fix = "Check that it is Roost's, or restore a backup."
        raise StoreError(f"The database cannot be opened: {cause(error.orig)}. {fix}") from None


def continue_ids(tx: Transaction) -> None:
    """Make new IDs follow those of rows that were inserted with their own."""
    if not tx.on_postgres:
        return
    for table in metadata().tables.values():
        if (id := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(f'"{table.name}"', id.name)
            tx.connection().execute(select(func.setval(sequence, func.max(id))))
