"""The ways to reach an MCP server: stdio, streamable HTTP, and the older HTTP with SSE."""

import asyncio
import contextlib
import subprocess
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import anyio
import httpx2
from mcp import types
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from bot.runtimes.environment import child_environment
from bot.runtimes.processes import Process
from bot.runtimes.protocol import McpServer

TIMEOUT = httpx2.Timeout(None, connect=10)
LAST_WORDS = 1_500
"""How many bytes of a server's stderr are kept."""


class ServerSetup(NamedTuple):
    """An MCP server, with the working folder and the home that one audience gives it."""

    server: McpServer
    folder: Path
    home: Path
    downloads: Path
    """Where every audience's `npx` and `uvx` keep the packages that they fetch."""
    auth: httpx2.Auth | None = None


@dataclass
class Signs:
    """What a transport has seen of its server, which the SDK's errors do not keep."""

    status: int | None = None
    challenge: str = ""
    """With `status`, from the latest HTTP response."""
    stderr: bytes = b""
    has_exited: bool = False


@contextlib.asynccontextmanager
async def open_transport(setup: ServerSetup, signs: Signs, sse: bool) -> AsyncIterator[Transport]:
    """Open the HTTP client or start the process, and close or stop it afterwards."""
    server = setup.server
    if server.url:

        async def note(response: httpx2.Response) -> None:
            if sse or response.request.method == "POST":
                signs.status = response.status_code
                signs.challenge = response.headers.get("WWW-Authenticate", "")

        def client(*_: object, **__: object) -> httpx2.AsyncClient:
            hooks = {"response": [note]}
            return httpx2.AsyncClient(
                headers=server.headers, timeout=TIMEOUT, auth=setup.auth, event_hooks=hooks
            )

        if sse:
            yield sse_client(server.url, httpx_client_factory=client)
            return
        async with client() as http:
            yield streamable_http_client(server.url, http_client=http)
        return
    # The SDK's own stdio transport would leave behind what the server has started.
    environment = child_environment(setup.home, _share_downloads(setup) | server.env)
    command = [str(server.command), *server.args]
    process = await Process.start(command, environment, setup.folder, stderr=subprocess.PIPE)
    try:
        async with _pipes(process, signs) as transport:
            yield transport
    finally:
        await process.stop()


def _share_downloads(setup: ServerSetup) -> dict[str, str]:
    """Point npm and uv at one cache, and return the variables for that.

    What `npx` unpacks stays in each audience's home, as some servers keep data beside their code.
    """
    shared, own = setup.downloads / "npm", setup.home / ".npm" / "_cacache"
    shared.mkdir(exist_ok=True)
    own.parent.mkdir(exist_ok=True)
    if own.is_symlink() and not own.exists():  # The data folder has moved.
        own.unlink()
    with contextlib.suppress(FileExistsError):
        own.symlink_to(shared)
    return {"UV_CACHE_DIR": str(setup.downloads / "uv")}


@contextlib.asynccontextmanager
async def _pipes(process: Process, signs: Signs) -> AsyncIterator[Transport]:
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
            signs.has_exited = True
            await asyncio.wait([listening], timeout=1)

    async def listen() -> None:
        while process.stderr and (chunk := await process.stderr.read(65_536)):
            signs.stderr = (signs.stderr + chunk)[-LAST_WORDS:]

    async def write() -> None:
        async for each in from_client:
            line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
            with contextlib.suppress(ConnectionError):  # `read` finds that it has gone.
                await process.write_line(line)

    with to_client, incoming, outgoing, from_client:
        listening = asyncio.create_task(listen())
        pumps = [listening, asyncio.create_task(read()), asyncio.create_task(write())]
        try:
            yield contextlib.nullcontext((incoming, outgoing))
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)
