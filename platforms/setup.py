"""What set-up and diagnosis ask of a chat service, without starting the bot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    fix: str = ""
    """What to change, and where."""


@dataclass(frozen=True)
class Entry:
    """A channel, person or role to pick from a list."""

    id: str
    name: str
    private: bool = False
    joined: bool = True
    """Whether the bot is in this channel."""


class Inspector(Protocol):
    async def check(self, channels: Sequence[str]) -> list[Finding]:
        """Tokens, scopes, intents, and membership and permissions in `channels`. Never raises."""

    async def channels(self) -> list[Entry]: ...

    async def people(self, query: str = "") -> list[Entry]:
        """People whose name matches, and roles as `role:ID`."""

    async def install_link(self) -> str:
        """Where a person adds the bot to a workspace or server."""

    async def close(self) -> None: ...
