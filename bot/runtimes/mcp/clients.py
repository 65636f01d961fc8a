"""All that one process holds open for MCP. It outlasts a reload of the config."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from bot.runtimes.mcp.servers import Servers

if TYPE_CHECKING:
    from bot.runtimes.mcp.oauth import SignedIn

ServerKey = tuple[str, str]
"""An agent's ID and a server's name."""
AccountKey = tuple[str, str, str | None]
"""The same, and the person whose own account it is. None is the shared account."""


@dataclass
class PendingSignIn:
    """A sign-in that waits for a person to come back from the server's own page."""

    person: str
    expires_at: datetime
    link: asyncio.Future[str] = field(default_factory=asyncio.Future)
    expected_state: str | None = None
    """OAuth's `state`, to come back with. None before there is a link, and once it is used."""
    held: tuple[str, dict[str, str]] | None = None
    """The code that a browser was shown, and the query that is held until it is typed in chat."""
    query: asyncio.Future[dict[str, str]] = field(default_factory=asyncio.Future)
    outcome: asyncio.Task[str] = field(init=False)
    """The words for the person, whether or not it has worked."""


@dataclass
class McpClients:
    pools: dict[str, Servers] = field(default_factory=dict)
    """By the agent's key."""
    signed_in: dict[AccountKey, "SignedIn"] = field(default_factory=dict)
    """Shared by an account's connections, or two could spend one refresh token."""
    pending: dict[AccountKey, PendingSignIn] = field(default_factory=dict)
    first_checks: dict[tuple[ServerKey, str], float] = field(default_factory=dict)
    """When runs began to wait for a server's first listing, by the server and its settings."""

    async def close(self) -> None:
        sign_ins = [each.outcome for each in self.pending.values()]
        for task in sign_ins:
            task.cancel()
        await asyncio.gather(*sign_ins, return_exceptions=True)
        await asyncio.gather(*(pool.close() for pool in self.pools.values()))
