"""All that one process holds open for MCP. It outlasts a reload of the config."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from bot.runtimes.mcp.servers import Servers

if TYPE_CHECKING:
    from httpx2 import Auth

    from bot.runtimes.mcp.oauth import Credentials

ServerKey = tuple[str, str]
"""An agent's ID and a server's name."""


@dataclass
class PendingSignIn:
    """A sign-in that waits for an owner to come back from the server's own page."""

    owner: str
    expires_at: datetime
    link: asyncio.Future[str] = field(default_factory=asyncio.Future)
    expected_state: str | None = None
    """OAuth's `state`, to come back with. None before there is a link, and once it is used."""
    query: asyncio.Future[dict[str, str]] = field(default_factory=asyncio.Future)
    outcome: asyncio.Task[str] = field(init=False)
    """The words for the owner, whether or not it has worked."""


@dataclass
class McpClients:
    pools: dict[str, Servers] = field(default_factory=dict)
    """By the agent's key."""
    signed_in: dict[ServerKey, tuple["Credentials", "Auth"]] = field(default_factory=dict)
    """Shared by a server's connections, or two could spend one refresh token."""
    pending: dict[ServerKey, PendingSignIn] = field(default_factory=dict)
    first_checks: dict[tuple[ServerKey, str], float] = field(default_factory=dict)
    """When runs began to wait for a server's first listing, by the server and its settings."""

    async def close(self) -> None:
        sign_ins = [each.outcome for each in self.pending.values()]
        for task in sign_ins:
            task.cancel()
        await asyncio.gather(*sign_ins, return_exceptions=True)
        await asyncio.gather(*(pool.close() for pool in self.pools.values()))
