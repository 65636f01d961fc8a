"""Queries that are built once and run often, and lookups by primary key."""

from typing import Generic, TypeVar

from sqlmodel import SQLModel
from sqlmodel.sql.expression import SelectOfScalar

from store.database import Transaction

T = TypeVar("T")
Row = TypeVar("Row", bound=SQLModel)


class Prepared(Generic[T]):
    """A statement that selects one table or column, with a `bindparam` for each of its values."""

    def __init__(self, statement: SelectOfScalar[T]) -> None:
        self._statement = statement

    def all(self, tx: Transaction, **values: object) -> list[T]:
        return list(tx.exec(self._statement, params=values))

    def first(self, tx: Transaction, **values: object) -> T | None:
        return tx.exec(self._statement, params=values).first()


def by_key(tx: Transaction, table: type[Row], *key: object) -> Row | None:
    """Find the row with this primary key."""
    return tx.get(table, key)


def one(tx: Transaction, table: type[Row], *key: object) -> Row:
    """Get a row that must exist, because another refers to it. Raise `LookupError` if not."""
    if (row := by_key(tx, table, *key)) is None:
        raise LookupError(f"No {table.__name__} has the key {key}.")
    return row
