"""What a run, a command or a tool may read, as a set of sources that queries filter by.

A source is an audience, which is one channel, private thread or DM, or one of the names below.
`bot/kernel/access/reach.py` decides which sources a reach has.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from sqlalchemy import BindParameter, ColumnElement
from sqlmodel import and_, col, or_

from store.tables import Conversation

NOTE = "note"
"""What belongs to main: the note and its to-dos, skills saved in chat, and the soul's lessons."""
POOLED = "home"
"""The facts and files that all homes shared before each was its own audience."""
INSIDE = "inside"
"""What any full member of a configured workspace or server may use: folders and `web_hosts`."""
OUTSIDE = "outside"
"""In what a session has read, it marks text from a page, a file, an alert or another service."""
NEVER = datetime.max.replace(tzinfo=UTC)

_CHANNEL = "channel:"
_FOLDER = "folder:"
_FACT = "fact:"
_RELAYED = "relayed:"
_NAME = "name:"


def channel_audience(platform: str, channel: str) -> str:
    return f"{_CHANNEL}{platform}:{channel}"


def channel_of(source: str) -> tuple[str, str] | None:
    """The platform and ID of the channel that a source is, if it is one."""
    platform, _, channel = source.removeprefix(_CHANNEL).partition(":")
    return (platform, channel) if source.startswith(_CHANNEL) else None


def folder_source(folder: Path) -> str:
    return f"{_FOLDER}{folder}"


def personal_fact(id: int) -> str:
    """In what a session has read, it marks a fact about a person. Only its deletion loses it."""
    return f"{_FACT}{id}"


def relayed(source: str) -> str:
    """Stands for what a delegate has read of a source, which need not be one of the asker's own.

    A reach has it while its readers can see that source. It opens nothing to a query.
    """
    return f"{_RELAYED}{source}"


def name_only(source: str) -> str:
    """In what a session has read, it marks a channel's name, which is lost with the channel."""
    return f"{_NAME}{source}"


def is_name_only(source: str) -> bool:
    return source.startswith(_NAME)


@dataclass(frozen=True)
class Reach:
    agent_id: str
    sources: frozenset[str]
    withheld: frozenset[str] = frozenset()
    """What it may well have, but the platform has not said. None of it is read for now."""
    holds_until: datetime = NEVER

    @property
    def has_note(self) -> bool:
        return NOTE in self.sources

    @property
    def is_inside(self) -> bool:
        return INSIDE in self.sources

    @cached_property
    def channels(self) -> tuple[tuple[str, str], ...]:
        """The platform and ID of each channel."""
        return tuple(sorted(filter(None, map(channel_of, self.sources))))

    @property
    def given_to_all(self) -> set[str]:
        """The note and the folders, which any prompt or search within this reach may draw on."""
        if self.is_inside:
            return {NOTE, INSIDE} & self.sources
        return {each for each in self.sources if each == NOTE or each.startswith(_FOLDER)}

    def has_folder(self, folder: Path) -> bool:
        """Whether it has one of the agent's `knowledge` or `skills` folders."""
        return self.is_inside or folder_source(folder) in self.sources

    def lost(self, has_read: Iterable[str]) -> set[str]:
        """Those of these sources that it is known not to have."""
        held = self.sources | self.withheld | {OUTSIDE}
        gone = {each for each in has_read if each.removeprefix(_NAME) not in held}
        kept = (_FACT, _FOLDER) if self.is_inside else _FACT
        return {each for each in gone if not each.startswith(kept)}

    def lacks(self, has_read: Iterable[str]) -> set[str]:
        """Those of these sources that it does not have now, whether lost or withheld."""
        return replace(self, withheld=frozenset()).lost(has_read)

    def including(self, *sources: str) -> "Reach":
        return replace(
            self, sources=self.sources.union(sources), withheld=self.withheld.difference(sources)
        )

    def __and__(self, other: "Reach") -> "Reach":
        """What both may read."""
        both = self.sources & other.sources
        perhaps = (self.sources | self.withheld) & (other.sources | other.withheld)
        return Reach(self.agent_id, both, perhaps - both, min(self.holds_until, other.holds_until))

    def covers(self, conversation: Conversation) -> bool:
        """A channel is covered whichever agent stores it. A DM or a private thread is not."""
        is_shared = conversation.agent_id == self.agent_id or conversation.setting == "channel"
        return is_shared and conversation.audience in self.sources

    def covering(self) -> ColumnElement[bool]:
        """`covers`, as a condition on `Conversation`."""
        return covering(self.agent_id, self.sources)


def covering(
    agent_id: str | BindParameter[str], sources: Collection[str] | BindParameter[str]
) -> ColumnElement[bool]:
    """`Reach.covering`, for a prepared query too."""
    return and_(
        col(Conversation.audience).in_(sources),
        or_(Conversation.agent_id == agent_id, Conversation.setting == "channel"),
    )
