"""Checks one TOML table against its model, and explains what does not fit."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bot.config.models import (
    AgentConfig,
    Config,
    FallbackConfig,
    McpServerConfig,
    ServerConfig,
    SpeechConfig,
)
from bot.config.problems import Problems, did_you_mean, masked
from bot.config.search import SearchConfig
from platforms.config import Table
from platforms.registry import services

T = TypeVar("T", bound=Table)

OPTIONAL_TABLES: dict[str, type[Table]] = {
    "server": ServerConfig,
    "search": SearchConfig,
    "speech": SpeechConfig,
}
"""The top-level tables that turn something on by being there."""

FIXES = {
    "string_type": "Write text in quotes.",
    "string_too_short": "This is empty. Fill it in or remove the line.",
    "too_short": "This is empty. Fill it in or remove the line.",
    "string_too_long": "This is too long. Use at most {max_length:,} characters.",
    "too_long": "This is too long. Use at most {max_length:,} characters.",
    "int_type": "Write a whole number, with no separators or unit.",
    "bool_type": "Write true or false.",
    "bool_parsing": "Write true or false.",
    "tuple_type": 'Write a list, such as ["a", "b"].',
    "dict_type": 'Write a table, such as {{ NAME = "value" }}.',
    "literal_error": "Use {expected}.",
    "greater_than_equal": "This is too small. Use {ge:,} or more.",
    "less_than_equal": "This is too large. Use {le:,} or less.",
    "value_error": "{error}",
}


def table_locations() -> dict[type[Table], str]:
    """Every kind of table, with where its keys go in the file."""
    return {
        Config: "at the top, above every [table]",
        AgentConfig: "under [agents.KEY]",
        **{spec.table: f"under [{name}]" for name, spec in services().items()},
        **{table: f"under [{name}]" for name, table in OPTIONAL_TABLES.items()},
        FallbackConfig: "under [agents.KEY.fallback]",
        McpServerConfig: "under [agents.KEY.mcp_servers.NAME]",
    }


def keys_of(model: type[Table]) -> list[str]:
    """The keys that a person may write in this kind of table."""
    keys = [name for name, field in model.model_fields.items() if not field.exclude]
    return [*keys, *services()] if model is Config else keys


def as_table(written: Any, at: str, problems: Problems) -> dict[str, Any]:
    if isinstance(written, dict):
        return dict(written)
    problems.add(at, f"This must be a table. Write [{at}] on a line, and its keys below.")
    return {}


def named_tables(written: Any, at: str, problems: Problems) -> dict[str, dict[str, Any]]:
    """Read the tables `[at.NAME]`. Names are restricted, as they end up in paths and commands."""
    if not isinstance(written, dict):
        problems.add(at, f"Give each its own table, written [{at}.NAME] in single brackets.")
        return {}
    tables: dict[str, dict[str, Any]] = {}
    for name, table in written.items():
        key = f"{at}.{masked(name)}"
        if not isinstance(table, dict):
            problems.add(key, f"Settings belong in a named table. Write [{at}.NAME] above them.")
        elif not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name):
            problems.add(key, "Name this table with up to 64 letters, digits, _ and (not first) -.")
        elif name.lower() in map(str.lower, tables):
            problems.add(key, "Another table's name differs from this only in case. Rename one.")
        else:
            tables[name] = dict(table)
    return tables


def read_table(
    model: type[T], written: Mapping[str, Any], at: str, problems: Problems, **defaults: Any
) -> T:
    """Read a table. A wrong key is reported and left out, so that the rest is still checked."""
    prefix = f"{at}." if at else ""
    values = {}
    for key, value in written.items():
        if key in keys_of(model):
            values[key] = value
        else:
            problems.add(prefix + masked(key), f"Unknown key. {_unknown_key_fix(key, model)}")
    try:
        return model(**defaults | values)
    except ValidationError as error:
        for detail in error.errors():
            key = str(detail["loc"][0])
            problems.add(prefix + key, _fix(detail))
            values.pop(key, None)
    return model(**defaults | values)


def _unknown_key_fix(key: str, model: type[Table]) -> str:
    # A fallback only repeats an agent's keys, and is the less likely place for one.
    tables = {table: at for table, at in table_locations().items() if table is not FallbackConfig}
    locations = [where for other, where in tables.items() if key in keys_of(other)]
    if locations and model is not FallbackConfig:
        return f"Move it: it belongs {' or '.join(locations)}."
    return did_you_mean(key, keys_of(model)) or f"The keys here are {', '.join(keys_of(model))}."


def _fix(detail: ErrorDetails) -> str:
    fix = FIXES.get(detail["type"])
    return masked(fix.format_map(detail.get("ctx", {})) if fix else f"{detail['msg']}.")
