"""One connection to an MCP server, over stdio or HTTP."""

import asyncio
import contextlib
import inspect
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any

from mcp import Client, MCPError, types

from bot.runtimes.mcp.listing import McpTool, Unavailable
from bot.runtimes.mcp.transports import ServerSetup, open_transport
from bot.runtimes.schemas import portable
from platforms.parts import shorten

log = logging.getLogger(__name__)

START_SECONDS = 30
MAX_DESCRIPTION = 2_000
MAX_OUTPUT = 40_000
"""In characters. A result must leave room in the default `context_budget`."""
UNAUTHORIZED, FORBIDDEN = 401, 403


class Connection:
    """A client of one MCP server, used by one turn at a time.

    A task of its own holds the client open, since the SDK must enter and leave it in one task.
    """

    def __init__(self, setup: ServerSetup) -> None:
        self.setup = setup
        self.name = setup.server.name
        self.tools: list[McpTool] = []
        self.in_use = False
        self._client: asyncio.Future[Client | None] | None = None
        self._holder: asyncio.Task[None] | None = None
        self._leave = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self._status: int | None = None
        """The HTTP status of the latest request."""
        self._reusable = False
        """False while a request is under way, and after one that got no answer."""

    @property
    def is_open(self) -> bool:
        return self._holder is not None and not self._holder.done()

    def acquire(self) -> None:
        self.in_use = True
        if self._idle:
            self._idle.cancel()

    async def release(self, idle_seconds: float | None) -> None:
        """Keep the connection for so long, or close it: on None, or if a request got no answer."""
        if self._reusable and idle_seconds is not None:
            self._idle = asyncio.get_running_loop().call_later(idle_seconds, self._leave.set)
        else:
            await self.close()
        self.in_use = False

    async def get_ready(self) -> None:
        """Read the server's tools, connecting first unless an earlier connection still works.

        Raises `Unavailable`.
        """
        if self.is_open and not self._leave.is_set() and await self._list_tools():
            return
        await self.close()
        self._client = asyncio.get_running_loop().create_future()
        self._leave = asyncio.Event()
        self._status = None
        self._holder = asyncio.create_task(self._hold(self._client))
        if not await self._list_tools():
            raise self._unavailable()

    async def call(
        self, tool: str, arguments: dict[str, Any], on_progress: Callable[[], object]
    ) -> tuple[str, bool]:
        """Call a tool. Return its output and whether it failed, or raise `Unavailable`."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            if inspect.isawaitable(reporting := on_progress()):
                await reporting

        try:
            async with self._request() as client:
                result = await client.call_tool(tool, arguments, progress_callback=progress)
        except Exception as error:
            is_refused = self._status == UNAUTHORIZED
            if (
                isinstance(error, MCPError)
                and error.code != types.CONNECTION_CLOSED
                and not is_refused
            ):
                self._reusable = True
                return _bounded(error.message), True
            self._log(error)
            raise self._unavailable() from None
        output = "\n".join(map(_as_text, result.content))
        return _bounded(output or json.dumps(result.structured_content)), result.is_error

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
        wanted = self.setup.server.tools
        self.tools = [
            _listed(tool)
            for name, tool in sorted({tool.name: tool for tool in tools}.items())
            if wanted is None or name in wanted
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
                open_transport(self.setup, self._note_status) as transport,
                Client(transport, cache=None, validate_tool_results=False) as client,
            ):
                opened.set_result(client)
                await self._leave.wait()
        except Exception as error:
            self._log(error)
        finally:
            if not opened.done():
                opened.set_result(None)

    def _note_status(self, status: int) -> None:
        self._status = status

    def _unavailable(self) -> Unavailable:
        is_refused = self._status in (UNAUTHORIZED, FORBIDDEN)
        return Unavailable("unauthorized" if is_refused else "no_answer")

    def _log(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        log.warning("The MCP server %s failed (%s)", self.name, type(error).__name__)


def _listed(tool: types.Tool) -> McpTool:
    return McpTool(
        name=tool.name,
        description=shorten(tool.description or "", MAX_DESCRIPTION),
        parameters=portable(tool.input_schema),
        read_only=bool(tool.annotations and tool.annotations.read_only_hint),
    )


def _bounded(output: str) -> str:
    if len(output) <= MAX_OUTPUT:
        return output
    return (
        f"{output[:MAX_OUTPUT]}\n\n(Roost cut this result: those are the first {MAX_OUTPUT:,} of "
        f"{len(output):,} characters. To see more, call the tool for a narrower part.)"
    )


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
