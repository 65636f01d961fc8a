"""Finding and reading config.toml and the .env beside it."""

import io
import os.path
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from platformdirs import user_config_path

from bot.config.problems import ConfigError, Problem, Problems, masked

LARGEST_FILE = 1_000_000


def find_config(path: Path | None, environ: Mapping[str, str]) -> Path | None:
    """The file to read. One that was asked for by name is returned even if it is missing."""
    if named := path or environ.get("ROOST_CONFIG", "").strip():
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111 - Path's version raises.
    return _first_of("config.toml")


def find_env_file(config: Path | None) -> Path:
    return config.parent / ".env" if config else _first_of(".env") or Path.cwd() / ".env"


def _first_of(name: str) -> Path | None:
    paths = (Path.cwd() / name, user_config_path("roost", appauthor=False) / name)
    # Unlike Path's, this test does not raise in a folder that the user may not enter.
    return next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).removesuffix(")").rpartition(" (at ")
        lines = text.rstrip().split("\n")
        number = int(found[1]) if (found := re.match(r"line (\d+)", place)) else len(lines)
        fix = _syntax_fix(cause, "".join(lines[number - 1 : number]))
        problem = Problem(f"line {number}", f"This is not valid TOML: {masked(cause)}. {fix}")
    except (RecursionError, ValueError):
        problem = Problem("", "This is not valid TOML. Check that this is the right file.")
    raise ConfigError(path, [problem])


def _syntax_fix(cause: str, line: str) -> str:
    if re.search("twice|overwrite", cause):
        return "Each key and [table] may appear only once."
    if re.search("[“”‘’]", line):
        return 'Replace curly quotes with straight ones (").'
    if "\\" in line:
        return "Put text that has backslashes in single quotes."
    if re.search(r"[^\S \t]", line):
        return "Retype this line's spaces: one is a special character."
    return 'Write key = "text", key = ["a", "b"], key = 5 or key = true.'


def read_environment(path: Path, environ: Mapping[str, str], problems: Problems) -> dict[str, str]:
    """The environment over the file. An empty value counts as not set."""
    saved = []
    # A folder named .env is someone's virtual environment.
    text = read_text(path) if path.exists() and not path.is_dir() else ""
    # `dotenv_values` would only log a line that it cannot read, and go on without it.
    for entry in parse_stream(io.StringIO(text)):
        if entry.key and entry.value is not None:
            saved.append((entry.key, entry.value))
        elif entry.key or entry.error:
            source = entry.original.string
            line = entry.original.line + source[: -len(source.lstrip())].count("\n")
            problems.add(f"{path}, line {line}", "Write NAME=value, and close any quotes.")
    layers = (dict(saved), environ)
    return {k: v.strip() for layer in layers for k, v in layer.items() if v.strip()}


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
    except FileNotFoundError:
        fault = "There is no such file. Check --config or ROOST_CONFIG, or run `roost init`."
    except OSError as error:
        fault = f"It cannot be read ({error.strerror}). Name a file that this user may read."
    except UnicodeDecodeError:
        fault = "It is not UTF-8 text. Save it again with the encoding UTF-8."
    else:
        if "\0" in text:
            fault = "It is not UTF-8 text. Save it again with the encoding UTF-8."
        elif len(text) > LARGEST_FILE:
            fault = "It is over 1 MB. Check that this is the right file."
        else:
            return text
    raise ConfigError(path, [Problem("", fault)])
