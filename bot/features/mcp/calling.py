"""Calls a server's tool for a run, with a shared account or a person's own."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.mcp.servers import Server
from bot.kernel import images
from bot.kernel.job import Job
from bot.kernel.tools import P, Tool
from bot.runtimes.mcp.listing import REFUSALS, Unavailable, describe_problem
from bot.runtimes.protocol import RuntimeFailure, ToolSpec, Workspace
from store.features import mcp

if TYPE_CHECKING:
    from bot.runtimes.mcp.connection import Connection
    from bot.runtimes.mcp.elicitation import Ask

MAX_IMAGES = 8


@dataclass(frozen=True)
class ServerTool(Tool[P]):
    """A tool whose schema is given, and not made from its arguments' class."""

    parameters: dict[str, Any]

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)


async def require_usable(server: Server, job: Job) -> None:
    if job.choices.mode == "plan":
        raise Refusal("Plan mode changes nothing. Put this step in the plan.", FORBIDDEN)
    db = job.roost.db
    if (listing := await db.read(server.listing)) and listing.problem:
        await db.write(mcp.ask_for_check, *server.key)
        raise Refusal(describe_problem(server.config, listing.problem), "UNAVAILABLE")


@contextlib.asynccontextmanager
async def connection_for(server: Server, job: Job) -> AsyncIterator["Connection"]:
    """Yield a connection. Raises `Unavailable` if the account is refused, and else a `Refusal`."""
    workspace = job.choices.workspace
    if job.choices.machine:
        workspace = Workspace(agent=workspace.agent, audience=workspace.audience)
    was_sent = False
    try:
        async with server.connect(job.roost, workspace) as connection:
            was_sent = True
            yield connection
    except Unavailable as error:
        if error.problem in REFUSALS:
            raise
        await job.roost.db.write(mcp.ask_for_check, *server.key)
        cause = describe_problem(server.config, error.problem)
        if was_sent:
            cause = f"The MCP server {server.name} gave no answer. The call may have taken effect."
        raise Refusal(cause, "UNAVAILABLE") from None
    except RuntimeFailure as failure:
        raise Refusal(str(failure), "UNAVAILABLE") from None


async def call(
    connection: "Connection", job: Job, tool: str, arguments: dict[str, Any], ask: "Ask"
) -> str:
    output = await connection.call(tool, arguments, job.show_progress, ask)
    text = job.roost.redact(output.text)
    if output.failed:
        raise Refusal(text, "TOOL_FAILED")
    if not output.images:
        return text
    shown = enumerate(output.images[:MAX_IMAGES], 1)
    sentence = await images.show(job, "the tool that you called", shown)
    if len(output.images) > MAX_IMAGES:
        sentence += f" Only the first {MAX_IMAGES} of {len(output.images)} are passed on."
    return f"{text}\n(The tool also gave images. {sentence})".strip()
