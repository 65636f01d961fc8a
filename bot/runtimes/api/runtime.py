"""The runtime's front. It is cheap to import and to build: the model libraries load later."""

import asyncio
from typing import TYPE_CHECKING

from bot.runtimes.api import lazy
from bot.runtimes.api.servers import Servers
from bot.runtimes.protocol import Abilities, Host, ModelChoice, Outcome, Prompt, Turn, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.api.exchange import Exchanges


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
        async with self._servers.lend(turn, host) as connections:
            return await exchanges.run(turn, host, connections)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        return (await self._loaded()).steer(run_id, prompt)

    async def catalogue(self) -> list[ModelChoice]:
        return await (await self._loaded()).provider.catalogue()

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        await self._servers.close()
        loading, self._loading = self._loading, None
        if loading:
            await (await loading).provider.close()

    async def _loaded(self) -> "Exchanges":
        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(_load, self._setup))
        return await asyncio.shield(self._loading)


@lazy.imports()
def _load(setup: Setup) -> "Exchanges":
    from bot.runtimes.api.exchange import Exchanges

    if setup.provider == "anthropic":
        from bot.runtimes.api.anthropic import Anthropic

        return Exchanges(Anthropic(setup))
    from bot.runtimes.api.openai import Compatible, OpenAI

    return Exchanges((Compatible if setup.provider == "openai-compatible" else OpenAI)(setup))
