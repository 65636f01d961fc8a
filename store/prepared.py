"""Queries on every message's path, where the ORM would take ten times as long as SQLite."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, Generic, TypeVar, cast

from sqlalchemy import Dialect, Table, bindparam
from sqlalchemy.orm import Mapper, class_mapper, make_transient_to_detached
from sqlalchemy.orm.util import identity_key
from sqlalchemy.sql.visitors import iterate
from sqlmodel import SQLModel, select
from sqlmodel.sql.expression import SelectOfScalar

from store.database import Transaction

T = TypeVar("T")
Row = TypeVar("Row", bound=SQLModel)


class Prepared(Generic[T]):
    """A statement built once, with `bindparam`s for its values. It selects a table or a column.

    It saves the transaction's changes first only if they are to a table that it reads.
    """

    def __init__(self, statement: SelectOfScalar[T]) -> None:
        self._statement = statement.execution_options(autoflush=False)
        self._tables = {part.name for part in iterate(statement) if isinstance(part, Table)}
        self._direct: _Direct | None = None

    def all(self, tx: Transaction, **values: object) -> list[T]:
        changed = chain(tx.new, tx.dirty, tx.deleted)
        if any(row.__tablename__ in self._tables for row in changed):
            tx.flush()
        if tx.on_postgres:
            return list(tx.exec(self._statement, params=values))
        self._direct = self._direct or _Direct(self._statement, tx.connection().dialect)
        return self._direct.fetch(tx, values)

    def first(self, tx: Transaction, **values: object) -> T | None:
        return next(iter(self.all(tx, **values)), None)


class _Direct:
    """Runs a statement on SQLite's own connection, and gives the rows that the ORM would."""

    def __init__(self, statement: SelectOfScalar[Any], dialect: Dialect) -> None:
        selected = statement.column_descriptions[0]["expr"]
        self._mapper: Mapper[Any] | None = (
            class_mapper(selected) if isinstance(selected, type) else None
        )
        columns = list(statement.selected_columns)
        self._compiled = statement.with_only_columns(*columns).compile(dialect=dialect)
        self._names = [column.name for column in columns]
        self._readers = _present(
            (column.name, column.type.dialect_impl(dialect).result_processor(dialect, None))
            for column in columns
        )
        self._writers = _present(
            (name, bind.type.dialect_impl(dialect).bind_processor(dialect))
            for bind, name in self._compiled.bind_names.items()
            if not bind.expanding
        )

    def fetch(self, tx: Transaction, values: dict[str, object]) -> list[Any]:
        query = self._compiled.construct_expanded_state(values)
        bound = _converted(dict(query.parameters), self._writers)
        sqlite: Any = tx.connection().connection.driver_connection
        found = sqlite.execute(query.statement, [bound[name] for name in query.positiontup or ()])
        rows = [_converted(dict(zip(self._names, r, strict=True)), self._readers) for r in found]
        if self._mapper:
            return [_instance(tx, self._mapper, row) for row in rows]
        return [row[self._names[0]] for row in rows]


Converters = dict[str, Callable[[Any], Any]]


def _present(converters: Iterable[tuple[str, Callable[[Any], Any] | None]]) -> Converters:
    return {name: convert for name, convert in converters if convert}


def _converted(values: dict[str, Any], converters: Converters) -> dict[str, Any]:
    for name, convert in converters.items():
        values[name] = convert(values[name])
    return values


def _instance(tx: Transaction, mapper: Mapper[Any], values: dict[str, Any]) -> Any:
    """A row that the transaction already holds stays the same object."""
    key = mapper.identity_key_from_primary_key(tuple(values[c.name] for c in mapper.primary_key))
    if (row := tx.identity_map.get(key)) is None:
        row = mapper.class_manager.new_instance()
        vars(row).update(values)
        make_transient_to_detached(row)
        tx.add(row)
    return row


def by_key(tx: Transaction, table: type[Row], *key: object) -> Row | None:
    if loaded := tx.identity_map.get(identity_key(table, key)):
        return loaded
    return cast(Row | None, _lookup(table).first(tx, **{f"k{n}": k for n, k in enumerate(key)}))


def one(tx: Transaction, table: type[Row], *key: object) -> Row:
    """A row that another refers to, and so must exist."""
    if (row := by_key(tx, table, *key)) is None:
        raise LookupError(f"No {table.__name__} has the key {key}.")
    return row


@cache
def _lookup(table: type[SQLModel]) -> Prepared[Any]:
    key = class_mapper(table).primary_key
    return Prepared(select(table).where(*(c == bindparam(f"k{n}") for n, c in enumerate(key))))
