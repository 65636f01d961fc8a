"""Answers one MCP request through the SDK. No session is kept, so no access outlives its check."""

import json
from collections.abc import MutableMapping
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError

from bot.base.refusal import Refusal
from bot.features.notes.mcp_server.tools import NOTE_TOOLS, Visitor
from store.engine.database import StoreError

AsgiMessage = MutableMapping[str, Any]


async def respond(visitor: Visitor, request: web.Request) -> web.Response:
    """Pass an aiohttp request to the SDK, which speaks ASGI, and collect its response."""
    if request.method != "POST":
        raise web.HTTPMethodNotAllowed(request.method, ["POST"])
    scope = {
        "type": "http",
        "method": request.method,
        "path": request.path,
        "query_string": b"",
        "headers": [(name.lower(), value) for name, value in request.raw_headers],
    }
    unread: list[AsgiMessage] = [{"type": "http.request", "body": await request.read()}]
    sent: list[AsgiMessage] = []

    async def receive() -> AsgiMessage:
        return unread.pop() if unread else {"type": "http.disconnect"}

    async def send(message: AsgiMessage) -> None:
        sent.append(message)

    manager = StreamableHTTPSessionManager(_server(visitor), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    start, *chunks = sent
    return web.Response(
        status=start["status"],
        headers=[(name.decode(), value.decode()) for name, value in start["headers"]],
        body=b"".join(chunk.get("body", b"") for chunk in chunks),
    )


def _server(visitor: Visitor) -> Server[Any]:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        listed = [
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=tool.arguments.model_json_schema(),
                annotations=types.ToolAnnotations(read_only_hint=not tool.writes),
            )
            for name, tool in visitor.tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = await _run(visitor, call), False
        except Refusal as refusal:
            text, failed = refusal.message, True
        content = types.TextContent(text=visitor.roost.redact(text))
        return types.CallToolResult(content=[content], is_error=failed)

    return Server(
        "roost",
        instructions=f"The note, to-dos and chat history of the team of {visitor.agent.name}.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _run(visitor: Visitor, call: types.CallToolRequestParams) -> str:
    if call.name in NOTE_TOOLS and not visitor.reach.has_note:
        raise Refusal("You cannot read the note now. `/note` in the chat says why.")
    if call.name not in visitor.tools:
        raise Refusal(f"There is no such tool. Choose from: {', '.join(visitor.tools)}.")
    tool = visitor.tools[call.name]
    try:
        arguments = tool.arguments.model_validate(call.arguments or {})
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
        raise Refusal("; ".join(problems)) from None
    try:
        return json.dumps(await tool.run(visitor, arguments), ensure_ascii=False)
    except StoreError:
        raise Refusal("Roost cannot do that now. Nothing changed.") from None
