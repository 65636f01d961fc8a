"""Queries on every message's path. Building a statement costs as much as running it."""

from functools import cache
from itertools import chain
from typing import Any, Generic, TypeVar, cast

from sqlalchemy import ScalarResult, Table, bindparam
from sqlalchemy.orm import class_mapper
from sqlalchemy.orm.util import identity_key
from sqlalchemy.sql.visitors import iterate
from sqlmodel import SQLModel, select
from sqlmodel.sql.expression import SelectOfScalar

from store.database import Transaction

T = TypeVar("T")
Row = TypeVar("Row", bound=SQLModel)


class Prepared(Generic[T]):
    """A statement built once, with `bindparam`s for its values.

    It saves the transaction's changes first only if they are to a table that it reads.
    """

    def __init__(self, statement: SelectOfScalar[T]) -> None:
        self._statement = statement.execution_options(autoflush=False)
        self._tables = {part.name for part in iterate(statement) if isinstance(part, Table)}

    def __call__(self, tx: Transaction, **values: object) -> ScalarResult[T]:
        changed = chain(tx.new, tx.dirty, tx.deleted)
        if any(row.__tablename__ in self._tables for row in changed):
            tx.flush()
        return tx.exec(self._statement, params=values)


def by_key(tx: Transaction, table: type[Row], *key: object) -> Row | None:
    if loaded := tx.identity_map.get(identity_key(table, key)):
        return loaded
    return cast(Row | None, _lookup(table)(tx, **{f"k{n}": k for n, k in enumerate(key)}).first())


def one(tx: Transaction, table: type[Row], *key: object) -> Row:
    """A row that another refers to, and so must exist."""
    if (row := by_key(tx, table, *key)) is None:
        raise LookupError(f"No {table.__name__} has the key {key}.")
    return row


@cache
def _lookup(table: type[SQLModel]) -> Prepared[Any]:
    key = class_mapper(table).primary_key
    return Prepared(select(table).where(*(c == bindparam(f"k{n}") for n, c in enumerate(key))))
