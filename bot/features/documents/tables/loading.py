"""Puts a file's tables into DuckDB: from the file the first time, and from a cache after that."""

import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from bot.base.refusal import Refusal
from bot.base.sheets import grids
from bot.features.documents.tables.layout import ABOUT_ROWS, Table, tables_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MAX_BYTES = 50_000_000
SPARE_BYTES = 500_000_000
"""With less room than this on the disk, nothing is cached."""


@dataclass(frozen=True)
class Loaded:
    """A table in DuckDB, with every row in any role."""

    stored: str
    """Its name there."""
    sheet: str
    rows: int
    """Of data."""
    columns: str
    facts: list[str]
    doubts: list[tuple[str, str]]
    has_more_to_it: bool
    """Whether any row is left out, hidden or commented on."""


def quoted(name: str) -> str:
    return '"' + name.replace("\0", "").replace('"', '""') + '"'


def load(connection: "DuckDBPyConnection", schema: str, path: Path, cache: Path) -> list[Loaded]:
    """Create a file's tables in a new schema. No file is left open."""
    import duckdb

    try:
        status = path.stat()
        if status.st_size > MAX_BYTES:
            raise Refusal(f"it is over {MAX_BYTES // 1_000_000} MB")
        # A changed file is read afresh, and so is any file after an upgrade.
        kept = cache / f"{version('roost-bot')}-{status.st_size}-{status.st_ctime_ns}.duckdb"
        connection.execute(f"CREATE SCHEMA {schema}")
        with suppress(duckdb.Error):
            return _restore(connection, schema, kept)
        tables = _parse(connection, schema, path.read_bytes())
    except OSError as error:
        raise Refusal(f"it cannot be opened ({error.strerror})") from None
    with suppress(duckdb.Error, OSError):  # The next query then reads the file again.
        _save(connection, tables, kept)
    if not path.exists():  # It was deleted meanwhile.
        shutil.rmtree(cache, ignore_errors=True)
    return tables


def _attach(connection: "DuckDBPyConnection", path: Path, options: str = "") -> None:
    literal = str(path).replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS cache {options}")


def _restore(connection: "DuckDBPyConnection", schema: str, kept: Path) -> list[Loaded]:
    _attach(connection, kept, "(READ_ONLY)")
    try:
        [(about,)] = connection.execute("FROM cache.about").fetchall()
        tables = []
        for number, fields in enumerate(json.loads(about)):
            tables.append(table := Loaded(**fields | {"stored": f"{schema}.t{number}"}))
            connection.execute(f"CREATE TABLE {table.stored} AS FROM cache.t{number}")
        return tables
    finally:
        connection.execute("DETACH cache")


def _save(connection: "DuckDBPyConnection", tables: list[Loaded], kept: Path) -> None:
    """Write the cache whole or not at all, in place of any older one."""
    shutil.rmtree(kept.parent, ignore_errors=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(kept.parent).free < SPARE_BYTES:
        return
    unfinished = kept.with_name(f"{os.getpid()}.duckdb")
    _attach(connection, unfinished, "(BLOCK_SIZE 16384)")
    try:
        about = json.dumps([asdict(table) for table in tables])
        connection.execute("CREATE TABLE cache.about AS SELECT ? AS tables", [about])
        for number, table in enumerate(tables):
            connection.execute(f"CREATE TABLE cache.t{number} AS FROM {table.stored}")
    finally:
        connection.execute("DETACH cache")
    unfinished.replace(kept)


def _parse(connection: "DuckDBPyConnection", schema: str, data: bytes) -> list[Loaded]:
    found = [(grid.sheet, table) for grid in grids.read(data) for table in tables_of(grid)]
    if not found:
        raise Refusal("it is empty")
    return [
        _create(connection, f"{schema}.t{number}", sheet, table)
        for number, (sheet, table) in enumerate(found)
    ]


def _create(connection: "DuckDBPyConnection", name: str, sheet: str, table: Table) -> Loaded:
    """Each column is passed as one JSON list, with the rows of data first."""
    others = [row for row in table.rows if row.role != "data"]
    rows = [*(row for row in table.rows if row.role == "data"), *others]
    types = [(quoted(column.name), column.sql_type) for column in table.columns]
    lists: list[list[object]] = [
        [*each.values, *(each.read(r.at(each.at)) if r.role == "total" else None for r in others)]
        for each in table.columns
    ]
    lists += [
        [row.number for row in rows],
        [row.role for row in rows],
        [row.number in table.hidden for row in rows],
        [row.number in table.struck for row in rows],
        [None if row.role == "data" else row.text for row in rows],
        [table.comments.get(row.number) for row in rows],
    ]
    own = zip(
        ABOUT_ROWS, ("BIGINT", "VARCHAR", "BOOLEAN", "BOOLEAN", "VARCHAR", "VARCHAR"), strict=True
    )
    selected = ", ".join(
        f"""TRY_CAST(unnest(from_json(?, '["VARCHAR"]')) AS {type}) AS {column}"""
        for column, type in (*types, *own)
    )
    connection.execute(
        f"CREATE OR REPLACE TABLE {name} AS FROM (SELECT {selected}) ORDER BY _row",
        [json.dumps(each, default=str) for each in lists],
    )
    return Loaded(
        name,
        sheet,
        len(rows) - len(others),
        ", ".join(f"{column} {type}" for column, type in types),
        table.notes.facts,
        table.notes.doubts,
        bool(len(others) > 1 or table.hidden or table.comments or table.notes.doubts),
    )
