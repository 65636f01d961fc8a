"""An agent's pool of MCP connections. Each has one user at a time, then stays open for the next.

A connection serves one audience and one account only, since a server may remember what it was told.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from bot.base import imports
from bot.runtimes.mcp.listing import Unavailable, describe_problem
from bot.runtimes.protocol import Host, McpServer, Notice, Turn, Workspace
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from httpx2 import Auth

    from bot.runtimes.mcp.connection import Connection

IDLE_SECONDS = 300
SKIP_SECONDS = 300
"""How long turns go on without a server that has failed, before one waits for it again."""


class Servers:
    def __init__(self, folders: Folders, idle_seconds: float = IDLE_SECONDS) -> None:
        self._folders = folders
        self._idle_seconds = idle_seconds
        self._connections: list[Connection] = []
        self._failed_at: dict[str, float] = {}

    @contextlib.asynccontextmanager
    async def connect(
        self, server: McpServer, workspace: Workspace, auth: "Auth | None" = None, keep: bool = True
    ) -> AsyncIterator["Connection"]:
        """Yield a connection whose tools have just been listed, or raise `Unavailable`.

        Unless it is to `keep`, it is closed afterwards.
        """
        await imports.load("bot.runtimes.mcp.connection")
        from bot.runtimes.mcp.connection import Connection
        from bot.runtimes.mcp.transports import ServerSetup

        folder = await self._folders.prepare(workspace)
        everyone = Workspace(agent=workspace.agent, audience="(downloads)")
        home, downloads = (self._folders.home(each, "mcp") for each in (workspace, everyone))
        setup = ServerSetup(server, folder, home, downloads, auth)
        self._connections = [each for each in self._connections if each.in_use or each.is_open]
        free = (each for each in self._connections if each.setup == setup and not each.in_use)
        if (connection := next(free, None)) is None:
            connection = Connection(setup)
            self._connections.append(connection)
        connection.acquire()
        try:
            await connection.get_ready()
            yield connection
        finally:
            await connection.release(self._idle_seconds if keep else None)

    @contextlib.asynccontextmanager
    async def connections_for(self, turn: Turn, host: Host) -> AsyncIterator[list["Connection"]]:
        """Connect to a turn's servers, and yield those that work. One notice names each other."""
        async with contextlib.AsyncExitStack() as stack:
            connections = []
            # Nobody signs in on a machine, so a personal server has no account there.
            for server in (each for each in turn.mcp_servers if not each.is_personal):
                failed_at = self._failed_at.get(server.name)
                if failed_at and time.monotonic() - failed_at < SKIP_SECONDS:
                    continue
                try:
                    connecting = self.connect(server, turn.workspace)
                    connections.append(await stack.enter_async_context(connecting))
                    self._failed_at.pop(server.name, None)
                except Unavailable as error:
                    self._failed_at[server.name] = time.monotonic()
                    if not failed_at:
                        text = describe_problem(server, error.problem)
                        await host.emit(Notice(text=text, lasting=True))
            yield connections

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._connections))
