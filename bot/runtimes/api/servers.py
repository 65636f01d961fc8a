"""An agent's MCP servers. Each turn borrows connections of its own, which then wait for the next.

A connection serves one audience only, since a server may remember what it was told.
"""

import asyncio
import contextlib
import importlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

from bot.runtimes.protocol import Host, McpServer, Notice, Turn
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.api.connection import Connection


class Servers:
    def __init__(self, folders: Folders, idle_seconds: float) -> None:
        self._folders = folders
        self._idle_seconds = idle_seconds
        self._connections: list[Connection] = []

    @contextlib.asynccontextmanager
    async def lend(self, turn: Turn, host: Host) -> AsyncIterator[list["Connection"]]:
        """The turn's servers that work. The others are named to the user."""
        if not turn.mcp_servers:
            yield []
            return
        await asyncio.to_thread(importlib.import_module, "bot.runtimes.api.connection")
        folder = await self._folders.prepare(turn.workspace)
        home = self._folders.home(turn.workspace, "mcp")
        borrowed = [self._borrow(server, folder, home) for server in turn.mcp_servers]
        try:
            ready = await asyncio.gather(*(each.get_ready() for each in borrowed))
            for each, works in zip(borrowed, ready, strict=True):
                if not works:
                    await host.emit(Notice(text=each.trouble, lasting=True))
            yield [each for each, works in zip(borrowed, ready, strict=True) if works]
        finally:
            await asyncio.gather(*(each.give_back(self._idle_seconds) for each in borrowed))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._connections))

    def _borrow(self, server: McpServer, folder: Path, home: Path) -> "Connection":
        from bot.runtimes.api.connection import Connection
        from bot.runtimes.api.transports import Place

        place = Place(server, folder, home)
        self._connections = [each for each in self._connections if each.lent or each.is_open]
        found = next((c for c in self._connections if c.place == place and not c.lent), None)
        if found is None:
            self._connections.append(found := Connection(place))
        found.borrow()
        return found
