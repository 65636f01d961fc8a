"""What set-up and diagnosis ask of a chat service, without starting the bot."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from platforms.protocol import Platform


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    subject: str
    ok: bool
    detail: str
    fix: str = ""
    """What to change, and where. With `ok`, this is a warning."""
    secret: str = ""
    """The variable whose value the service refused, if that is the fault."""


@dataclass(frozen=True)
class Entry:
    """A channel, person or role to pick from a list."""

    id: str
    name: str
    private: bool = False
    joined: bool = True
    """Whether the bot is in this channel."""
    threads_only: bool = False
    """A forum, which takes no post at its top level."""
    ping_fix: str = ""
    """Set for a role that the bot's mentions would not notify: how to change that."""


class Inspector(Protocol):
    """Checks a service's app, and lists the channels and people that it can see."""

    async def check(self, channels: Sequence[str]) -> list[Finding]:
        """Check tokens, scopes, intents, and membership and permissions in `channels`.

        Never raises. The first finding says whether signing in worked.
        """

    async def channels(self) -> list[Entry]: ...

    async def people(self, query: str = "") -> list[Entry]:
        """People whose name matches, and roles as `role:ID`."""

    async def install_link(self) -> str | None:
        """Where a person adds the bot to a server. None where making the app does that."""

    def speaker(self) -> AbstractAsyncContextManager[Platform]:
        """The real adapter, able to post but hearing nothing, so a running bot misses nothing."""

    async def aclose(self) -> None: ...
