"""Each tool of an MCP server as one of Roost's, with the rules for when it runs unasked."""

import json
from collections.abc import Iterator
from functools import partial

from pydantic import ConfigDict

from bot.base.refusal import Refusal
from bot.features.mcp import calling, checks, personal_tools
from bot.features.mcp.servers import Server, servers_of
from bot.kernel import posts
from bot.kernel.call import action
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.kernel.tools import AnyTool, Arguments, Consent, Situation
from bot.runs import cards
from bot.runtimes.mcp.listing import McpTool, Unavailable, describe_problem
from bot.runtimes.mcp.names import name_for
from bot.runtimes.permissions import Action
from store.engine.transaction import Transaction
from store.features import mcp

WHO_GAINS = (
    "**Always allow** lets every member run this tool unasked, as the shared account, in channels, "
    "DMs and automations. It never holds for a guest or an outsider."
)
ALWAYS_ALLOW = "mcp_always"
MAX_LISTED = 8
MAX_LISTED_CHARACTERS = 2_000
"""With `MAX_LISTED`, the most that is put in each request. Past either, none of them is."""


class _AnyArguments(Arguments):
    """The server checks its tools' arguments itself."""

    model_config = ConfigDict(extra="allow")


def tools_for(tx: Transaction, situation: Situation) -> Iterator[AnyTool]:
    """The tools of the agent's servers, as they were last listed."""
    personal = [server for server in servers_of(situation.agent) if server.config.is_personal]
    servers = [server for server in servers_of(situation.agent) if not server.config.is_personal]
    if situation.choices.machine:
        # A machine has servers of its own. It can reach a signed-in one only through the bot.
        servers = [server for server in servers if server.sign_in(tx)]
    offered = [(server, tool) for server in servers for tool in _tools_or_stand_in(tx, server)]
    size = sum(len(tool.description) + len(json.dumps(tool.parameters)) for _, tool in offered)
    are_few = len(offered) <= MAX_LISTED and size <= MAX_LISTED_CHARACTERS
    for server in personal:
        yield from personal_tools.tools_of(
            server, listed=are_few and 2 * len(personal) + len(offered) <= MAX_LISTED
        )
    for server, tool in offered:
        yield calling.ServerTool(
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
    await calling.require_usable(server, job)
    if job.choices.mode == "agent":
        return None
    is_on_host = not job.choices.machine
    if is_on_host and server.config_allows(tool):
        return None
    use = Action.tool("mcp", f"{tool.name} on {server.name}", given.model_extra)
    if not (is_on_host and job.reach.is_inside):
        return Consent(use.title, use.details)
    if tool.name in await job.roost.db.read(server.allowances):
        return None
    always = action(ALWAYS_ALLOW, server.tool_key(tool.name))
    return Consent(use.title, use.details, always=always, note=WHO_GAINS)


async def _call(server: Server, tool: McpTool, job: Job, given: _AnyArguments) -> str:
    db = job.roost.db
    try:
        async with calling.connection_for(server, job) as connection:
            if connection.tools != await db.read(server.tools):
                await db.write(checks.record_tools, server, connection.tools)
            arguments = given.model_extra or {}
            return await calling.call(
                connection, job, tool.name, arguments, partial(cards.ask, job)
            )
    except Unavailable as error:
        await db.write(_record_refusal, job.roost, server, tool, error)
        raise Refusal(describe_problem(server.config, error.problem), "UNAVAILABLE") from None


def _record_refusal(
    tx: Transaction, roost: Roost, server: Server, tool: McpTool, error: Unavailable
) -> None:
    mcp.ask_for_check(tx, *server.key)
    # A check only lists the tools, so it would not find that one of them needs more.
    if server.record_refusal(tx, roost, tool.name, error) and error.problem == "too_narrow":
        posts.tell_owners(tx, server.agent, describe_problem(server.config, error.problem))
