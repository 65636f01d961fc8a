"""What a check of an MCP server finds: its tools, or its problem. It loads no SDK."""

from typing import Literal

from bot.runtimes.protocol import McpServer, ToolSpec

Problem = Literal["no_answer", "exited", "unauthorized", "too_narrow"]
REFUSALS = ("unauthorized", "too_narrow")
"""The problems that a sign-in can mend."""


class McpTool(ToolSpec):
    """A tool under its server's own name for it."""

    read_only: bool = False
    """The server's own claim. Only `allow = "read-only"` relies on it."""


class Unavailable(Exception):
    """A server did not list its tools, or did not answer a call."""

    def __init__(self, problem: Problem, *, last_words: str = "", challenge: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.last_words = last_words
        """The end of what an exited server printed. It may hold secrets, and is for owners only."""
        self.challenge = challenge
        """The `WWW-Authenticate` header of a refusal."""


def describe_problem(server: McpServer, problem: str) -> str:
    """The cause and the fix, in words that are fit for any audience."""
    start = f"The MCP server {server.name}"
    if problem == "exited":
        return f"{start} has exited. Check its command in the config."
    if problem not in REFUSALS:
        check = "command" if server.command else "URL"
        return f"{start} does not answer. Check its {check} in the config."
    if any(name.lower() == "authorization" for name in server.headers):
        return f"{start} refused Roost's credentials. Correct its `headers` in the config."
    connect = f"use the command `connect {server.name}`"
    if server.is_personal:
        return f"{start} refused this person's account. They can {connect}."
    if problem == "too_narrow":
        return f"{start} wants wider access for one of its tools. An owner can {connect} again."
    return f"{start} wants a sign-in. An owner can {connect}, or give it `headers` in the config."
