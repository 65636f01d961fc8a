"""Puts off loading a model provider until it is needed, and keeps that off the event loop."""

import asyncio
from typing import TYPE_CHECKING

from bot.runtimes.api.providers import load_provider
from bot.runtimes.setup import Setup

if TYPE_CHECKING:
    from bot.runtimes.api.providers.base import Provider


class LazyProvider:
    """Loads a provider on a thread, once, however many callers are waiting for it."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._loading: asyncio.Task[Provider] | None = None

    async def get(self) -> "Provider":
        """The provider. If loading it has failed, each call tries again."""
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = asyncio.create_task(asyncio.to_thread(load_provider, self._setup))
        return await asyncio.shield(self._loading)

    async def close(self) -> None:
        if loading := self._loading:
            self._loading = None
            await asyncio.wait([loading])
            if not loading.exception():
                await loading.result().close()
