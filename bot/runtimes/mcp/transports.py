"""The two ways to reach an MCP server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import NamedTuple

import anyio
import httpx2
from mcp import types
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from bot.runtimes.environment import child_environment
from bot.runtimes.processes import Process
from bot.runtimes.protocol import McpServer

TIMEOUT = httpx2.Timeout(None, connect=10)


class ServerSetup(NamedTuple):
    """An MCP server, with the working folder and the home that one audience gives it."""

    server: McpServer
    folder: Path
    home: Path
    auth: httpx2.Auth | None = None


@contextlib.asynccontextmanager
async def open_transport(
    setup: ServerSetup, on_status: Callable[[int], None]
) -> AsyncIterator[Transport]:
    """Open the HTTP client or start the process, and close or stop it afterwards.

    `on_status` is told the HTTP status of each request, which the SDK's errors do not keep.
    """
    server = setup.server
    if not server.command:

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" and response.url == httpx2.URL(server.url or ""):
                on_status(response.status_code)

        async with httpx2.AsyncClient(
            headers=server.headers,
            timeout=TIMEOUT,
            auth=setup.auth,
            event_hooks={"response": [note_status]},
        ) as http:
            yield streamable_http_client(server.url or "", http_client=http)
        return
    # The SDK's own stdio transport would leave behind what the server has started.
    environment = child_environment(setup.home, server.env)
    process = await Process.start([server.command, *server.args], environment, setup.folder)
    try:
        async with _pipes(process) as transport:
            yield transport
    finally:
        await process.stop()


@contextlib.asynccontextmanager
async def _pipes(process: Process) -> AsyncIterator[Transport]:
    """Carry MCP messages over a process's stdin and stdout, one to a line."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with to_client:
            async for line in process.stdout:
                # Servers print banners among their messages.
                with contextlib.suppress(ValidationError):
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    await to_client.send(SessionMessage(message))

    async def write() -> None:
        with to_client:
            async for each in from_client:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                await process.write_line(line)

    with to_client, incoming, outgoing, from_client:
        pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
        try:
            yield contextlib.nullcontext((incoming, outgoing))
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
