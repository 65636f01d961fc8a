"""Declares slash commands and shortcuts to Discord, and reads a use of one."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from platforms.content import Command, Shortcut
from platforms.discord.api import Api, Json
from platforms.discord.gateway import retry_pause
from platforms.discord.outgoing import label
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.protocol import Receiver

log = logging.getLogger(__name__)

# Discord's numbers for the kinds of command and of option, and for where commands are offered.
SLASH, MESSAGE_MENU = 1, 3
SUBCOMMAND, STRING, ATTACHMENT = 1, 3, 11
SERVERS_AND_DMS = [0, 1]
MOST_SUBCOMMANDS = 25
MORE = "more"
DECLARED_KEYS = ("type", "name", "description", "required", "autocomplete", "contexts")


@dataclass(frozen=True)
class Invocation:
    """A slash command as someone typed it, or is typing it."""

    group: str
    name: str
    text: str
    is_typing_name: bool
    """Whether it is the name after `more` that is being typed."""


def overflow(commands: Sequence[Command], group: str) -> list[Command]:
    """The commands that are reached through `more`, for lack of room or of a use for them.

    Discord shows everyone the same subcommands, and lets nobody type one that it does not show.
    """
    members = [command for command in commands if command.group == group]
    offered = [command for command in members if command.offered]
    if len(offered) == len(members) <= MOST_SUBCOMMANDS:
        return []
    ranked = [each.name for each in offered if not each.secondary]
    ranked += [each.name for each in offered if each.secondary and each.everyday]
    direct = set(ranked[: MOST_SUBCOMMANDS - 1])
    return [command for command in members if command.name not in direct]


def shortcut_name(shortcut: Shortcut) -> str:
    return label(shortcut.label, 32)


def declare(commands: Sequence[Command], shortcuts: Sequence[Shortcut]) -> list[Json]:
    """Build the declarations: a slash command for each group, and each shortcut."""
    declared: list[Json] = []
    for group in dict.fromkeys(command.group for command in commands):
        rest = overflow(commands, group)
        options = [_subcommand(c) for c in commands if c.group == group and c not in rest]
        options += [_more(rest)] if rest else []
        description = f"{group.capitalize()} commands"
        declared.append(_entry(SLASH, group, description, options=options))
    declared += [{"type": MESSAGE_MENU, "name": shortcut_name(each)} for each in shortcuts]
    return [{**entry, "contexts": SERVERS_AND_DMS} for entry in declared]


def _entry(type: int, name: str, description: str, **details: Any) -> Json:
    return {"type": type, "name": name, "description": label(description, 100), **details}


def _subcommand(command: Command) -> Json:
    options = []
    if word := command.argument:
        details = {"required": command.required, "autocomplete": command.suggests}
        options.append(_entry(STRING, word, word.capitalize(), **details))
    if command.takes_file:
        options.append(_entry(ATTACHMENT, "attachment" if word == "file" else "file", "A file"))
    return _entry(SUBCOMMAND, command.name, command.description, options=options)


def _more(commands: Sequence[Command]) -> Json:
    """Declare the subcommand that stands for all those that have none of their own."""
    options = [
        _entry(STRING, "name", "Which command", required=True, autocomplete=True),
        _entry(STRING, "text", "What follows the command", autocomplete=True),
    ]
    if any(command.takes_file for command in commands):
        options.append(_entry(ATTACHMENT, "file", "A file"))
    return _entry(SUBCOMMAND, MORE, "The other commands that you can use here", options=options)


def invocation_of(data: Json, commands: Sequence[Command]) -> Invocation:
    """Read a command's payload. `more NAME` reads as `NAME`."""
    chosen = (data.get("options") or [{"name": ""}])[0]
    options = chosen.get("options", ())
    strings = {each["name"]: each for each in options if each["type"] == STRING}
    name = chosen["name"]
    is_typing_name = False
    if name == MORE and overflow(commands, data["name"]):
        named = strings.pop("name", {})
        name = named.get("value", "").strip()
        is_typing_name = bool(named.get("focused"))
    text = " ".join(each["value"] for each in strings.values())
    return Invocation(data["name"], name, text, is_typing_name)


async def keep_declared(api: Api, application: str, receiver: Receiver) -> None:
    """Register the receiver's commands, and again whenever they change."""
    commands = receiver.commands
    while True:
        await _sync(api, application, declare(commands, receiver.shortcuts))
        commands = await receiver.commands_other_than(commands)


async def _sync(api: Api, application: str, declared: list[Json]) -> None:
    """Overwrite the app's commands if they differ. Retries for as long as that may help."""
    path = "/applications/{application}/commands"
    failures = 0
    while True:
        try:
            if _comparable(await api.get(path, application=application)) != _comparable(declared):
                await api.call("PUT", path, declared, application=application)
        except (Unsent, Uncertain) as error:
            failures += 1
            await asyncio.sleep(error.retry_after or retry_pause(failures))
            continue
        except PlatformError as error:
            log.error("The slash commands were not registered. %s", error)
        return


def _comparable(commands: Sequence[Json]) -> Json:
    """Reduce declarations to what Roost sets.

    Discord adds keys of its own, leaves out false ones, and lists commands in any order.
    """

    def trimmed(entry: Json) -> Json:
        options = [trimmed(option) for option in entry.get("options") or ()]
        return {key: entry.get(key) or None for key in DECLARED_KEYS} | {"options": options}

    return {f"{command['type']} {command['name']}": trimmed(command) for command in commands}
