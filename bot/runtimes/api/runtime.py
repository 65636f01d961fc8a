"""The `api` runtime. It is cheap to import and build: the model libraries load on first use."""

import asyncio
import threading
from typing import TYPE_CHECKING

from bot.runtimes.api.providers import load_provider
from bot.runtimes.mcp.servers import Servers
from bot.runtimes.protocol import Abilities, Host, ModelChoice, Outcome, Prompt, Turn, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.api.exchange import Exchanges

_importing = threading.Lock()
"""Lets one thread import at a time. Two that enter a library's import cycle at once can fail."""


class ApiRuntime:
    abilities = Abilities(steers=True)

    def __init__(self, setup: Setup, idle_seconds: float = 300) -> None:
        """An MCP server that no turn has used for `idle_seconds` is closed."""
        self._setup = setup
        self._folders = Folders(setup)
        self._servers = Servers(self._folders, idle_seconds)
        self._loading: asyncio.Task[Exchanges] | None = None

    async def warm(self) -> None:
        """Load the provider's library, which takes seconds, so that no turn has to wait for it."""
        await self._loaded()

    async def run(self, turn: Turn, host: Host) -> Outcome:
        exchanges = await self._loaded()
        async with self._servers.connections_for(turn, host) as connections:
            return await exchanges.run(turn, host, connections)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        return (await self._loaded()).steer(run_id, prompt)

    async def catalogue(self) -> list[ModelChoice]:
        return await (await self._loaded()).provider.catalogue()

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        await self._servers.close()
        if loading := self._loading:
            self._loading = None
            await (await loading).provider.close()

    async def _loaded(self) -> "Exchanges":
        """Load the libraries on a thread, once, however many callers are waiting."""
        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(_load, self._setup))
        return await asyncio.shield(self._loading)


def _load(setup: Setup) -> "Exchanges":
    with _importing:
        from bot.runtimes.api.exchange import Exchanges

        return Exchanges(load_provider(setup))
