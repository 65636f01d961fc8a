"""One of an agent's MCP servers: what is stored about it, and how to connect to it."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import TYPE_CHECKING

from bot.base import imports
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.runtimes.mcp.clients import AccountKey
from bot.runtimes.mcp.listing import McpTool, Unavailable
from bot.runtimes.protocol import McpServer, Workspace
from store.engine.transaction import Transaction
from store.features import mcp

if TYPE_CHECKING:
    from bot.runtimes.mcp.connection import Connection
    from bot.runtimes.mcp.oauth import SignedIn

READ_ONLY = "read-only"


@dataclass(frozen=True)
class Server:
    agent: Agent
    config: McpServer
    person: str | None = None
    """Whose account to use, on a server with personal accounts. With None it has no account."""

    def for_person(self, person: str) -> "Server":
        """The server as this person reaches it: with their own account, or the shared one."""
        return replace(self, person=person) if self.config.is_personal else self

    @property
    def account_key(self) -> AccountKey:
        return *self.key, self.person

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def key(self) -> tuple[str, str]:
        return self.agent.id, self.name

    @property
    def address(self) -> str:
        """A digest of where it is and how to sign in. Sign-ins and allowances go with it."""
        config = self.config
        kind = filter(None, [config.client_id, "personal" if config.is_personal else None])
        return digest(config.url, config.command, *config.args, *kind)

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
        if self.config.is_personal and not self.person:
            return None
        return mcp.sign_in(tx, *self.key, self.address, self.person)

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
        """Yield a working connection, signed in if there is a sign-in, or raise `Unavailable`."""
        auth = await self._auth(roost)
        if self.person and not auth:
            raise Unavailable("unauthorized")
        pool = roost.runtimes.mcp_pool(self.agent.key)
        async with pool.connect(self.config, workspace, auth, keep) as connection:
            yield connection

    def record_refusal(self, tx: Transaction, roost: Roost, tool: str, error: Unavailable) -> bool:
        """Keep what a refused call wanted, for the next sign-in. Returns whether that is news."""
        stored, used = self.sign_in(tx), roost.runtimes.mcp.signed_in.get(self.account_key)
        # Another process may have refreshed the tokens, which is why ours were refused.
        if not stored or not used or not _is_current(used, stored):
            return False
        is_news = stored.challenge != error.challenge
        stored.refused_tool, stored.challenge = tool, error.challenge
        return is_news

    async def _auth(self, roost: Roost) -> "SignedIn | None":
        signed_in = roost.runtimes.mcp.signed_in
        if not (stored := await roost.db.read(self.sign_in)):
            signed_in.pop(self.account_key, None)
            return None
        await load_oauth()
        from bot.runtimes.mcp import oauth

        async def store(old: str, new: str) -> None:
            self.hide_secrets(roost, stored.client, new)
            # The old refresh token is spent, so a Stop must not lose the new one.
            await asyncio.shield(
                roost.db.write(lambda tx: mcp.renew_tokens(self.sign_in(tx), old, new))
            )

        known = signed_in.get(self.account_key)
        if not known or not _is_current(known, stored) or known.credentials.server != self.config:
            self.hide_secrets(roost, stored.client, stored.tokens)
            credentials = oauth.Credentials(self.config, stored.client, stored.tokens, store)
            known = signed_in[self.account_key] = oauth.SignedIn(credentials)
        return known

    def hide_secrets(self, roost: Roost, client: str, tokens: str) -> None:
        """Have this sign-in's secrets redacted, in place of those that it had before."""
        fields = json.loads(client) | json.loads(tokens)
        names = ("client_secret", "access_token", "refresh_token")
        secrets = [fields[name] for name in names if fields.get(name)]
        roost.redact.keep_hidden(self.account_key, secrets)


def _is_current(known: "SignedIn", stored: mcp.McpSignIn) -> bool:
    """False after a new sign-in, or a refresh by another process."""
    return stored.tokens in (known.credentials.tokens, known.credentials.previous)


def servers_of(agent: Agent) -> list[Server]:
    return [Server(agent, config) for config in agent.config.mcp_servers]


def find(agent: Agent, name: str) -> Server | None:
    return next((each for each in servers_of(agent) if each.name.lower() == name.lower()), None)


def digest(*parts: str | None) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


async def load_oauth() -> None:
    """Import the MCP SDK off the event loop: it takes about a second."""
    await imports.load("bot.runtimes.mcp.oauth")
