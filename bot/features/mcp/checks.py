"""Lists each server's tools in the background, so that no turn waits for a server it does not use.

A server is checked at the start, after a sign-in and after a failed call, and again and again
while it has a problem. The owners hear of each problem once.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from functools import partial

from bot.base.wording import fenced, literal
from bot.features.mcp.servers import Server, find, servers_of
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.runtimes.mcp.listing import REFUSALS, McpTool, Unavailable, describe_problem
from bot.runtimes.protocol import RuntimeFailure, Workspace
from platforms.content import Post
from store.engine.transaction import Transaction
from store.features import mcp

PART = "the checks of MCP servers"
RETRY_AFTER = timedelta(minutes=2)
FIRST_LISTING_SECONDS = 15
"""How long an agent's runs wait for a server that has never been checked with its settings."""


async def watch(roost: Roost) -> None:
    async with aclosing(roost.lanes(PART, partial(_step, roost))) as lanes:
        with roost.db.listen(mcp.CHECKS, lanes.wake):
            await roost.db.write(_start, roost)
            await asyncio.Future()


async def wait_for_first_listings(roost: Roost, agent: Agent) -> None:
    """Give a new server a moment, so that the very first message already has its tools."""
    for server in servers_of(agent):
        began = roost.runtimes.mcp.first_checks.setdefault(
            (server.key, server.settings), time.monotonic()
        )
        seconds = began + FIRST_LISTING_SECONDS - time.monotonic()
        if seconds > 0 and not await roost.db.read(server.listing):
            await roost.db.write(mcp.ask_for_check, *server.key)
            with suppress(TimeoutError):
                await asyncio.wait_for(roost.db.until(server.listing), seconds)


async def check(roost: Roost, server: Server) -> mcp.McpListing:
    """Connect to a server now, and store what it lists or why it does not."""
    workdir = server.agent.config.workdir
    workspace = Workspace(
        agent=server.agent.key, audience="(checks)", directory=str(workdir) if workdir else None
    )
    try:
        async with server.connect(roost, workspace, keep=False) as connection:
            tools = connection.tools
    except Unavailable as error:
        # Such a server is only asked whether it is there. Each person lists its tools themselves.
        if server.config.is_personal and error.problem in REFUSALS:
            return await roost.db.write(record_tools, server, [])
        last_words = roost.redact(error.last_words)
        return await roost.db.write(_record_problem, server, error.problem, last_words)
    except RuntimeFailure:  # Its `workdir` is missing, so it could not be started.
        return await roost.db.write(_record_problem, server, "no_answer", "")
    return await roost.db.write(record_tools, server, tools)


def record_tools(tx: Transaction, server: Server, tools: list[McpTool]) -> mcp.McpListing:
    listing = mcp.McpListing(
        agent_id=server.agent.id,
        server=server.name,
        settings=server.settings,
        tools=[tool.model_dump(mode="json") for tool in tools],
    )
    mcp.save_listing(tx, listing)
    return listing


def problems(tx: Transaction, agent: Agent) -> Iterator[str]:
    for server in servers_of(agent):
        if (listing := server.listing(tx)) and listing.problem:
            yield describe_problem(server.config, listing.problem)


def _start(tx: Transaction, roost: Roost) -> None:
    for agent in roost.agents:
        servers = servers_of(agent)
        mcp.forget_other_addresses(tx, agent.id, {each.name: each.address for each in servers})
        for server in servers:
            mcp.ask_for_check(tx, *server.key)


async def _step(roost: Roost, id: str) -> datetime | None:
    agent_id, _, name = id.partition(" ")
    if agent_id not in roost.agents or not (server := find(roost.agents[agent_id], name)):
        return None
    listing = await check(roost, server)
    return roost.clock.now() + RETRY_AFTER if listing.problem else None


def _record_problem(
    tx: Transaction, server: Server, problem: str, last_words: str
) -> mcp.McpListing:
    before = server.listing(tx)
    if not before or before.problem != problem:
        agent = server.agent
        text = f"{describe_problem(server.config, problem)} Until then, {literal(agent.name)} "
        text += "goes on without its tools."
        if not posts.tell_owners(tx, agent, text + quote(last_words)):
            posts.show(tx, agent.main(tx), Post(text))
    listing = record_tools(tx, server, server.tools(tx))
    listing.problem, listing.last_words = problem, last_words
    mcp.save_listing(tx, listing)
    return listing


def quote(last_words: str) -> str:
    """What a server printed before it exited, as a paragraph that only owners may see."""
    return f"\n\nIt printed:\n{fenced(last_words)}" if last_words else ""
