"""Channels and people, picked by the names that a person knows them by."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from difflib import get_close_matches
from typing import TypeVar

from bot.admin.setup.report import printable
from bot.app import wiring
from bot.config import Config
from bot.config.ids import read_id
from bot.config.problems import masked
from platforms.errors import Unsent
from platforms.ids import ROLE_PREFIX, PersonId
from platforms.registry import services
from platforms.setup import Entry, Finding, Inspector

T = TypeVar("T")

SHOWN = 20


class Finder:
    """Looks up a service's channels and people.

    It keeps nothing, since a person may invite the bot between two answers.
    """

    def __init__(self, platform: str, config: Config) -> None:
        self._platform = platform
        self._spec = services()[platform]
        self._config = config

    def look(self, question: Callable[[Inspector], Awaitable[T]]) -> T:
        """Put a question to a new inspector, and once more if the service asks for a pause."""

        async def ask() -> T:
            async with aclosing(wiring.inspector(self._config, self._platform)) as inspector:
                return await question(inspector)

        try:
            return asyncio.run(ask())
        except Unsent as error:
            if error.retry_after is None:
                raise
            time.sleep(error.retry_after)
            return asyncio.run(ask())

    def check(self, channels: Sequence[str] = ()) -> list[Finding]:
        return self.look(lambda inspector: inspector.check(channels))

    def all_channels(self) -> list[Entry]:
        return self.look(lambda inspector: inspector.channels())

    def channels(self, typed: str) -> list[Entry]:
        """Raise `ValueError` unless each of these names or IDs, between commas, is one channel."""
        listed = self.all_channels()
        names = self._names(re.sub(r"\s+(?=#)", ",", typed))
        return list(dict.fromkeys(self._channel(name, listed) for name in names))

    def people(self, typed: str) -> list[Entry]:
        names = self._names(re.sub(r"\s+(?=@)", ",", typed))
        return list(dict.fromkeys(map(self._person, names)))

    def _names(self, typed: str) -> list[str]:
        parts = (part.strip() for part in typed.split(","))
        bare = (re.sub(rf"(?i)^({self._platform}:)?\s*[#@]?", "", part) for part in parts)
        if names := list(filter(None, bare)):
            return names
        raise ValueError("Name at least one.")

    def _channel(self, name: str, listed: Sequence[Entry]) -> Entry:
        # A name that is on several servers is listed with its server in brackets.
        found = _named(name, listed) or [
            entry for entry in listed if _plain(entry.name).startswith(f"{_plain(name)} (")
        ]
        if found:
            return _only(name, found)
        close = get_close_matches(name.lower(), [entry.name for entry in listed], 1)
        fix = f"Did you mean #{printable(close[0])}? " if close else ""
        raise ValueError(
            f'The bot sees no channel "{masked(name)}" on {self._spec.title}. '
            f"{fix}{self._spec.unlisted_channel_fix}"
        )

    def _person(self, name: str) -> Entry:
        try:
            id = read_id(PersonId.of(self._platform, name), PersonId).native
        except ValueError:
            found = self.look(lambda inspector: inspector.people(name))
        else:
            found = self.look(lambda inspector: with_id(inspector, id))
        if not found:
            raise ValueError(
                f'Nobody on {self._spec.title} is called "{masked(name)}". '
                "Try the start of their name, or their ID."
            )
        return _only(name, _named(name, found) or found)


async def with_id(inspector: Inspector, id: str) -> list[Entry]:
    """The person or role that has this ID, if any does."""
    if id.startswith(ROLE_PREFIX):
        return [entry for entry in await inspector.people() if entry.id == id]
    async with inspector.speaker() as platform:
        name = await platform.name_of(id)
    return [Entry(id, name)] if name != id else []


def listing(entries: Sequence[Entry], sign: str) -> str:
    names = [f"{sign}{printable(entry.name)}" for entry in entries[:SHOWN]]
    more = f" and {len(entries) - SHOWN:,} more" if len(entries) > SHOWN else ""
    return ", ".join(names) + more


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _named(name: str, entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if _plain(name) in (_plain(entry.name), _plain(entry.id))]


def _only(name: str, found: Sequence[Entry]) -> Entry:
    if len(found) > 1:
        which = ", ".join(f"{printable(entry.name)} ({entry.id})" for entry in found[:SHOWN])
        raise ValueError(f'"{masked(name)}" could be {which}. Give the full name or the ID.')
    return found[0]
