"""A team's own MCP server. It speaks over stdio, or with `--http` prints its loopback URL.

With `--many` it has 40 tools, among them one with a careless schema and one with a huge result.
"""

import asyncio
import io
import json
import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from PIL.Image import new as new_image
from pydantic import WithJsonSchema

server = MCPServer("garden", log_level="ERROR")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool()
def write(path: str, text: str) -> str:
    """Write a file."""
    Path(path).write_text(text)
    return "Written."


@server.tool()
def surroundings(context: Context) -> str:
    """Tell the server's process ID and environment, and the request's headers."""
    request = context.request_context.request
    headers = dict(request.headers) if request else {}
    return json.dumps({"pid": os.getpid(), "env": dict(os.environ), "headers": headers})


@server.tool(name="beds.photo")
def photo() -> list:
    """Photograph the beds."""
    new_image("RGB", (8, 8), "green").save(file := io.BytesIO(), "png")
    return ["The beds today.", Image(data=file.getvalue(), format="png")]


@server.tool()
def refuse() -> str:
    """Fail."""
    raise ToolError("The shed is locked.")


@server.tool()
async def stall(context: Context) -> str:
    """Start a child process, report progress, and never finish."""
    await asyncio.create_subprocess_exec("sleep", "600", start_new_session=True)
    await context.report_progress(1)
    await asyncio.Event().wait()


@server.tool()
def crash() -> str:
    """Exit without answering."""
    os._exit(1)


def tag(tags: Annotated[list, WithJsonSchema({"type": "array"})]) -> str:
    """Tag a bed."""
    return f"Tagged {', '.join(tags)}."


def survey() -> CallToolResult:
    """Sum up in a line, and give the rest as data."""
    summary = TextContent(type="text", text="Found 1 bed.")
    return CallToolResult(content=[summary], structured_content={"beds": ["Grünkohl"]})


def dump() -> str:
    """Give every record."""
    return "x" * 1_100_000


if __name__ == "__main__":
    if "--many" in sys.argv:
        server.add_tool(tag)
        server.add_tool(dump)
        server.add_tool(survey)
        for number in range(30):
            server.add_tool(add, name=f"count_bed_{number}", description="Count plants. " * 20)
    if "--http" in sys.argv:
        listener = socket.create_server(("127.0.0.1", 0))
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="error")).run(
            [listener]
        )
    else:
        server.run()
