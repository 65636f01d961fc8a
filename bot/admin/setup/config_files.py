"""The config.toml and .env that `init` is writing. What is already in them stays."""

import os
import shutil
import tomllib
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from dotenv import dotenv_values, set_key
from tomlkit.items import InlineTable

from bot.config import Config, load
from bot.config.files import find_env_file, read_text
from bot.config.loading import complete

NEW = """\
# Roost's settings. Secrets are in the .env beside this file.
# After a change, send !reload in chat. docs/configuration.md has every key.

data_dir = "data" # holds roost.db; relative to this file
"""
COMMENTS = {
    "name": "free to change; the table's key ties the agent to its history",
    "purpose": "what its soul starts from",
    "respond_to": '"all" or "mentions"',
    "reply_in": '"channel", "thread" or "thread-as-guest"',
    "runtime": '"api", "codex", "claude", "opencode" or "demo"',
    "provider": "docs/models.md lists the others",
    "api_key_env": "the variable that holds the model's key",
}


class ConfigFiles:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self.path = path
        self.env_file = find_env_file(path)
        self.environ = environ
        self.secrets: dict[str, str] = {}
        """The secrets given during this set-up, which override the environment's."""
        self.is_new = not path.exists()
        if not self.is_new:
            load(path, environ, need_tokens=False)
        self._document = tomlkit.parse(NEW if self.is_new else read_text(path))

    @property
    def agents(self) -> list[str]:
        """The keys of the agents in the file."""
        return list(self._document.get("agents", ()))

    def config(self) -> Config:
        """The config as it now stands. Raises `ConfigError` for what Roost would refuse."""
        written = tomllib.loads(self._document.as_string())
        return complete(written, self.path, {**self.environ, **self.secrets}, need_tokens=False)

    def set(self, *keys: str, to: object, comment: str = "") -> None:
        """Set the value under this path of keys. None removes it."""
        table: Any = self._document
        for key in keys[:-1]:
            table = table.setdefault(key, {})
        if to is None:
            table.pop(keys[-1], None)
            return
        item = tomlkit.item(to)
        comment = comment or COMMENTS.get(keys[-1], "")
        if comment and not isinstance(table, InlineTable):
            item.comment(comment)
        table[keys[-1]] = item

    def copy_settings(self, settings: Iterable[str], *, source: str, target: str) -> None:
        """Give one agent those of these settings that are written down for another."""
        written = self._document.unwrap()["agents"][source]
        for setting in settings:
            self.set("agents", target, setting, to=written.get(setting))

    def keep_secret(self, variable: str) -> bool:
        """Save it now, so that it survives an abandoned set-up. False if it was saved already."""
        self.env_file.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(self.env_file, os.O_CREAT | os.O_WRONLY, 0o600))
        self.env_file.chmod(0o600)
        value = self.secrets[variable]
        saved = dotenv_values(self.env_file, interpolate=False)
        if saved.get(variable) == value:
            return False
        if saved.get(variable):
            with self.env_file.open("a", encoding="utf-8") as file:
                file.write(f"\n# Replaced by `roost init`: {variable}={saved[variable]!r}\n")
        set_key(self.env_file.resolve(), variable, value)
        return True

    def save(self) -> Path | None:
        """Check and write config.toml. Returns the copy of the earlier file, if there was one."""
        self.config()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        copy = _copy_aside(self.path) if self.path.exists() else None
        self.path.write_text(self._document.as_string(), "utf-8")
        return copy


def _copy_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}.bak") for number in count(1))
    return Path(shutil.copy2(path, next(name for name in names if not name.exists())))
