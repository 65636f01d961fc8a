"""`/roost connect NAME`: signing in to an MCP server, through a private link.

An owner signs in to a shared account. On a server with personal accounts, anyone does to their own.
"""

from __future__ import annotations

import asyncio
import secrets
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
from bot.kernel.needs import Need
from bot.kernel.roost import Roost
from bot.runs.endings import close_card
from bot.runtimes.mcp.clients import PendingSignIn
from bot.runtimes.mcp.listing import describe_problem
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Button, Field, FieldErrors, Form, Later, Option, Private, Response
from store import runs
from store.engine.transaction import Transaction
from store.features import blocks, mcp

if TYPE_CHECKING:
    from aiohttp import web

ROUTE = "/oauth/callback"
NOWHERE = "http://127.0.0.1:53682"
"""Where a browser is sent when Roost has no public address. Nothing is meant to listen there."""
VALID_FOR = timedelta(minutes=10)
SIGN_IN = "sign in to a tool server"
GET_LINK, PASTE, SUBMIT = "mcp_connect", "mcp_paste", "mcp_submit"
USED_UP = "This sign-in link has expired or has been used. The connect command gives another."
CODE_PAGE = (
    "Your code is {}-{}\n\nBack in the chat, press Enter the code, and type it in.\n"
    "Give it to nobody: it would let them act as you. If someone sent you this link, close this."
)


def _suggestions(call: Call) -> list[Option]:
    return [
        Option(server.name, server.name)
        for server in servers_of(call.agent)
        if server.config.url and (call.caller.owner or server.config.is_personal)
    ]


SIGN_INS = Need(
    lambda call: bool(_suggestions(call)), "{agent} has no MCP server that you can sign in to."
)


@command(
    "connect",
    "Sign in to an MCP server",
    "server",
    suggest=_suggestions,
    secondary=True,
    needs=(SIGN_INS,),
)
def connect(call: Call) -> Response:
    server = _chosen(call)
    # A text command is answered with a post, which is stored, even in a DM.
    if call.public:
        button = Button("Get the link", action(GET_LINK, server.name), "primary")
        return answer("A sign-in link is private, so it is not posted.", button)
    return Later(lambda: _begin(call.roost, server, call.caller))


def paste_button(call: Call) -> Response:
    _chosen(call)
    if _public_url(call.roost):
        field = Field("code", "Code", "text", hint="From the page that you saw after signing in.")
    else:
        hint = "The whole address of the page that did not load."
        field = Field("address", "Address", "text", hint=hint)
    return Form("Finish signing in", action(SUBMIT, call.text), (field,))


def submit_form(call: Call) -> Response:
    pending = call.roost.runtimes.mcp.pending.get(_chosen(call).account_key)
    if "code" in call.values:
        typed = "".join(filter(str.isalnum, call.values["code"])).upper()
        if not (pending and pending.held and pending.held[0] == typed):
            return FieldErrors({"code": "That is not the code that your own link led to."})
        query = pending.held[1]
    else:
        query = dict(parse_qsl(call.values.get("address", "").strip(" <>\n").partition("?")[2]))
        if "state" not in query:
            return FieldErrors({"address": "Paste the whole address, with all that follows the ?."})

    async def finish() -> Private:
        if not (pending and pending.person == call.caller.id and _fits(call.roost, pending, query)):
            return answer(USED_UP)
        return answer(await _finish(pending, query))

    return Later(finish)


async def callback(roost: Roost, request: web.Request) -> web.Response:
    """Where the server's own page sends the browser."""
    from aiohttp import web

    headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}
    for (_, _, person), pending in roost.runtimes.mcp.pending.items():
        if not _fits(roost, pending, request.query):
            continue
        if not person or "code" not in request.query:
            words = (await _finish(pending, request.query)).replace("\\", "")
            return web.Response(text=words, headers=headers)
        # Whoever was sent someone else's link must not hand them their account by opening it.
        code = secrets.token_hex(4).upper()
        pending.held = code, dict(request.query)
        return web.Response(text=CODE_PAGE.format(code[:4], code[4:]), headers=headers)
    return web.Response(status=400, text=USED_UP, headers=headers)


def _public_url(roost: Roost) -> str | None:
    return roost.config.server.public_url if roost.config.server else None


def _chosen(call: Call) -> Server:
    """The server that the caller means and may sign in to, with the account that they would use."""
    server = _named(call).for_person(call.caller.id)
    if not server.person:
        call.require_owner(SIGN_IN)
    return server


def _named(call: Call) -> Server:
    """The server that the text names, or the only one that there is to sign in to."""
    hosted = [server for server in servers_of(call.agent) if server.config.url]
    if not call.text and len(hosted) == 1:
        return hosted[0]
    if not hosted and not call.text:
        raise Refusal(f"{SIGN_INS.why_not(call)} Add one with a `url` under `mcp_servers`.")
    server = find(call.agent, call.text.strip(" `"))
    if server and server.config.url:
        return server
    if server:
        raise Refusal(f"{literal(server.name)} runs as a local program, so it has no sign-in.")
    problem = f"There is no MCP server “{excerpt(call.text)}”." if call.text else "Name the server."
    names = literal(", ".join(each.name for each in hosted))
    fix = f"Choose from: {names}." if names else "Add one with a `url` under `mcp_servers`."
    raise Refusal(f"{problem} {fix}", NOT_FOUND)


async def _begin(roost: Roost, server: Server, person: Caller) -> Private:
    """Start a sign-in, in place of any that is waiting, and answer with its link."""
    await load_oauth()
    public_url = _public_url(roost)
    pending = PendingSignIn(person.id, roost.clock.now() + VALID_FOR)
    redirect_uri = (public_url or NOWHERE).rstrip("/") + ROUTE
    pending.outcome = asyncio.create_task(_sign_in(roost, server, person, pending, redirect_uri))
    if earlier := roost.runtimes.mcp.pending.get(server.account_key):
        _give_up(earlier)
    roost.runtimes.mcp.pending[server.account_key] = pending

    either: list[asyncio.Future[str]] = [pending.link, pending.outcome]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not pending.link.done():
        return answer(pending.outcome.result())
    link = quote(pending.link.result(), safe="%/:?=&+#")
    text = f"[Sign in to {literal(server.name)}]({link}). The link works once, for ten minutes"
    if server.person:
        text += ", and only for you. Your account is used only for what you yourself ask."
    else:
        text += ". Everyone who may use its tools will act as the account that you choose."
    if public_url and not server.person:
        return answer(text)
    if public_url:
        text += "\n\nAfterwards your browser shows a code."
        return answer(text, Button("Enter the code", action(PASTE, server.name), "primary"))
    text += "\n\nAfterwards your browser shows a page that does not load. Copy its address."
    return answer(text, Button("Paste the address", action(PASTE, server.name), "primary"))


def _fits(roost: Roost, pending: PendingSignIn, query: Mapping[str, str]) -> bool:
    """Whether what a browser came back with is for this sign-in, and in time."""
    is_ours = pending.expected_state is not None and pending.expected_state == query.get("state")
    return is_ours and roost.clock.now() <= pending.expires_at


async def _finish(pending: PendingSignIn, query: Mapping[str, str]) -> str:
    pending.expected_state = None
    pending.query.set_result(dict(query))
    return await asyncio.shield(pending.outcome)


def _give_up(pending: PendingSignIn) -> None:
    pending.expected_state = None
    if not pending.query.done():
        pending.query.set_result({})


async def _sign_in(
    roost: Roost, server: Server, person: Caller, pending: PendingSignIn, redirect_uri: str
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

    before = await roost.db.read(server.sign_in)
    earlier, challenge = (before.tokens, before.challenge) if before else ("", "")
    try:
        credentials = await oauth.sign_in(
            server.config, redirect_uri, visit, earlier=earlier, challenge=challenge
        )
    except RuntimeFailure as failure:
        return str(failure)
    server.hide_secrets(roost, credentials.client, credentials.tokens)
    signed_in = mcp.McpSignIn(
        agent_id=server.agent.id,
        server=server.name,
        address=server.address,
        client=credentials.client,
        tokens=credentials.tokens,
        person=person.id,
        person_name=person.label,
    )
    if not await roost.db.write(_save, server, signed_in):
        return USED_UP
    if server.person:
        return f"You are signed in to {literal(server.name)}."
    listing = await checks.check(roost, server)
    if listing.problem:
        return f"You are signed in, but: {describe_problem(server.config, listing.problem)}"
    tools = counted(len(listing.tools), "tool")
    return (
        f"{literal(server.agent.name)} is signed in to {literal(server.name)}, which has {tools}."
    )


def _save(tx: Transaction, server: Server, signed_in: mcp.McpSignIn) -> bool:
    """Replace the account's sign-in and let its waiting runs go on, unless a block came first."""
    if server.person and blocks.find(tx, server.agent.id, server.person):
        return False
    if before := server.sign_in(tx):
        signed_in.agreed = before.agreed
        mcp.sign_out(tx, before)
    mcp.save_sign_in(tx, signed_in)
    for run in runs.open_runs(tx, server.agent.id):
        for card in runs.open_cards(tx, run.id):
            if action(GET_LINK, server.name) in card.step and card.deciders == [server.person]:
                close_card(tx, card, "approved", f"Connected by {literal(signed_in.person_name)}.")
    return True
