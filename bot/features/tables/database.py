"""Runs SQL over spreadsheets in a DuckDB that can reach no file and no network.

This is called through `sandbox.run`, so Roost's own process never loads DuckDB.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bot.base.refusal import Refusal
from bot.base.wording import counted
from bot.features.tables import grids
from bot.features.tables.layout import Table, table_of
from platforms.parts import shorten

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LOCKED_DOWN: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "memory_limit": "400MB",
    "threads": 1,
}
MAX_BYTES = 50_000_000
MAX_CELL = 500


@dataclass(frozen=True)
class Spreadsheet:
    table: str
    """What SQL calls it, or its first sheet."""
    name: str
    path: Path


@dataclass
class Outcome:
    """A query's result as text, or its error, and what is known of the tables that it could use."""

    columns: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    rows: list[list[str | None]] = field(default_factory=list)
    has_more: bool = False
    error: str = ""
    tables: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def identifier(name: str) -> str:
    """A name in a form that SQL needs no quotes for."""
    words = "_".join(re.findall(r"[^\W_]+", name.casefold())) or "sheet"
    return f"t_{words}" if words[0].isdigit() else words


def query(files: Sequence[Spreadsheet], sql: str, most_rows: int) -> Outcome:
    """Load these files and run the query. Without one, only describe their tables."""
    import duckdb

    outcome = Outcome()
    with duckdb.connect(config=LOCKED_DOWN) as connection:
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        for file in files:
            try:
                _load(connection, file, outcome)
            except Refusal as refusal:
                outcome.notes.append(f"{file.name} cannot be used: {refusal.message}.")
        if sql:
            try:
                _run(connection, sql, most_rows, outcome)
            except duckdb.Error as error:
                outcome.error = shorten(str(error), 600)
    return outcome


def _load(connection: "DuckDBPyConnection", file: Spreadsheet, outcome: Outcome) -> None:
    tables = [(grid.sheet, table) for grid in _grids(file) if (table := table_of(grid))]
    if not tables:
        raise Refusal("it is empty")
    names: list[str] = []
    for sheet, table in tables:
        name = f"{file.table}__{identifier(sheet)}" if len(tables) > 1 else file.table
        name = f"{name}_{len(names) + 1}" if name in names else name
        names.append(name)
        columns = _create(connection, name, table)
        source = f"{file.name}, sheet {sheet}" if len(tables) > 1 else file.name
        rows = counted(len(table.columns[0].values), "row")
        outcome.tables.append(f"{name} ({source}; {rows}): {shorten(columns, 3000)}")
        outcome.notes += (f"{name}: {note}" for note in table.notes[:20])
    if len(tables) > 1:
        outcome.notes.append(f"{file.table} is only the first of the sheets {', '.join(names)}.")
    # A model may also call a table by its file's name.
    for alias in (file.table, file.name):
        view = f"CREATE VIEW IF NOT EXISTS {_quoted(alias)} AS FROM {_quoted(names[0])}"
        if alias.casefold() != names[0]:
            connection.execute(view)


def _grids(file: Spreadsheet) -> list[grids.Grid]:
    from python_calamine import CalamineError

    try:
        if file.path.stat().st_size > MAX_BYTES:
            raise Refusal(f"it is over {MAX_BYTES // 1_000_000} MB")
        return grids.read(file.path.read_bytes())
    except OSError as error:
        raise Refusal(f"it cannot be opened ({error.strerror})") from None
    except CalamineError:
        raise Refusal("it is damaged, or is not a spreadsheet") from None


def _create(connection: "DuckDBPyConnection", name: str, table: Table) -> str:
    """Create a table, and describe its columns. Each column is passed as one JSON list."""
    typed = [(_quoted(column.name), column.sql_type) for column in table.columns]
    selected = ", ".join(
        f"""unnest(from_json(?, '["VARCHAR"]'))::{type} AS {column}""" for column, type in typed
    )
    lists = [json.dumps(column.values, default=str) for column in table.columns]
    connection.execute(f"CREATE OR REPLACE TABLE {_quoted(name)} AS SELECT {selected}", lists)
    return ", ".join(f"{column} {type}" for column, type in typed)


def _run(connection: "DuckDBPyConnection", sql: str, most_rows: int, outcome: Outcome) -> None:
    result = connection.sql(sql)
    if result is None:
        outcome.error = "That gives no result. Only a query is of use, since no change is kept."
        return
    outcome.columns = result.columns
    outcome.types = [str(type) for type in result.types]
    rows = result.select("COLUMNS(*)::VARCHAR").limit(most_rows + 1).fetchall()
    outcome.has_more = len(rows) > most_rows
    outcome.rows = [[cell and shorten(cell, MAX_CELL) for cell in row] for row in rows[:most_rows]]


def _quoted(name: str) -> str:
    return '"' + name.replace("\0", "").replace('"', '""') + '"'
