"""Runs SQL over spreadsheets in a DuckDB that can reach no file and no network.

This is called through `sandbox.run`, so Roost's own process never loads DuckDB.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bot.base.refusal import Refusal
from bot.base.wording import counted
from bot.features.documents.tables import loading
from bot.features.documents.tables.layout import ABOUT_ROWS
from bot.features.documents.tables.loading import quoted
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
MAX_CELL = 500
MAX_NOTES = 20
NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")
ALL_ROWS = "__all_rows"


@dataclass(frozen=True)
class Spreadsheet:
    table: str
    """What SQL calls it, or its first sheet."""
    name: str
    path: Path
    cache: Path
    """The folder in which its tables are kept between queries."""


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
    doubts: list[tuple[str, str]] = field(default_factory=list)
    """What could make this result wrong, each after the name of its file or sheet."""


def identifier(name: str) -> str:
    """A name in a form that SQL needs no quotes for."""
    words = "_".join(re.findall(r"[^\W_]+", name.casefold())) or "sheet"
    return f"t_{words}" if words[0].isdigit() else words


def query(
    files: Sequence[Spreadsheet], sql: str, most_rows: int, longest: int = MAX_CELL
) -> Outcome:
    """Load these files and run the query. Without one, only describe their tables."""
    import duckdb

    outcome = Outcome()
    with duckdb.connect(config=LOCKED_DOWN) as connection:
        for number, file in enumerate(files):
            try:
                tables = loading.load(connection, f"file_{number}", file.path, file.cache)
            except Refusal as refusal:
                outcome.notes.append(f"{file.name} cannot be used: {refusal.message}.")
            else:
                _offer(connection, file, tables, sql, outcome)
        # Every cache is closed again by now, so the query can open none.
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        if sql:
            try:
                _run(connection, sql, most_rows, longest, outcome)
            except duckdb.Error as error:
                outcome.error = shorten(str(error), 600)
    return outcome


def _offer(
    connection: "DuckDBPyConnection",
    file: Spreadsheet,
    tables: Sequence[loading.Loaded],
    sql: str,
    outcome: Outcome,
) -> None:
    """Give a file's tables their names, and describe them."""
    words = {word.removesuffix(ALL_ROWS) for word in re.findall(r"\w+", sql.casefold())}
    has_sheets = len({table.sheet for table in tables}) > 1
    names: list[str] = []
    for table in tables:
        name = plain = f"{file.table}__{identifier(table.sheet)}" if has_sheets else file.table
        repeat = 1
        while name in names:
            name = f"{plain}__table_{(repeat := repeat + 1)}"
        # The first is also called by its file's name, with or without the extension.
        aliases = [name] if names else [name, file.table, file.name]
        names.append(name)
        data = (
            f"SELECT * EXCLUDE ({', '.join(ABOUT_ROWS)}) FROM {table.stored} WHERE _role = 'data'"
        )
        for alias in aliases:
            connection.execute(f"CREATE VIEW IF NOT EXISTS {quoted(alias)} AS {data}")
        for alias in aliases[:2]:
            view = quoted(alias + ALL_ROWS)
            connection.execute(f"CREATE VIEW IF NOT EXISTS {view} AS FROM {table.stored}")
        source = f"{file.name}, sheet {table.sheet}" if has_sheets else file.name
        size = counted(table.rows, "row")
        outcome.tables.append(f"{name} ({source}; {size}): {shorten(table.columns, 3000)}")
        notes = [*(text for text, _ in table.doubts), *table.facts][:MAX_NOTES]
        if table.has_more_to_it:
            notes.append(
                f"{name}{ALL_ROWS} has every row, with _row (its number), _role (data, total, "
                "header or note), _hidden, _struck, _text and _comment."
            )
        outcome.notes += (f"{name}: {note}" for note in notes)
        if words & set(aliases) or (file.name in aliases and file.name in sql):
            outcome.doubts += ((source, text) for text, of in table.doubts if _reads(sql, of))
    if len(tables) > 1:
        outcome.notes.append(f"{file.table} is only the first of the tables {', '.join(names)}.")


def _reads(sql: str, column: str) -> bool:
    """Whether a query may read a column: by its name, or by asking for all of them."""
    takes_all = re.search(
        r"(?i)(?:select|distinct|[,.]|columns\()\s*\*|^\s*(?:from|summarize)", sql
    )
    return bool(takes_all) or column.casefold().replace('"', '""') in sql.casefold()


def _run(
    connection: "DuckDBPyConnection", sql: str, most_rows: int, longest: int, outcome: Outcome
) -> None:
    result = connection.sql(sql)
    if result is None:
        outcome.error = "That gives no result. Only a query is of use, since no change is kept."
        return
    outcome.columns = result.columns
    outcome.types = [str(type) for type in result.types]
    rows = result.select("COLUMNS(*)::VARCHAR").limit(most_rows + 1).fetchall()
    outcome.has_more = len(rows) > most_rows
    outcome.rows = [[cell and shorten(cell, longest) for cell in row] for row in rows[:most_rows]]
