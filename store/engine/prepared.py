"""Queries that are built once and run often, and lookups by primary key."""

from functools import cache
from typing import Any, Generic, TypeVar

from sqlalchemy import bindparam
from sqlalchemy.orm import class_mapper
from sqlmodel import SQLModel, select
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.database import Transaction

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
    if tx.identity_key(table, key) in tx.identity_map:
        row = tx.get(table, key)
    else:
        row = _lookup(table).first(tx, **{f"key_{n}": value for n, value in enumerate(key)})
    return row and tx.keep(row)


@cache
def _lookup(table: type[SQLModel]) -> Prepared[Any]:
    """The query that `Session.get` would build anew for each call."""
    key = enumerate(class_mapper(table).primary_key)
    return Prepared(select(table).where(*(column == bindparam(f"key_{n}") for n, column in key)))


def one(tx: Transaction, table: type[Row], *key: object) -> Row:
    """Get a row that must exist, because another refers to it. Raise `LookupError` if not."""
    if (row := by_key(tx, table, *key)) is None:
        raise LookupError(f"No {table.__name__} has the key {key}.")
    return row
