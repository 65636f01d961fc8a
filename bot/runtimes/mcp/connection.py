"""One connection to an MCP server, over stdio or HTTP."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator
from typing import Any

from mcp import Client, MCPError, types

from bot.runtimes.mcp.transports import ServerSetup, open_transport
from bot.runtimes.protocol import Host, Notice, Progress, ToolSpec

log = logging.getLogger(__name__)

START_SECONDS = 30


class Connection:
    """A client of one MCP server, used by one turn at a time.

    A task of its own holds the client open, since the SDK must enter and leave it in one task.
    """

    def __init__(self, setup: ServerSetup) -> None:
        self.setup = setup
        self.name = setup.server.name
        self.tools: list[ToolSpec] = []
        self.in_use = False
        self._client: asyncio.Future[Client | None] | None = None
        self._holder: asyncio.Task[None] | None = None
        self._leave = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self._reusable = False
        """False while a request is under way, and after one that got no answer."""

    @property
    def is_open(self) -> bool:
        return self._holder is not None and not self._holder.done()

    @property
    def failure_notice(self) -> str:
        check = "command" if self.setup.server.command else "URL and headers"
        return (
            f"The MCP server {self.name} does not answer, so its tools are missing. "
            f"Check its {check} in the config."
        )

    def acquire(self) -> None:
        self.in_use = True
        if self._idle:
            self._idle.cancel()

    async def release(self, idle_seconds: float) -> None:
        """Keep the connection for the next turn, or close it if a request got no answer."""
        if self._reusable:
            self._idle = asyncio.get_running_loop().call_later(idle_seconds, self._leave.set)
        else:
            await self.close()
        self.in_use = False

    async def get_ready(self) -> bool:
        """Read the server's tools, connecting first unless an earlier connection still works."""
        if self.is_open and not self._leave.is_set() and await self._list_tools():
            return True
        await self.close()
        self._client = asyncio.get_running_loop().create_future()
        self._leave = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(self._client))
        return await self._list_tools()

    async def call(self, tool: str, arguments: dict[str, Any], host: Host) -> tuple[str, bool]:
        """Call a tool. Return its output, and whether it failed."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            await host.emit(Progress())

        try:
            async with self._request() as client:
                result = await client.call_tool(tool, arguments, progress_callback=progress)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                self._reusable = True
                return error.message, True
            self._log(error)
            await host.emit(Notice(text=self.failure_notice, lasting=True))
            return "The tool's server gave no answer. The call may have taken effect.", True
        output = "\n".join(map(_as_text, result.content))
        return output or json.dumps(result.structured_content), result.is_error

    async def close(self) -> None:
        """Disconnect, and wait until the server's process has ended."""
        self._leave.set()
        if self._idle:
            self._idle.cancel()
        if self._holder and self._client:
            if not self._client.done() and not self._holder.cancelling():
                self._holder.cancel()
            await asyncio.wait([self._holder])

    async def _list_tools(self) -> bool:
        tools: list[types.Tool] = []
        try:
            async with asyncio.timeout(START_SECONDS), self._request() as client:
                page = await client.list_tools()
                tools += page.tools
                while page.next_cursor:
                    page = await client.list_tools(cursor=page.next_cursor)
                    tools += page.tools
        except Exception as error:
            self._log(error)
            return False
        # Sorted, so that the prompt's prefix stays the same.
        self.tools = [
            ToolSpec(name=t.name, description=t.description or "", parameters=t.input_schema)
            for t in sorted(tools, key=lambda t: t.name)
        ]
        return True

    @contextlib.asynccontextmanager
    async def _request(self) -> AsyncIterator[Client]:
        self._reusable = False
        if not self._client or not (client := await asyncio.shield(self._client)):
            raise ConnectionError
        yield client
        self._reusable = True

    async def _hold(self, opened: asyncio.Future[Client | None]) -> None:
        """Connect, hand over the client (None on failure), and stay connected until told."""
        try:
            async with (
                open_transport(self.setup) as transport,
                Client(transport, cache=None, validate_tool_results=False) as client,
            ):
                opened.set_result(client)
                await self._leave.wait()
        except Exception as error:
            self._log(error)
        finally:
            if not opened.done():
                opened.set_result(None)

    def _log(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        log.warning("The MCP server %s failed (%s)", self.name, type(error).__name__)


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink(name=name, uri=uri):
            return f"{name}: {uri}"
    return f"(The tool also gave {block.type} content, which cannot be shown.)"
