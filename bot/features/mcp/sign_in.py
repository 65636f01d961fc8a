"""`/roost connect NAME`: an owner signs the agent in to an MCP server, through a private link."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, quote, urlsplit

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import counted, excerpt, literal
from bot.features.mcp import checks
from bot.features.mcp.servers import Server, find, load_oauth, servers_of
from bot.kernel.agents import Caller
from bot.kernel.call import Call, action, answer, command
from bot.kernel.roost import Roost
from bot.runtimes.mcp.clients import PendingSignIn
from bot.runtimes.mcp.listing import describe_problem
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Button, Field, FieldErrors, Form, Later, Option, Private, Response
from store.features import mcp

if TYPE_CHECKING:
    from aiohttp import web

ROUTE = "/oauth/callback"
NOWHERE = "http://127.0.0.1:53682"
"""Where a browser is sent when Roost has no public address. Nothing is meant to listen there."""
VALID_FOR = timedelta(minutes=10)
SIGN_IN = "sign in to a tool server"
GET_LINK, PASTE, SUBMIT = "mcp_connect", "mcp_paste", "mcp_submit"
USED_UP = "This sign-in link has expired or has been used. The connect command gives another."


def _suggestions(call: Call) -> list[Option]:
    servers = servers_of(call.agent) if call.caller.owner else []
    return [Option(server.name, server.name) for server in servers if server.config.url]


@command("connect", "Sign in to an MCP server", "server", suggest=_suggestions, secondary=True)
def connect(call: Call) -> Response:
    call.require_owner(SIGN_IN)
    server = _chosen(call)
    # A text command is answered with a post, which is stored, even in a DM.
    if call.public:
        button = Button("Get the link", action(GET_LINK, server.name), "primary")
        return answer("A sign-in link is private, so it is not posted.", button)
    return Later(lambda: _begin(call.roost, server, call.caller))


def paste_button(call: Call) -> Response:
    call.require_owner(SIGN_IN)
    hint = "The whole address of the page that did not load."
    field = Field("address", "Address", "text", hint=hint)
    return Form("Finish signing in", action(SUBMIT, call.text), (field,))


def submit_form(call: Call) -> Response:
    call.require_owner(SIGN_IN)
    query = dict(parse_qsl(call.values.get("address", "").strip(" <>\n").partition("?")[2]))
    if "state" not in query:
        return FieldErrors({"address": "Paste the whole address, with all that follows the ?."})

    async def finish() -> Private:
        pending = call.roost.runtimes.mcp.pending.get((call.agent.id, call.text))
        if not (
            pending and pending.owner == call.caller.id and _accept(call.roost, pending, query)
        ):
            return answer(USED_UP)
        return answer(await asyncio.shield(pending.outcome))

    return Later(finish)


async def callback(roost: Roost, request: web.Request) -> web.Response:
    """Where the server's own page sends the owner's browser."""
    from aiohttp import web

    headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
    for pending in roost.runtimes.mcp.pending.values():
        if _accept(roost, pending, request.query):
            words = await asyncio.shield(pending.outcome)
            return web.Response(text=words.replace("\\", ""), headers=headers)
    return web.Response(status=400, text=USED_UP, headers=headers)


def _chosen(call: Call) -> Server:
    """The server that the text names, or the only one that there is to sign in to."""
    hosted = [server for server in servers_of(call.agent) if server.config.url]
    if not call.text and len(hosted) == 1:
        return hosted[0]
    server = find(call.agent, call.text.strip(" `"))
    if server and server.config.url:
        return server
    if server:
        raise Refusal(f"{literal(server.name)} runs as a local program, so it has no sign-in.")
    problem = f"There is no MCP server “{excerpt(call.text)}”." if call.text else "Name the server."
    names = literal(", ".join(each.name for each in hosted))
    fix = f"Choose from: {names}." if names else "Add one with a `url` under `mcp_servers`."
    raise Refusal(f"{problem} {fix}", NOT_FOUND)


async def _begin(roost: Roost, server: Server, owner: Caller) -> Private:
    """Start a sign-in, in place of any that is waiting, and answer with its link."""
    await load_oauth()
    public_url = roost.config.server and roost.config.server.public_url
    pending = PendingSignIn(owner.id, roost.clock.now() + VALID_FOR)
    redirect_uri = (public_url or NOWHERE).rstrip("/") + ROUTE
    pending.outcome = asyncio.create_task(_sign_in(roost, server, owner, pending, redirect_uri))
    if earlier := roost.runtimes.mcp.pending.get(server.key):
        _give_up(earlier)
    roost.runtimes.mcp.pending[server.key] = pending

    either: list[asyncio.Future[str]] = [pending.link, pending.outcome]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not pending.link.done():
        return answer(pending.outcome.result())
    link = quote(pending.link.result(), safe="%/:?=&+#")
    text = (
        f"[Sign in to {literal(server.name)}]({link}). The link works once, for ten minutes. "
        "Everyone who may use its tools will act as the account that you choose."
    )
    if public_url:
        return answer(text)
    text += "\n\nAfterwards your browser shows a page that does not load. Copy its address."
    return answer(text, Button("Paste the address", action(PASTE, server.name), "primary"))


def _accept(roost: Roost, pending: PendingSignIn, query: Mapping[str, str]) -> bool:
    """Hand a sign-in what the browser came back with, if it is for that one and in time."""
    is_ours = pending.expected_state is not None and pending.expected_state == query.get("state")
    if not is_ours or roost.clock.now() > pending.expires_at:
        return False
    pending.expected_state = None
    pending.query.set_result(dict(query))
    return True


def _give_up(pending: PendingSignIn) -> None:
    pending.expected_state = None
    if not pending.query.done():
        pending.query.set_result({})


async def _sign_in(
    roost: Roost, server: Server, owner: Caller, pending: PendingSignIn, redirect_uri: str
) -> str:
    from bot.runtimes.mcp import oauth

    async def visit(link: str) -> Mapping[str, str]:
        address = urlsplit(link)
        if address.scheme not in ("http", "https"):
            raise RuntimeFailure(f"{server.name} gave a sign-in link that is not a web address.")
        if not pending.query.done():
            pending.expected_state = dict(parse_qsl(address.query))["state"]
            pending.link.set_result(link)
        await asyncio.wait([pending.query], timeout=VALID_FOR.total_seconds())
        _give_up(pending)
        return pending.query.result()

    try:
        credentials = await oauth.sign_in(server.config, redirect_uri, visit)
    except RuntimeFailure as failure:
        return str(failure)
    server.hide_secrets(roost, credentials.client, credentials.tokens)
    signed_in = mcp.McpSignIn(
        agent_id=server.agent.id,
        server=server.name,
        address=server.address,
        client=credentials.client,
        tokens=credentials.tokens,
        person=owner.id,
        person_name=owner.label,
    )
    await roost.db.write(mcp.save_sign_in, signed_in)
    listing = await checks.check(roost, server)
    if listing.problem:
        return f"You are signed in, but: {describe_problem(server.config, listing.problem)}"
    tools = counted(len(listing.tools), "tool")
    return (
        f"{literal(server.agent.name)} is signed in to {literal(server.name)}, which has {tools}."
    )
