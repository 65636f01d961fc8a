"""The base of every table's class, and the prebuilt Core statements that save its rows."""

from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import partial
from operator import itemgetter
from typing import Any, Generic, Protocol, TypeVar

from pydantic import ConfigDict
from sqlalchemy import Connection, Table, bindparam, delete, insert, select, tuple_, update
from sqlalchemy.orm import class_mapper
from sqlmodel import SQLModel

Key = tuple[Any, ...]


class Holder(Protocol):
    def note_change(self, row: "Stored", column: str) -> None:
        """Called just before one of a row's values changes."""


class Stored(SQLModel):
    """A row. While a transaction holds it, setting an attribute changes the database too."""

    __slots__ = ("_holder",)
    # Few rows are ever validated or dumped, and building that for every table slows the start.
    model_config = ConfigDict(defer_build=True)  # type: ignore[assignment]

    def __init__(self, **values: Any) -> None:
        hold(self, None)
        self.__dict__.update(rows_of(type(self)).with_defaults(values))

    def __setattr__(self, name: str, value: Any) -> None:
        values = self.__dict__
        if name not in values:
            super().__setattr__(name, value)
            return
        holder: Holder | None = getattr(self, "_holder", None)
        if holder is not None and values[name] != value:
            holder.note_change(self, name)
        values[name] = value


Row = TypeVar("Row", bound=Stored)


def hold(row: Stored, holder: Holder | None) -> None:
    """Say who is to hear of a row's changes."""
    object.__setattr__(row, "_holder", holder)


class Rows(Generic[Row]):
    """What is known of one table, worked out once."""

    def __init__(self, model: type[Row]) -> None:
        class_mapper(model)  # Until its mapper is set up, no row's attributes can be read.
        self._model = model
        table = model.metadata.tables[str(model.__tablename__)]
        self.name = table.name
        self.names = (table.name,)
        self.depth = _depth(table)
        """A row is saved after those of less depth, to which it may refer."""
        self.columns = table.columns.keys()
        self._key_names = table.primary_key.columns.keys()
        self._key_positions = [self.columns.index(name) for name in self._key_names]
        self._counted = None if (id := table.autoincrement_column) is None else id.name
        self._all_values = itemgetter(*self.columns)
        self._defaults: dict[str, Any] = {}
        self._factories: dict[str, Callable[..., Any]] = {}
        for name, field in model.model_fields.items():
            self._defaults[name] = None if field.is_required() else field.default
            if field.default_factory:
                self._factories[name] = field.default_factory
            elif isinstance(field.default, list | dict):
                self._factories[name] = partial(copy, field.default)
        has_key = [each == bindparam(f"key_{n}") for n, each in enumerate(table.primary_key)]
        self._table = table
        self.lookup = select(table).where(*has_key)
        """It takes `key_values`."""
        self._insert = insert(table)
        self._update = update(table).where(*has_key)
        self._delete = delete(table).where(*has_key)

    def with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := given.keys() - self._defaults.keys():
            raise TypeError(f"{self.name} has no column {min(unknown)}.")
        made = {name: make() for name, make in self._factories.items() if name not in given}
        return self._defaults | made | given

    def key_of(self, row: Stored) -> Key:
        values = row.__dict__
        return tuple([values[name] for name in self._key_names])

    def key_in(self, values: Sequence[Any]) -> Key:
        return tuple([values[position] for position in self._key_positions])

    def values_of(self, row: Stored) -> Sequence[Any]:
        values: Sequence[Any] = self._all_values(row.__dict__)
        return values

    def build(self, values: Sequence[Any]) -> Row:
        """Make the object for a row that was selected with all of its columns."""
        row: Row = self._model.__new__(self._model)
        self.fill(row, values)
        return row

    def fill(self, row: Stored, values: Sequence[Any]) -> None:
        row.__dict__.update(zip(self.columns, values, strict=True))

    def select(self, connection: Connection, keys: Collection[Key]) -> Sequence[Sequence[Any]]:
        among = tuple_(*self._table.primary_key).in_(keys)
        return connection.execute(select(self._table).where(among)).all()

    def insert(self, connection: Connection, row: Stored) -> None:
        given = dict(zip(self.columns, self.values_of(row), strict=True))
        if self._counted and given[self._counted] is None:
            del given[self._counted]
            key = connection.execute(self._insert, given).inserted_primary_key
            assert key
            row.__dict__[self._counted] = key[0]
        else:
            connection.execute(self._insert, given)

    def update(self, connection: Connection, key: Key, changes: dict[str, Any]) -> None:
        if connection.execute(self._update, changes | key_values(key)).rowcount != 1:
            raise LookupError(f"A row of {self.name} was changed after it had been deleted.")

    def delete(self, connection: Connection, key: Key) -> None:
        connection.execute(self._delete, key_values(key))


_KNOWN: dict[type[Stored], Rows[Any]] = {}


def rows_of(model: type[Row]) -> Rows[Row]:
    # Not `functools.cache`, which may give two threads one each. A transaction needs the same one.
    return _KNOWN.get(model) or _KNOWN.setdefault(model, Rows(model))


def key_values(key: Sequence[object]) -> dict[str, object]:
    """A primary key, as the values for a statement of `Rows`."""
    return {f"key_{n}": value for n, value in enumerate(key)}


def _depth(table: Table) -> int:
    referred = {key.column.table for key in table.foreign_keys} - {table}
    return 1 + max(map(_depth, referred), default=0)
