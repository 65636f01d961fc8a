"""Roost's tools as a loopback MCP server, for one OpenCode process."""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from aiohttp import web

from bot.runtimes.driver import ROOST_SERVER
from bot.runtimes.protocol import McpServer, ToolSpec

KEEP_ALIVE_SECONDS = 20


class ToolServer:
    def __init__(
        self, tools: Sequence[ToolSpec], call: Callable[[str, dict[str, Any]], Awaitable[str]]
    ) -> None:
        # OpenCode puts the server's name before each tool's, which makes the names whole again.
        self._tools = {tool.name.removeprefix(f"{ROOST_SERVER}_"): tool for tool in tools}
        self._call = call
        self._authorization = f"Bearer {secrets.token_urlsafe()}"
        self.in_turn = False
        """Tools can be called only during a turn."""
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_post("/", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )

    async def start(self) -> McpServer:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/"
        return McpServer(name=ROOST_SERVER, url=url, headers={"Authorization": self._authorization})

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not secrets.compare_digest(offered, self._authorization.encode()):
            raise web.HTTPUnauthorized
        message = await request.json()
        if "id" not in message:
            return web.Response(status=202)
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        match message["method"], message.get("params"):
            case "initialize", params:
                reply["result"] = {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": ROOST_SERVER, "version": "1"},
                }
            case "ping", _:
                reply["result"] = {}
            case "tools/list", _:
                tools = [
                    {"name": name, "description": tool.description, "inputSchema": tool.parameters}
                    for name, tool in self._tools.items()
                ]
                reply["result"] = {"tools": tools}
            case "tools/call", {"name": name} as params if self.in_turn and name in self._tools:
                call = self._call(self._tools[name].name, params.get("arguments") or {})
                return await _stream(request, reply, asyncio.ensure_future(call))
            case _:
                reply["error"] = {"code": -32601, "message": "Not available"}
        return web.json_response(reply)


async def _stream(
    request: web.Request, reply: dict[str, Any], call: asyncio.Future[str]
) -> web.StreamResponse:
    """Send a tool's result as an event stream, with keep-alives until it is ready.

    A call may wait hours for a person, and OpenCode's HTTP client drops a silent connection.
    """
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    try:
        await response.prepare(request)
        while not (await asyncio.wait([call], timeout=KEEP_ALIVE_SECONDS))[0]:
            await response.write(b": waiting\n\n")
    finally:
        call.cancel()
    if call.cancelled() or call.exception():
        reply["error"] = {"code": -32603, "message": "The tool did not finish"}
    else:
        reply["result"] = {"content": [{"type": "text", "text": call.result()}]}
    await response.write_eof(f"data: {json.dumps(reply)}\n\n".encode())
    return response
