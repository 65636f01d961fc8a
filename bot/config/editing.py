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

ChannelList = Literal["home", "guest", "reads"]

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


def place_note(
    config: Config, agent: str, first: ChannelId | None, readers: tuple[ChannelId, ...]
) -> None:
    """Make a home the first, if one is given, and publish the note to just these channels.

    Raises `NotSaved` or `ConfigError`.
    """
    with _one_at_a_time:
        on_disk = load(config.path, config.environ, need_tokens=False)
        document = tomlkit.parse(read_text(config.path) if config.path else "")
        stored: Any = document.get("agents", {}).get(agent)
        table = {} if stored is None else stored
        settings = (config if stored is None else on_disk).agents[agent]
        lines = []
        if first and settings.home[:1] != (first,):
            table["home"] = _array_of(tuple(dict.fromkeys((first, *settings.home))))
            lines.append(_line("home", table["home"]))
        if settings.publish.get("note", ()) != readers:
            if "publish" not in table:
                table["publish"] = tomlkit.inline_table()
            published = table["publish"]
            for key in [key for key in published if key.strip().casefold() == "note"]:
                del published[key]
            if readers:
                published["note"] = _array_of(readers)
            inline = tomlkit.inline_table()
            inline.update(published.unwrap())
            lines.append(f"publish = {inline.as_string()}")
        if config.path is None or stored is None:
            raise NotSaved("the config file has no table for this agent", "\n".join(lines))
        if lines:
            _save(config.path, config, document.as_string(), "\n".join(lines))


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
        if key == "guest" and on_disk.agents[agent].guest == "all":
            return  # The file has changed since it was loaded, and lists none.
        entries = table.get(key)
        # One channel, or several with commas between, may be written as a single text.
        if not isinstance(entries, Array) or not all(map(_is_one_id, entries)):
            table[key] = _array_of(getattr(on_disk.agents[agent], key))
            entries = table[key]
        edit(entries)
        _save(config.path, config, document.as_string(), _line(key, entries))


def _save(path: Path, config: Config, text: str, by_hand: str) -> None:
    complete(tomllib.loads(text), path, config.environ, need_tokens=False)
    try:
        _replace(path.resolve(), text)
    except OSError as error:
        raise NotSaved(f"the config file cannot be written ({error.strerror})", by_hand) from None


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
