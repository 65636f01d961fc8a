"""The runtime's front. It is cheap to import and to build: the model libraries load later."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from bot.runtimes.protocol import Abilities, Host, ModelChoice, Outcome, Prompt, Turn, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.api.exchange import Exchange
    from bot.runtimes.api.provider import Provider


class ApiRuntime:
    abilities = Abilities(steers=True)

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._folders = Folders(setup)
        self._loading: asyncio.Task[Provider] | None = None
        self._exchanges: dict[str, Exchange] = {}

    async def warm(self) -> None:
        """Load the provider's library, which takes seconds, so that no turn has to wait for it."""
        await self._provider()

    async def run(self, turn: Turn, host: Host) -> Outcome:
        provider = await self._provider()
        from bot.runtimes.api.exchange import Exchange

        exchange = self._exchanges[turn.run_id] = Exchange(provider, turn, host)
        try:
            return await exchange.run()
        finally:
            del self._exchanges[turn.run_id]

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        exchange = self._exchanges.get(run_id)
        return exchange is not None and exchange.steer(prompt)

    async def catalogue(self) -> list[ModelChoice]:
        return await (await self._provider()).catalogue()

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        if loading:
            await (await loading).close()

    async def _provider(self) -> "Provider":
        if self._loading is None:
            self._loading = asyncio.create_task(asyncio.to_thread(_load, self._setup))
        return await asyncio.shield(self._loading)


def _load(setup: Setup) -> "Provider":
    importlib.import_module("bot.runtimes.api.exchange")
    from bot.runtimes.api.provider import Provider

    return Provider(setup)
