"""One read or write: it holds an object for each row that it has seen, and saves their changes.

SQLAlchemy's ORM session does this job too, but plans each load and flush anew, which takes several
times as long as the statements. Roost's tables have no relationships, so there is nothing to plan.
"""

from collections import defaultdict
from collections.abc import (
    Awaitable,
    Callable,
    Collection,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    Sequence,
)
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, TypeVarTuple, cast, overload
from weakref import WeakValueDictionary

from sqlalchemy import Connection, CursorResult, Executable, Select
from sqlalchemy.exc import MultipleResultsFound, NoResultFound
from sqlalchemy.sql.expression import UpdateBase
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.answers import Answer, Answers
from store.engine.rows import Key, Row, Rows, Stored, hold, key_values, rows_of

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

MOST_KEPT = 1_000
"""Past this many rows of a table, one is held only for as long as something else refers to it."""
AT_ONCE = 500


class NotReady(BaseException):
    """A transaction needs a result that takes long. It is undone, and made again with that."""

    def __init__(self, key: Hashable, compute: Callable[[], Awaitable[object]]) -> None:
        self.key = key
        self.compute = compute


class Found(list[T]):
    """What a query has found."""

    def all(self) -> list[T]:
        return self

    def first(self) -> T | None:
        return self[0] if self else None

    def one(self) -> T:
        if len(self) != 1:
            raise MultipleResultsFound if self else NoResultFound
        return self[0]


class _Unsaved(NamedTuple):
    row: Stored
    table: Rows[Any]
    key: Key | None
    """What it is stored under. None if it is new."""
    columns: set[str]


class Transaction:
    """One read or write, with its time and the wake-ups that its commit will send.

    Its rows stay readable after it ends, but changes to them are then no longer saved.
    """

    def __init__(
        self,
        connection: Connection,
        now: datetime,
        answers: Answers | None = None,
    ) -> None:
        self._connection = connection
        self.now = now
        self.on_postgres = connection.dialect.name == "postgresql"
        self.wakeups: dict[tuple[str, str], None] = {}
        self.answers = answers
        self.check_change: Callable[[Stored | None], None] | None = None
        """Called with each row before it is saved or deleted, or with None before a statement that
        may change any. It raises to prevent that."""
        self.computed: Mapping[Hashable, object] = {}
        """What `outside` has to give."""
        self._held: dict[Rows[Any], MutableMapping[Key, Any]] = defaultdict(dict)
        self._unsaved: dict[int, _Unsaved] = {}
        self._gone: list[tuple[Rows[Any], Key, Stored]] = []
        """Rows that have been deleted. Undoing a savepoint may bring them back."""
        self._is_open = True

    def connection(self) -> Connection:
        """For statements that concern no row objects. To read their changes, `save` first."""
        return self._connection

    def outside(self, key: Hashable, compute: Callable[[], Awaitable[T]]) -> T:
        """Get a slow result, such as a parsed text, without holding the database meanwhile.

        The first call for a key undoes the whole transaction. It runs again from its start once
        `compute` has ended, so until here it must change nothing but rows.
        """
        if key not in self.computed:
            raise NotReady(key, compute)
        return cast(T, self.computed[key])

    def notify(self, topic: str, id: str) -> None:
        """Wake the topic's listeners once this has committed."""
        self.wakeups[topic, id] = None

    @overload
    def exec(  # type: ignore[overload-overlap]
        self, statement: SelectOfScalar[T], params: Mapping[str, Any] | None = None
    ) -> Found[T]: ...
    @overload
    def exec(
        self, statement: Select[*Ts], params: Mapping[str, Any] | None = None
    ) -> Found[tuple[*Ts]]: ...
    @overload
    def exec(
        self, statement: UpdateBase, params: Sequence[Mapping[str, Any]] | None = None
    ) -> CursorResult[Any]: ...
    def exec(self, statement: Any, params: Any = None) -> Any:
        """Run a statement that sees every change so far. A table that it selects gives objects."""
        self.save()
        if isinstance(statement, UpdateBase):
            if self.check_change:
                self.check_change(None)
            result = self._connection.execute(statement, params)
            self._reload(table for table in self._held if table.name == statement.table.description)
            return result
        if not isinstance(statement, SelectOfScalar):
            return Found(self._tuples(statement, params))
        found = self._connection.execute(statement, params).all()
        # No table has only one column, and asking what is selected takes a while.
        if found and len(found[0]) > 1 and (table := tables_selected(statement)[0]):
            return Found(self.load(table, values) for values in found)
        return Found(values[0] for values in found)

    def stream(self, statement: SelectOfScalar[Row]) -> Iterator[Row]:
        """Like `exec`, for more rows of a table than should be in memory at once."""
        self.save()
        [table] = filter(None, tables_selected(statement))
        found = self._connection.execute(statement.execution_options(yield_per=AT_ONCE))
        return (self.load(table, values) for values in found)

    def scalar(self, statement: Executable, params: Mapping[str, Any] | None = None) -> Any:
        self.save()
        return self._connection.scalar(statement, params)

    def scalars(self, statement: Executable) -> Sequence[Any]:
        self.save()
        return self._connection.scalars(statement).all()

    def get(self, model: type[Row], key: object) -> Row | None:
        """Find the row with this primary key, which is a tuple if it has several columns."""
        table, key = rows_of(model), key if isinstance(key, tuple) else (key,)
        row: Row | None = self._held[table].get(key)
        if row is None and (found := self.ask(table.lookup, table.names, key_values(key))):
            row = self.load(table, found[0])
        return row

    def get_one(self, model: type[Row], key: object) -> Row:
        """Get a row that must exist, because another refers to it. Raise `LookupError` if not."""
        if (row := self.get(model, key)) is None:
            raise LookupError(f"No {model.__name__} has the key {key}.")
        return row

    def ask(self, query: Executable, tables: Collection[str], values: dict[str, Any]) -> Answer:
        """Run a prebuilt query that reads these tables, unless the writer knows its answer."""
        self.save(tables)
        if not self.answers:
            return self._connection.execute(query, values).all()
        question = (query, *values, *map(_hashable, values.values()))
        if (answer := self.answers.recall(question)) is None:
            answer = self._connection.execute(query, values).all()
            self.answers.keep(question, tables, answer)
        return answer

    def load(self, table: Rows[Row], values: Sequence[Any]) -> Row:
        """The one object for a row that was selected with all of its columns."""
        key = table.key_in(values)
        row: Row | None = self._held[table].get(key)
        if row is None:
            row = table.build(values)
            self._hold(table, key, row)
        return row

    def add(self, row: Stored) -> None:
        """Add a row, which is saved before its table is next read."""
        table = rows_of(type(row))
        if id(row) not in self._unsaved and self._held[table].get(table.key_of(row)) is not row:
            self._unsaved[id(row)] = _Unsaved(row, table, None, set())

    def add_all(self, rows: Iterable[Stored]) -> None:
        for row in rows:
            self.add(row)

    def insert(self, row: Row) -> Row:
        """Add a row and save it at once, so that it has its ID."""
        self.add(row)
        self.save(rows_of(type(row)).names)
        return row

    def merge(self, row: Row) -> Row:
        """Add a copy of a row, or give its values to the one that has its key."""
        table: Rows[Row] = rows_of(type(row))
        values = table.values_of(row)
        if (stored := self.get(type(row), table.key_of(row))) is None:
            self.add(stored := table.build(values))
            return stored
        for name, value in zip(table.columns, values, strict=True):
            setattr(stored, name, value)
        return stored

    def delete(self, row: Stored) -> None:
        self.save()
        if self.check_change:
            self.check_change(row)
        table = rows_of(type(row))
        table.delete(self._connection, table.key_of(row))
        self._release(table, table.key_of(row))

    def note_change(self, row: Stored, column: str) -> None:
        if not self._is_open:
            return
        if (unsaved := self._unsaved.get(id(row))) is None:
            table = rows_of(type(row))
            unsaved = self._unsaved[id(row)] = _Unsaved(row, table, table.key_of(row), set())
        unsaved.columns.add(column)

    def save(self, tables: Collection[str] | None = None) -> None:
        """Save the changed rows of these tables, or of all. It may save others too."""
        if not self._unsaved:
            return
        due = [*self._unsaved.values()]
        if tables is not None:
            if not any(each.table.name in tables for each in due):
                return
            # A row may refer to any new one.
            due = [each for each in due if each.key is None or each.table.name in tables]
        # A change may free a place in a unique index, so it goes before its table's new rows.
        due.sort(key=lambda each: (each.table.depth, each.key is None))
        for row, table, key, columns in due:
            if self.check_change:
                self.check_change(row)
            if key is None:
                table.insert(self._connection, row)
            else:
                table.update(self._connection, key, {name: getattr(row, name) for name in columns})
                del self._held[table][key]
            del self._unsaved[id(row)]
            self._hold(table, table.key_of(row), row)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """If the block raises, undo its changes and wake-ups, and keep those from before it."""
        self.save()
        earlier, gone_before = dict(self.wakeups), len(self._gone)
        try:
            with self._connection.begin_nested():
                yield
                self.save()
        except BaseException:
            self.wakeups = earlier
            self._unsaved.clear()
            for table, key, row in self._gone[gone_before:]:
                self._hold(table, key, row)
            self._reload(self._held)
            raise

    def close(self) -> None:
        """Let go of the rows. What has not been saved is dropped."""
        self._is_open = False
        self._held.clear()
        self._gone.clear()
        self._unsaved.clear()

    def _hold(self, table: Rows[Any], key: Key, row: Stored) -> None:
        held = self._held[table]
        if len(held) >= MOST_KEPT and isinstance(held, dict):
            held = self._held[table] = WeakValueDictionary(held)
        held[key] = row
        hold(row, self)

    def _release(self, table: Rows[Any], key: Key) -> None:
        if (row := self._held[table].pop(key, None)) is not None:
            hold(row, None)
            self._gone.append((table, key, row))

    def _reload(self, tables: Iterable[Rows[Any]]) -> None:
        """Bring the held rows of these tables up to date, and let go of those that are gone."""
        for table in tables:
            # Drop those that nothing refers to, or a loop of bulk changes would be quadratic.
            self._held[table] = WeakValueDictionary(self._held[table])
            left = dict(self._held[table])
            keys = [*left]
            for start in range(0, len(keys), AT_ONCE):
                for values in table.select(self._connection, keys[start : start + AT_ONCE]):
                    table.fill(left.pop(table.key_in(values)), values)
            for key in left:
                self._release(table, key)

    def _tuples(self, statement: Select[Any], params: Any) -> Iterable[Sequence[Any]]:
        """Run a query for several things, of which some may be whole rows."""
        tables = tables_selected(statement)
        if not any(tables):
            return self._connection.execute(statement, params)
        # Spelt out, since a whole row would lack any column that was already selected.
        columns = []
        for table, selected in zip(tables, statement.column_descriptions, strict=True):
            what = selected["expr"]
            columns += [getattr(what, name) for name in table.columns] if table else [what]
        spelt_out = statement.with_only_columns(*columns, maintain_column_froms=True)
        return (
            tuple(self._take(table, values) if table else next(values) for table in tables)
            for values in map(iter, self._connection.execute(spelt_out, params))
        )

    def _take(self, table: Rows[Row], values: Iterator[Any]) -> Row | None:
        """The object for a table's share of a row. None if an outer join found none."""
        own = [next(values) for _ in table.columns]
        return None if table.key_in(own)[0] is None else self.load(table, own)


def tables_selected(statement: Select[Any]) -> list[Rows[Any] | None]:
    """For each thing that a query selects, its table if it is a whole row."""
    kinds = (each["type"] for each in statement.column_descriptions)
    return [rows_of(kind) if isinstance(kind, type) else None for kind in kinds]


def _hashable(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value
