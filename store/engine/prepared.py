"""Queries that are built once and run often, and lookups by primary key.

They run as Core statements. Each first saves the changed rows of only the tables that it reads, so
a row that a write changes in several steps is usually saved once.
"""

from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, TableClause
from sqlalchemy.orm.attributes import instance_state
from sqlalchemy.sql import visitors
from sqlmodel import SQLModel, select
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.answers import Answer
from store.engine.database import Transaction
from store.engine.rows import Rows, key_values, rows_of

T = TypeVar("T")
Row = TypeVar("Row", bound=SQLModel)


class PreparedColumns:
    """A statement that selects any columns, with a `bindparam` for each of its values.

    A write does not repeat it while its tables are unchanged, so it must not ask for the time.
    """

    def __init__(self, statement: Select[*tuple[Any, ...]]) -> None:
        self.statement = statement

    @cached_property
    def tables(self) -> frozenset[str]:
        """The names of the tables that it reads."""
        parts = (getattr(each, "table", each) for each in visitors.iterate(self.statement))
        return frozenset(each.name for each in parts if isinstance(each, TableClause))

    def all(self, tx: Transaction, **values: object) -> Answer:
        tx.save(self.tables)
        if not tx.answers:
            return tx.connection().execute(self.statement, values).all()
        question = (self, *((name, _hashable(value)) for name, value in values.items()))
        if (answer := tx.answers.recall(question)) is None:
            answer = tx.connection().execute(self.statement, values).all()
            tx.answers.keep(question, self.tables, answer)
        return answer


class Prepared(Generic[T]):
    """Like `PreparedColumns`, for one table or one column."""

    def __init__(self, statement: SelectOfScalar[T]) -> None:
        self.statement = statement
        self._columns = PreparedColumns(statement)

    def all(self, tx: Transaction, **values: object) -> list[T]:
        return self._load(tx, self._columns.all(tx, **values))

    def first(self, tx: Transaction, **values: object) -> T | None:
        return next(iter(self._load(tx, self._columns.all(tx, **values)[:1])), None)

    def _load(self, tx: Transaction, answer: Answer) -> list[T]:
        if answer and (rows := self._rows):
            return [tx.keep(rows.load(tx, values)) for values in answer]
        return [value for [value] in answer]

    @cached_property
    def _rows(self) -> Rows[Any] | None:
        selected = self.statement.column_descriptions[0]["expr"]
        return rows_of(selected) if isinstance(selected, type) else None


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def by_key(tx: Transaction, table: type[Row], *key: object) -> Row | None:
    """Find the row with this primary key."""
    row: Row | None = rows_of(table).held(tx, key)
    if row is not None and not instance_state(row).expired_attributes and row not in tx.deleted:
        return tx.keep(row)
    return _lookup(table).first(tx, **key_values(key))


@cache
def _lookup(table: type[SQLModel]) -> Prepared[Any]:
    """The query that `Session.get` would build anew for each call."""
    return Prepared(select(table).where(*rows_of(table).has_key))


def one(tx: Transaction, table: type[Row], *key: object) -> Row:
    """Get a row that must exist, because another refers to it. Raise `LookupError` if not."""
    if (row := by_key(tx, table, *key)) is None:
        raise LookupError(f"No {table.__name__} has the key {key}.")
    return row
