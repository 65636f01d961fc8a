"""Each tool of an MCP server as one of Roost's, with the rules for when it runs unasked."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import ConfigDict

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.mcp import checks
from bot.features.mcp.servers import Server, servers_of
from bot.kernel.call import action
from bot.kernel.job import Job
from bot.kernel.tools import AnyTool, Arguments, Consent, Situation, Tool
from bot.runtimes.mcp.listing import McpTool, Unavailable, describe_problem
from bot.runtimes.mcp.names import name_for
from bot.runtimes.permissions import Action
from bot.runtimes.protocol import RuntimeFailure, ToolSpec, Workspace
from store.engine.database import Transaction
from store.features import mcp

ALWAYS_ALLOW = "mcp_always"
MAX_LISTED = 8
MAX_LISTED_CHARACTERS = 2_000
"""With `MAX_LISTED`, the most that is put in each request. Past either, none of them is."""


class _AnyArguments(Arguments):
    """The server checks its tools' arguments itself."""

    model_config = ConfigDict(extra="allow")


@dataclass(frozen=True)
class _ServerTool(Tool[_AnyArguments]):
    parameters: dict[str, object]

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)


def tools_for(tx: Transaction, situation: Situation) -> Iterator[AnyTool]:
    """The tools of the agent's servers, as they were last listed."""
    servers = servers_of(situation.agent)
    if situation.choices.machine:
        # A machine has servers of its own. It can reach a signed-in one only through the bot.
        servers = [server for server in servers if server.sign_in(tx)]
    offered = [(server, tool) for server in servers for tool in _tools_or_stand_in(tx, server)]
    size = sum(len(tool.description) + len(json.dumps(tool.parameters)) for _, tool in offered)
    are_few = len(offered) <= MAX_LISTED and size <= MAX_LISTED_CHARACTERS
    for server, tool in offered:
        yield _ServerTool(
            name=name_for(server.name, tool.name),
            description=tool.description,
            parameters=tool.parameters,
            arguments=_AnyArguments,
            prepare=None,
            handler=partial(_call, server, tool),
            kinds=None,
            when=None,
            asks=(partial(_consent, server, tool),),
            writes=False,  # `_consent` applies the mode.
            listed=are_few and bool(server.tools(tx)),
        )


def _tools_or_stand_in(tx: Transaction, server: Server) -> list[McpTool]:
    """A server that has never listed its tools gets one that tells the model why."""
    listing = server.listing(tx)
    if listing and listing.problem and not listing.tools:
        why = describe_problem(server.config, listing.problem)
        return [McpTool(name="unavailable", description=why, parameters={"type": "object"})]
    return server.tools(tx)


async def _consent(server: Server, tool: McpTool, job: Job, given: _AnyArguments) -> Consent | None:
    if job.choices.mode == "plan":
        raise Refusal("Plan mode changes nothing. Put this step in the plan.", FORBIDDEN)
    db = job.roost.db
    if (listing := await db.read(server.listing)) and listing.problem:
        await db.write(mcp.ask_for_check, *server.key)
        raise Refusal(describe_problem(server.config, listing.problem), "UNAVAILABLE")
    if job.choices.mode == "agent":
        return None
    can_be_standing = not job.choices.machine
    if can_be_standing and (
        server.config_allows(tool) or tool.name in await db.read(server.allowances)
    ):
        return None
    use = Action.tool("mcp", f"{tool.name} on {server.name}", given.model_extra)
    always = action(ALWAYS_ALLOW, server.tool_key(tool.name)) if can_be_standing else None
    return Consent(use.title, use.details, always=always)


async def _call(server: Server, tool: McpTool, job: Job, given: _AnyArguments) -> str:
    roost = job.roost
    workspace = job.choices.workspace
    if job.choices.machine:
        workspace = Workspace(agent=workspace.agent, audience=workspace.audience)
    was_sent = False
    try:
        async with server.connect(roost, workspace) as connection:
            if connection.tools != await roost.db.read(server.tools):
                await roost.db.write(checks.record_tools, server, connection.tools)
            was_sent = True
            arguments = given.model_extra or {}
            output, failed = await connection.call(tool.name, arguments, job.show_progress)
    except Unavailable as error:
        await roost.db.write(mcp.ask_for_check, *server.key)
        cause = describe_problem(server.config, error.problem)
        if was_sent and error.problem == "no_answer":
            cause = f"The MCP server {server.name} gave no answer. The call may have taken effect."
        raise Refusal(cause, "UNAVAILABLE") from None
    except RuntimeFailure as failure:
        raise Refusal(str(failure), "UNAVAILABLE") from None
    if failed:
        raise Refusal(roost.redact(output), "TOOL_FAILED")
    return roost.redact(output)
