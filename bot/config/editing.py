"""Changes an agent's channels in config.toml, keeping the file's comments and layout."""

import os
import shutil
import threading
import tomllib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import tomlkit
from tomlkit.items import Array

from bot.config.files import read_text
from bot.config.ids import read_id
from bot.config.loading import complete, load
from bot.config.models import Config
from platforms.ids import ChannelId

ChannelList = Literal["home", "guest"]

_one_at_a_time = threading.Lock()


class NotSaved(Exception):
    """The file could not be changed. The message says why."""

    def __init__(self, cause: str, line: str) -> None:
        super().__init__(cause)
        self.line = line
        """The line that a person should put in the agent's table instead."""


def add_channel(config: Config, agent: str, key: ChannelList, channel: ChannelId) -> None:
    """Add a channel to one of an agent's lists. Raises `NotSaved` or `ConfigError`."""

    def add(entries: Array) -> None:
        if not any(read_id(str(entry).strip(), ChannelId) == channel for entry in entries):
            entries.append(str(channel))

    _edit_list(config, agent, key, add)


def remove_channel(config: Config, agent: str, key: ChannelList, channel: ChannelId) -> None:
    """Take a channel off one of an agent's lists. Raises `NotSaved` or `ConfigError`."""

    def remove(entries: Array) -> None:
        for index in reversed(range(len(entries))):
            if read_id(str(entries[index]).strip(), ChannelId) == channel:
                del entries[index]

    _edit_list(config, agent, key, remove)


def _edit_list(config: Config, agent: str, key: ChannelList, edit: Callable[[Array], None]) -> None:
    """Edit the file as it is on disk, and save it only if it is valid before and after."""
    with _one_at_a_time:
        on_disk = load(config.path, config.environ, need_tokens=False)
        document = tomlkit.parse(read_text(config.path) if config.path else "")
        table: Any = document.get("agents", {}).get(agent)
        if config.path is None or table is None:
            entries = _array_of(getattr(config.agents[agent], key))
            edit(entries)
            raise NotSaved("the config file has no table for this agent", _line(key, entries))
        entries = table.get(key)
        # One channel, or several with commas between, may be written as a single text.
        if not isinstance(entries, Array) or not all(map(_is_one_id, entries)):
            table[key] = _array_of(getattr(on_disk.agents[agent], key))
            entries = table[key]
        edit(entries)
        text = document.as_string()
        complete(tomllib.loads(text), config.path, config.environ, need_tokens=False)
        try:
            _replace(config.path.resolve(), text)
        except OSError as error:
            cause = f"the config file cannot be written ({error.strerror})"
            raise NotSaved(cause, _line(key, entries)) from None


def _is_one_id(entry: object) -> bool:
    return bool(str(entry).strip()) and "," not in str(entry)


def _array_of(channels: tuple[ChannelId, ...]) -> Array:
    array = tomlkit.array()
    array.extend(map(str, channels))
    return array


def _line(key: str, entries: Array) -> str:
    return tomlkit.dumps({key: entries.unwrap()}).strip()


def _replace(path: Path, text: str) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one whole."""
    # Renaming would get past a file's own mode, with which an operator may have locked it.
    if not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise PermissionError(0, "it is read-only")
    with TemporaryDirectory(dir=path.parent) as scratch:
        new = Path(scratch, path.name)
        with new.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        shutil.copymode(path, new)
        new.replace(path)
