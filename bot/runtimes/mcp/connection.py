"""One connection to an MCP server, over stdio or HTTP."""

import asyncio
import contextlib
import inspect
import logging
from collections.abc import AsyncIterator, Callable
from pathlib import PurePath
from typing import Any

from mcp import Client, MCPError, types

from bot.runtimes.mcp import elicitation, results
from bot.runtimes.mcp.listing import McpTool, Problem, Unavailable
from bot.runtimes.mcp.transports import ServerSetup, Signs, open_transport
from bot.runtimes.schemas import portable
from platforms.parts import shorten

log = logging.getLogger(__name__)

START_SECONDS = 30
INSTALL_SECONDS = 300
INSTALLERS = {"npx", "bunx", "pnpm", "pnpx", "uv", "uvx", "pipx", "docker", "podman"}
"""Commands that may download a server before they start it."""
MAX_DESCRIPTION = 2_000
UNAUTHORIZED, FORBIDDEN = 401, 403
NOT_STREAMABLE = (400, 404, 405)
"""How a server with the older transport answers a first request, by the MCP specification."""
FORMS_ONLY = types.ElicitationCapability(form=types.FormElicitationCapability())
"""A server's own link would be one person's, and a card is shown to everyone in its place."""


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
        self._signs = Signs()
        self._ask: elicitation.Ask | None = None
        """How to put the server's questions to a person, while a call is under way."""
        self._forms: set[asyncio.Task[types.ElicitResult]] = set()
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
        if self.is_open and not self._leave.is_set() and await self._list_tools(START_SECONDS):
            return
        if await self._connect(sse=False):
            return
        if self._signs.status not in NOT_STREAMABLE or not await self._connect(sse=True):
            raise self._unavailable()

    async def call(
        self,
        tool: str,
        arguments: dict[str, Any],
        on_progress: Callable[[], object],
        ask: elicitation.Ask,
    ) -> results.Output:
        """Call a tool, or raise `Unavailable`."""

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            if inspect.isawaitable(reporting := on_progress()):
                await reporting

        self._ask = ask
        try:
            async with self._request() as client:
                result = await client.call_tool(tool, arguments, progress_callback=progress)
        except Exception as error:
            is_refused = self._signs.status == UNAUTHORIZED or self._wants_scope
            if (
                isinstance(error, MCPError)
                and error.code != types.CONNECTION_CLOSED
                and not is_refused
            ):
                self._reusable = True
                return results.Output(results.bounded(error.message), failed=True)
            self._log(error)
            raise self._unavailable() from None
        finally:
            self._ask = None
            for form in self._forms:
                form.cancel()
            await asyncio.gather(*self._forms, return_exceptions=True)
        return results.read(result)

    async def close(self) -> None:
        """Disconnect, and wait until the server's process has ended."""
        self._leave.set()
        if self._idle:
            self._idle.cancel()
        if self._holder and self._client:
            if not self._client.done() and not self._holder.cancelling():
                self._holder.cancel()
            await asyncio.wait([self._holder])

    async def _connect(self, *, sse: bool) -> bool:
        await self.close()
        self._client = asyncio.get_running_loop().create_future()
        self._leave = asyncio.Event()
        self._signs = Signs()
        self._holder = asyncio.create_task(self._hold(self._client, sse))
        may_install = PurePath(self.setup.server.command or "").name in INSTALLERS
        return await self._list_tools(INSTALL_SECONDS if may_install else START_SECONDS)

    async def _list_tools(self, seconds: float) -> bool:
        tools: list[types.Tool] = []
        try:
            async with asyncio.timeout(seconds), self._request() as client:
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

    async def _hold(self, opened: asyncio.Future[Client | None], sse: bool) -> None:
        """Connect, hand over the client (None on failure), and stay connected until told."""
        try:
            async with (
                open_transport(self.setup, self._signs, sse) as transport,
                Client(
                    transport,
                    mode="legacy" if sse else "auto",
                    cache=None,
                    validate_tool_results=False,
                    elicitation_callback=self._elicit,
                    elicitation_capabilities=FORMS_ONLY,
                ) as client,
            ):
                opened.set_result(client)
                await self._leave.wait()
        except Exception as error:
            self._log(error)
        finally:
            if not opened.done():
                opened.set_result(None)

    async def _elicit(
        self, context: object, params: types.ElicitRequestParams
    ) -> types.ElicitResult:
        """Put a server's form to the person whose call is under way. It ends with that call."""
        if not self._ask or not isinstance(params, types.ElicitRequestFormParams):
            return types.ElicitResult(action="cancel")
        form = asyncio.create_task(elicitation.fill_in(self.name, params, self._ask))
        self._forms.add(form)
        form.add_done_callback(self._forms.discard)
        await asyncio.wait([form])
        return types.ElicitResult(action="cancel") if form.cancelled() else form.result()

    @property
    def _wants_scope(self) -> bool:
        return self._signs.status == FORBIDDEN and "insufficient_scope" in self._signs.challenge

    def _unavailable(self) -> Unavailable:
        signs = self._signs
        if signs.has_exited:
            return Unavailable("exited", last_words=signs.stderr.decode(errors="replace").strip())
        if signs.status not in (UNAUTHORIZED, FORBIDDEN):
            return Unavailable("no_answer")
        problem: Problem = "too_narrow" if self._wants_scope else "unauthorized"
        return Unavailable(problem, challenge=signs.challenge)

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
