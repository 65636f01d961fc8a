"""One of an agent's MCP servers: what is stored about it, and how to connect to it."""

import asyncio
import contextlib
import importlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING

from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.runtimes.mcp.listing import McpTool
from bot.runtimes.protocol import McpServer, Workspace
from store.engine.database import Transaction
from store.features import mcp

if TYPE_CHECKING:
    from httpx2 import Auth

    from bot.runtimes.mcp.connection import Connection

READ_ONLY = "read-only"


@dataclass(frozen=True)
class Server:
    agent: Agent
    config: McpServer

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def key(self) -> tuple[str, str]:
        return self.agent.id, self.name

    @property
    def address(self) -> str:
        """A digest of its URL or command. A sign-in or an allowance holds only while this does."""
        return digest(self.config.url, self.config.command, *self.config.args)

    @property
    def settings(self) -> str:
        """A digest of all that can change what a check finds."""
        return digest(self.config.model_dump_json(exclude={"allow"}))

    def listing(self, tx: Transaction) -> mcp.McpListing | None:
        """Its last check, unless its settings have changed since."""
        found = mcp.listing(tx, *self.key)
        return found if found and found.settings == self.settings else None

    def tools(self, tx: Transaction) -> list[McpTool]:
        listing = self.listing(tx)
        return [McpTool.model_validate(tool) for tool in listing.tools] if listing else []

    def sign_in(self, tx: Transaction) -> mcp.McpSignIn | None:
        return mcp.sign_in(tx, *self.key, self.address)

    def allowances(self, tx: Transaction) -> dict[str, mcp.McpAllowance]:
        """What owners have always allowed, by tool."""
        return {each.tool: each for each in mcp.allowances(tx, *self.key, self.address)}

    def config_allows(self, tool: McpTool) -> bool:
        allow = self.config.allow
        return (tool.name in allow and tool.name != READ_ONLY) or (
            READ_ONLY in allow and tool.read_only
        )

    def tool_key(self, tool: str) -> str:
        """A short name for one tool at this address, which fits in a button."""
        return digest(self.name, self.address, tool)[:16]

    @contextlib.asynccontextmanager
    async def connect(
        self, roost: Roost, workspace: Workspace, *, keep: bool = True
    ) -> AsyncIterator["Connection"]:
        """Yield a working connection, signed in if an owner has done so, or raise `Unavailable`."""
        pool = roost.runtimes.mcp_pool(self.agent.key)
        async with pool.connect(
            self.config, workspace, await self._auth(roost), keep
        ) as connection:
            yield connection

    async def _auth(self, roost: Roost) -> "Auth | None":
        if not (stored := await roost.db.read(self.sign_in)):
            return None
        await load_oauth()
        from bot.runtimes.mcp import oauth

        async def store(old: str, new: str) -> None:
            self.hide_secrets(roost, stored.client, new)
            # The old refresh token is spent, so a Stop must not lose the new one.
            await asyncio.shield(roost.db.write(mcp.renew_tokens, *self.key, old, new))

        # The stored tokens differ after a new sign-in, or a refresh by another process.
        signed_in = roost.runtimes.mcp.signed_in
        known = signed_in[self.key][0] if self.key in signed_in else oauth.Credentials()
        if stored.tokens not in (known.tokens, known.previous):
            self.hide_secrets(roost, stored.client, stored.tokens)
            credentials = oauth.Credentials(stored.client, stored.tokens, store)
            signed_in[self.key] = credentials, oauth.authenticator(self.config, credentials)
        return signed_in[self.key][1]

    def hide_secrets(self, roost: Roost, client: str, tokens: str) -> None:
        """Have this sign-in's secrets redacted, in place of those that it had before."""
        fields = json.loads(client) | json.loads(tokens)
        names = ("client_secret", "access_token", "refresh_token")
        roost.redact.keep_hidden(self.key, [fields[name] for name in names if fields.get(name)])


def servers_of(agent: Agent) -> list[Server]:
    return [Server(agent, config) for config in agent.config.mcp_servers]


def find(agent: Agent, name: str) -> Server | None:
    return next((each for each in servers_of(agent) if each.name.lower() == name.lower()), None)


def digest(*parts: str | None) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


async def load_oauth() -> None:
    """Import the MCP SDK off the event loop: it takes about a second."""
    await asyncio.to_thread(importlib.import_module, "bot.runtimes.mcp.oauth")
