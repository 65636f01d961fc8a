"""Who can see which channel, as each platform decides it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Protocol

from platforms.events import Place

FRESH_FOR = timedelta(seconds=45)
"""An adapter asks again for whatever it has known for longer than this."""

Readers = Literal["one", "some", "everyone", "outsiders"]
"""One person; some full members; a whole workspace or server; or guests and outsiders too."""


@dataclass(frozen=True)
class ChannelInfo:
    name: str
    space: str
    """The workspace or server that it is in."""


@dataclass(frozen=True)
class Sight:
    """What every one of some people may read on the platform."""

    readers: Readers
    places: frozenset[Place]
    """Of the places that were asked about, those whose history they may all read."""
    spaces: frozenset[str]
    """The workspaces or servers of which they are all full members."""
    as_of: datetime
    """When the oldest fact behind this was learned."""
    unknown: frozenset[Place] = frozenset()
    """Places about which the platform did not answer."""
    roles: frozenset[str] | None = None
    """All that one person has. None for a channel, or if the platform has none or did not say."""


class Visibility(Protocol):
    """Answers from what the adapter knows, and asks the platform only for the rest.

    `now` is the caller's clock, by which facts grow old. An event that changes a fact makes the
    adapter forget it, add one to `changes` and then send `AccessChanged`. A failure is a
    `PlatformError`, and never a no. Cancelling a call wastes no listing that it has begun.
    """

    @property
    def changes(self) -> int:
        """A count that rises whenever an earlier answer may have stopped being true."""

    async def channels(self, now: datetime) -> Mapping[str, ChannelInfo]:
        """Every channel that the bot is in, by ID."""

    async def of_channel(self, channel: str, among: Collection[Place], now: datetime) -> Sight:
        """What all who can see a channel may read, of these channels."""

    async def of_person(self, person: str, among: Collection[Place], now: datetime) -> Sight:
        """What a person may read, of these channels and private threads."""
