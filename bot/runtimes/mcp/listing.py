"""What a check of an MCP server finds: its tools, or its problem. It loads no SDK."""

from typing import Literal

from bot.runtimes.protocol import McpServer, ToolSpec

Problem = Literal["no_answer", "unauthorized"]


class McpTool(ToolSpec):
    """A tool under its server's own name for it."""

    read_only: bool = False
    """The server's own claim. Only `allow = "read-only"` relies on it."""


class Unavailable(Exception):
    """A server did not list its tools, or did not answer a call."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem = problem


def describe_problem(server: McpServer, problem: str) -> str:
    """The cause and the fix, in words that are fit for any audience."""
    start = f"The MCP server {server.name}"
    if problem != "unauthorized":
        check = "command" if server.command else "URL"
        return f"{start} does not answer. Check its {check} in the config."
    if any(name.lower() == "authorization" for name in server.headers):
        return f"{start} refused Roost's credentials. Correct its `headers` in the config."
    return (
        f"{start} wants a sign-in. An owner can use the command `connect {server.name}`, or give "
        "it `headers` in the config."
    )
