"""Loads and saves a session's rows with prebuilt Core statements.

The ORM plans each flush and each load anew, which takes several times as long as the statement.
Roost's tables have no relationships, so there is little to plan. The session still notes which rows
have changed, and holds one object for each.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Table, bindparam, insert, update
from sqlalchemy.orm import Session, class_mapper, make_transient, make_transient_to_detached
from sqlalchemy.orm.attributes import get_history, instance_state, set_committed_value
from sqlalchemy.orm.exc import StaleDataError
from sqlmodel import SQLModel

Row = TypeVar("Row", bound=SQLModel)


class Rows(Generic[Row]):
    """The statements of one table."""

    def __init__(self, model: type[Row]) -> None:
        self._mapper = class_mapper(model)
        table = self._mapper.local_table
        assert isinstance(table, Table)
        self.name = table.name
        self.depth = _depth(table)
        """A row is saved after those of less depth, to which it may refer."""
        self._columns = table.columns.keys()
        self._column_set = frozenset(self._columns)
        self._key_positions = [self._columns.index(each.name) for each in table.primary_key]
        self._counted = None if (id := table.autoincrement_column) is None else id.name
        self.has_key = [each == bindparam(f"key_{n}") for n, each in enumerate(table.primary_key)]
        self._insert = insert(table)
        self._update = update(table).where(*self.has_key)

    def held(self, session: Session, key: tuple[Any, ...]) -> Row | None:
        """The session's object for this primary key, if it has one."""
        return session.identity_map.get(self._mapper.identity_key_from_primary_key(key))

    def load(self, session: Session, values: Sequence[Any]) -> Row:
        """The session's object for a row that was selected with all of its columns."""
        named = zip(self._columns, values, strict=True)
        row = self.held(session, tuple(values[n] for n in self._key_positions))
        if row is None:
            new: Row = self._mapper.class_manager.new_instance()
            vars(new).update(named)
            _hold_as_saved(session, new)
            return new
        if expired := set(instance_state(row).expired_attributes):
            for name, value in named:
                if name in expired:
                    set_committed_value(row, name, value)
        return row

    def save(self, session: Session, connection: Connection, row: Row) -> None:
        """Insert a row that the session has been given, or update what has changed in one."""
        state, values = instance_state(row), vars(row)
        if state.identity is None:
            given = {name: values.get(name) for name in self._columns}
            if self._counted and given[self._counted] is None:
                del given[self._counted]
                key = connection.execute(self._insert, given).inserted_primary_key
                assert key
                values[self._counted] = key[0]
            else:
                connection.execute(self._insert, given)
        elif changes := {
            name: values[name]
            for name in self._column_set - state.unmodified
            if get_history(row, name).has_changes()
        }:
            changes |= key_values(state.identity)
            if connection.execute(self._update, changes).rowcount != 1:
                raise StaleDataError(f"A row of {self.name} was changed after it had been deleted.")
        make_transient(row)
        _hold_as_saved(session, row)


rows_of: Callable[[type[SQLModel]], Rows[Any]] = cache(Rows)


def key_values(key: Sequence[object]) -> dict[str, object]:
    """A primary key, as the values for `Rows.has_key`."""
    return {f"key_{n}": value for n, value in enumerate(key)}


def _hold_as_saved(session: Session, row: SQLModel) -> None:
    make_transient_to_detached(row)
    session.add(row)


def _depth(table: Table) -> int:
    referred = {key.column.table for key in table.foreign_keys} - {table}
    return 1 + max(map(_depth, referred), default=0)
