"""The `api` runtime. It is cheap to import and build: the model libraries load on first use."""

import asyncio
import logging
from typing import TYPE_CHECKING

from bot.runtimes.api.lazy_provider import LazyProvider
from bot.runtimes.api.providers import importing
from bot.runtimes.mcp.servers import Servers
from bot.runtimes.protocol import (
    Abilities,
    Host,
    ModelChoice,
    Outcome,
    Prompt,
    RuntimeFailure,
    Turn,
    Usage,
    WebResult,
    Workspace,
)
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.api.exchange import Exchanges

log = logging.getLogger(__name__)


class ApiRuntime:
    abilities = Abilities(steers=True, resumes=True)

    def __init__(self, setup: Setup, idle_seconds: float = 300) -> None:
        """An MCP server that no turn has used for `idle_seconds` is closed."""
        self._setup = setup
        self._folders = Folders(setup)
        self._servers = Servers(self._folders, idle_seconds)
        self._provider = LazyProvider(setup)
        self._fallback = LazyProvider(setup.fallback.setup) if setup.fallback else None
        self._exchanges: Exchanges | None = None

    async def warm(self) -> None:
        """Load the provider's library, which takes seconds, so that no turn has to wait for it."""
        try:
            await self._loaded()
        except RuntimeFailure as failure:
            log.warning("%s", failure)

    async def run(self, turn: Turn, host: Host) -> Outcome:
        exchanges = await self._loaded()
        async with self._servers.connections_for(turn, host) as connections:
            return await exchanges.run(turn, host, connections)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        return self._exchanges is not None and self._exchanges.steer(run_id, prompt)

    async def catalogue(self) -> list[ModelChoice]:
        return await (await self._provider.get()).catalogue()

    async def search_web(self, query: str, model: str) -> tuple[str, list[WebResult], Usage]:
        """Search with the provider's own tool: a summary, its sources, and the tokens spent.

        Raises `RuntimeFailure`, also if the provider has no such tool.
        """
        provider = await self._provider.get()
        from bot.runtimes.api.web_search import search_web

        return await search_web(provider, query, model)

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        await self._servers.close()
        await self._provider.close()
        if self._fallback:
            await self._fallback.close()

    async def _loaded(self) -> "Exchanges":
        await self._provider.get()
        if self._exchanges is None:
            build = await asyncio.to_thread(_import_exchanges)
            self._exchanges = self._exchanges or build(
                self._folders, self._provider, self._fallback
            )
        return self._exchanges


def _import_exchanges() -> type["Exchanges"]:
    with importing():
        from bot.runtimes.api.exchange import Exchanges

    return Exchanges
