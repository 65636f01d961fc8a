"""An agent's pool of MCP connections. A turn has its own, which then stay open for the next.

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
    from bot.runtimes.mcp.connection import Connection


class Servers:
    def __init__(self, folders: Folders, idle_seconds: float) -> None:
        self._folders = folders
        self._idle_seconds = idle_seconds
        self._connections: list[Connection] = []

    @contextlib.asynccontextmanager
    async def connections_for(self, turn: Turn, host: Host) -> AsyncIterator[list["Connection"]]:
        """Connect to a turn's servers, and yield those that work. Notices name the others."""
        if not turn.mcp_servers:
            yield []
            return
        await asyncio.to_thread(importlib.import_module, "bot.runtimes.mcp.connection")
        folder = await self._folders.prepare(turn.workspace)
        home = self._folders.home(turn.workspace, "mcp")
        acquired = [self._acquire(server, folder, home) for server in turn.mcp_servers]
        try:
            ready = await asyncio.gather(*(each.get_ready() for each in acquired))
            for each, works in zip(acquired, ready, strict=True):
                if not works:
                    await host.emit(Notice(text=each.failure_notice, lasting=True))
            yield [each for each, works in zip(acquired, ready, strict=True) if works]
        finally:
            await asyncio.gather(*(each.release(self._idle_seconds) for each in acquired))

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._connections))

    def _acquire(self, server: McpServer, folder: Path, home: Path) -> "Connection":
        """Take a free connection with this very setup, or make one."""
        from bot.runtimes.mcp.connection import Connection
        from bot.runtimes.mcp.transports import ServerSetup

        setup = ServerSetup(server, folder, home)
        self._connections = [each for each in self._connections if each.in_use or each.is_open]
        found = next((c for c in self._connections if c.setup == setup and not c.in_use), None)
        if found is None:
            found = Connection(setup)
            self._connections.append(found)
        found.acquire()
        return found
