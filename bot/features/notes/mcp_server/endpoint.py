"""The `/mcp` route. It checks who is calling, on every request, before the MCP SDK sees it."""

import asyncio
from dataclasses import replace

from aiohttp import web

from bot.base import imports
from bot.features.notes.mcp_server.tools import Visitor
from bot.kernel.access.reach import current_reach
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.errors import PlatformError
from platforms.ids import ChannelId, PersonId
from store import conversations
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.features import tokens
from store.features.tokens import PersonalToken
from store.reach import Reach
from store.tables import Conversation

PATH = "/mcp"
CHECK_SECONDS = 10


def routes(roost: Roost) -> list[web.RouteDef]:
    async def handle(request: web.Request) -> web.Response:
        try:
            visitor = await _authenticate(roost, request)
        except (PlatformError, StoreError, TimeoutError):
            raise web.HTTPServiceUnavailable(
                text="Roost cannot check your access now. Try again."
            ) from None
        # The SDK takes most of a second to load, and many installations never need it.
        server = await imports.load(f"{__package__}.server")
        response: web.Response = await server.respond(visitor, request)
        return response

    return [web.route("*", PATH, handle)]


async def _authenticate(roost: Roost, request: web.Request) -> Visitor:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    is_bearer = scheme.lower() == "bearer"
    token = await roost.db.read(tokens.matching, secret.strip()) if is_bearer else None
    if token is None or token.agent_id not in roost.agents:
        raise web.HTTPUnauthorized(
            text="Send `Authorization: Bearer TOKEN`, with a token from the `token` command.",
            headers={"WWW-Authenticate": "Bearer"},
        )
    async with asyncio.timeout(CHECK_SECONDS):
        visitor = await _as_member(roost, token)
    if visitor is None or await roost.db.read(_is_barred, visitor):
        raise web.HTTPForbidden(text="You no longer have access to this agent's channels.")
    return visitor


async def _as_member(roost: Roost, token: PersonalToken) -> Visitor | None:
    """The token's holder as they are now, if they are a member who can see one of its channels."""
    agent, id = roost.agents[token.agent_id], PersonId(token.person)
    if id.platform not in roost.platforms:
        return None
    own = reach = await current_reach(roost, agent, id)
    if not token.reads_beyond_main:
        reach &= await current_reach(roost, agent, await roost.db.read(agent.main))
    place = await roost.db.read(_place_within, agent, own, id.platform)
    if not place and own.withheld:
        raise TimeoutError
    if not place or not (person := await roost.platforms[id.platform].member(id.native)):
        return None
    caller = agent.caller(id.platform, replace(person, name=person.name or token.person_name))
    return Visitor(roost, agent, place, caller, reach) if agent.has_member(caller) else None


def _place_within(tx: Transaction, agent: Agent, own: Reach, platform: str) -> Conversation | None:
    """One of the agent's channels that a person can read, a home if there is any."""
    theirs = [channel for where, channel in own.channels if where == platform]
    theirs.sort(key=lambda channel: ChannelId.of(platform, channel) not in agent.config.home)
    return next(iter(conversations.top_levels(tx, agent.id, platform, theirs)), None)


def _is_barred(tx: Transaction, visitor: Visitor) -> bool:
    checks = visitor.roost.features.checks
    return any(check(tx, visitor.agent, visitor.place, visitor.caller.id) for check in checks)
