"""Queries that are built once and run often.

Each first saves the changed rows of only the tables that it reads, so a row that a write changes in
several steps is usually saved once.
"""

from functools import cached_property
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, TableClause
from sqlalchemy.sql import visitors
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.answers import Answer
from store.engine.rows import Rows
from store.engine.transaction import Transaction, tables_selected

T = TypeVar("T")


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
        return tx.ask(self.statement, self.tables, values)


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
        if answer and (table := self._table):
            return [tx.load(table, values) for values in answer]
        return [value for [value] in answer]

    @cached_property
    def _table(self) -> Rows[Any] | None:
        return tables_selected(self.statement)[0]
