"""`/roost tools`, which shows the MCP servers, and the Always allow button."""

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import counted, excerpt, literal
from bot.features.mcp import checks, personal_tools
from bot.features.mcp.personal_use import AUTOMATION, PLACE
from bot.features.mcp.servers import Server, find, servers_of
from bot.kernel import needs
from bot.kernel.call import EXPIRED, Call, action, answer, command
from bot.kernel.dispatch import first_word
from bot.kernel.needs import Need
from bot.runs import cards
from bot.runtimes.mcp.listing import describe_problem
from platforms.content import MAX_OPTIONS, Menu, Option, Post, Private, Response
from store import runs
from store.features import mcp

TAKE_BACK, SIGN_OUT = "mcp_take_back", "mcp_sign_out"
TOOLS_SHOWN = 20
SERVERS = Need(
    lambda call: bool(call.agent.config.mcp_servers),
    "{agent} has no MCP servers. Add one under `mcp_servers` in Roost's config.",
)


@command(
    "tools",
    "Show the MCP servers and their tools, or make a tool ask again",
    "server",
    secondary=True,
    needs=(needs.own_tools("MCP tools"), SERVERS),
)
def tools(call: Call) -> Response:
    """`tools`, `tools SERVER`, `tools ask SERVER TOOL` or `tools disconnect SERVER`."""
    word, rest = first_word(call.text)
    name, _, tool = rest.partition(" ")
    if word == "ask" and rest:
        return _take_back(call, _named(call, name), tool.strip(" `"))
    if word == "disconnect" and rest:
        return _sign_out(call, _named(call, name))
    if call.text:
        return _show(call, [_named(call, call.text)], limit=None)
    servers = [server.for_person(call.caller.id) for server in servers_of(call.agent)]
    return _show(call, servers, limit=TOOLS_SHOWN)


def always_button(call: Call) -> Response:
    """Approve a card, and let its tool run unasked from now on."""
    call.require_owner("always allow a tool")
    key, _, card_id = call.text.partition(":")
    card = runs.card(call.tx, card_id)
    if not card or not (card.always or "").endswith(key):
        raise Refusal(EXPIRED)
    call.run(card.run_id)
    server, tool = _tool_with_key(call, key)
    cards.decide(call.tx, card, call.caller, "approved")
    allowance = mcp.McpAllowance(
        agent_id=call.agent.id,
        server=server.name,
        tool=tool,
        address=server.address,
        person=call.caller.id,
        person_name=call.caller.label,
        allowed_at=call.tx.now,
    )
    mcp.allow(call.tx, allowance)
    return answer(
        f"{_title(server, tool)} now runs unasked, for every member and in automations too, but "
        f"not for guests or outsiders. {call.slash('tools')} takes that back."
    )


def always_mine_button(call: Call) -> Response:
    """Approve a call with the caller's own account, and let that tool run unasked for them."""
    key, _, card_id = call.text.partition(":")
    card = runs.card(call.tx, card_id)
    server = next((each for each in servers_of(call.agent) if each.tool_key("") == key), None)
    if not card or not server or card.always != action(personal_tools.ALWAYS_ALLOW, key):
        raise Refusal(EXPIRED)
    call.run(card.run_id)
    cards.decide(call.tx, card, call.caller, "approved")
    if not (signed_in := server.for_person(call.caller.id).sign_in(call.tx)):
        raise Refusal(EXPIRED)
    signed_in.agreed = [*signed_in.agreed, card.title]
    take_back = call.slash("tools", f"ask {server.name}")
    return answer(f"That tool now runs unasked when you ask. {take_back} takes that back.")


def take_back_menu(call: Call) -> Response:
    return _take_back(call, *_tool_with_key(call, call.value))


def sign_out_menu(call: Call) -> Response:
    return _sign_out(call, _named(call, call.value))


def _show(call: Call, servers: list[Server], limit: int | None) -> Response:
    if reason := SERVERS.why_not(call):
        return answer(reason)
    tx = call.tx
    text = "\n\n".join(_describe(call, server, limit) for server in servers)
    allowed = [
        Option(f"{tool} on {server.name}", server.tool_key(tool))
        for server in servers
        for tool in server.allowances(tx)
        if call.caller.owner
    ]
    signed_in = [
        Option(server.name, server.name)
        for server in servers
        if server.sign_in(tx)
        and (call.caller.owner or server.person)
        and not (server.person and call.public)
    ]
    menus = [
        Menu(label, action(name), tuple(options[:MAX_OPTIONS]))
        for label, name, options in (
            ("Ask again before", TAKE_BACK, allowed),
            ("Sign out of", SIGN_OUT, signed_in),
        )
        if options
    ]
    return Private(Post(text, menus=tuple(menus)))


def _describe(call: Call, server: Server, limit: int | None) -> str:
    tx = call.tx
    listing, listed = server.listing(tx), server.tools(tx)
    if not listing:
        state = "is being checked."
    elif listing.problem:
        state = f"is unavailable. {describe_problem(server.config, listing.problem)}"
        if call.caller.owner and not call.public and listing.last_words:
            state += checks.quote(listing.last_words) + "\n"
    elif server.person:
        state = _describe_own_account(call, server)
    else:
        state = f"works, and has {counted(len(listed), 'tool')}."
    if server.person:
        return f"**{literal(server.name)}** {state}"
    if signed_in := server.sign_in(tx):
        state += f" {literal(signed_in.person_name)} signed in to it."
    lines = [f"**{literal(server.name)}** {state}"]

    names = [tool.name for tool in listed]
    allowances = server.allowances(tx)
    for name, allowance in allowances.items():
        lines.append(f"- Always allowed by {literal(allowance.person_name)}: {literal(name)}")
    by_config = [tool.name for tool in listed if server.config_allows(tool)]
    asking = [name for name in names if name not in by_config and name not in allowances]
    configured = {*server.config.allow, *(server.config.tools or ())} - {"read-only"}
    unknown = sorted(configured - set(names)) if listing and not listing.problem else []
    for heading, group in (
        ("Allowed in the config", by_config),
        ("Asks first in ask mode", asking),
        ("In the config, but not offered", unknown),
    ):
        if group:
            lines.append(f"- {heading}: {_shortened(call, server, group, limit)}")
    return "\n".join(lines)


def _describe_own_account(call: Call, server: Server) -> str:
    start = "uses each person's own account."
    if call.public:
        return f"{start} {call.slash('tools')} shows you yours."
    if not (signed_in := server.sign_in(call.tx)):
        return f"{start} Connect yours with {call.slash('connect', server.name)}."
    lines = [f"{start} Yours is connected."]
    for prefix, words, noun in (
        (PLACE, "What it returns may show in", "shared place"),
        (AUTOMATION, "It may be used by", "automation"),
    ):
        ids = {each.rpartition(":")[0] for each in signed_in.agreed if each.startswith(prefix)}
        if ids:
            lines.append(f"- {words} {counted(len(ids), noun)}")
    titles = [each for each in signed_in.agreed if not each.startswith((PLACE, AUTOMATION))]
    return "\n".join([*lines, *(f"- Always allowed: {literal(title)}" for title in titles)])


def _shortened(call: Call, server: Server, names: list[str], limit: int | None) -> str:
    shown = literal(", ".join(names[:limit]))
    if limit is None or len(names) <= limit:
        return shown
    return f"{shown} and {len(names) - limit} more (see {call.slash('tools', server.name)})"


def _take_back(call: Call, server: Server, tool: str) -> Response:
    if server.person:
        _sign_in_to(call, server).agreed = []
        return answer(f"All that you had agreed to for {literal(server.name)} is asked again.")
    call.require_owner("take back an allowance")
    allowance = server.allowances(call.tx).get(tool)
    in_config = any(server.config_allows(t) for t in server.tools(call.tx) if t.name == tool)
    if allowance:
        mcp.take_back(call.tx, allowance)
    if in_config:
        return answer(
            f"{_title(server, tool)} is in `allow` in the config. Remove it there to have it ask."
        )
    if not allowance:
        raise Refusal(f"“{excerpt(tool)}” is not always allowed on {literal(server.name)}.")
    return answer(f"{_title(server, tool)} asks first again.")


def _sign_out(call: Call, server: Server) -> Response:
    if not server.person:
        call.require_owner("sign out of a tool server")
    mcp.sign_out(call.tx, _sign_in_to(call, server))
    mcp.ask_for_check(call.tx, *server.key)
    return answer(
        f"Roost has deleted its tokens for {literal(server.name)}. To end them at the service "
        "too, remove Roost in its settings."
    )


def _sign_in_to(call: Call, server: Server) -> mcp.McpSignIn:
    if signed_in := server.sign_in(call.tx):
        return signed_in
    who = "You are not" if server.person else "Nobody is"
    raise Refusal(f"{who} signed in to {literal(server.name)}.")


def _tool_with_key(call: Call, key: str) -> tuple[Server, str]:
    """The tool that a control names. It has expired if the server's address has changed."""
    for server in servers_of(call.agent):
        names = [*(tool.name for tool in server.tools(call.tx)), *server.allowances(call.tx)]
        for name in names:
            if server.tool_key(name) == key:
                return server, name
    raise Refusal(EXPIRED)


def _named(call: Call, name: str) -> Server:
    if server := find(call.agent, name.strip(" `")):
        return server.for_person(call.caller.id)
    names = literal(", ".join(each.name for each in servers_of(call.agent)))
    fix = f"Choose from: {names}." if names else "Add one under `mcp_servers` in Roost's config."
    raise Refusal(f"There is no MCP server “{excerpt(name)}”. {fix}", NOT_FOUND)


def _title(server: Server, tool: str) -> str:
    return f"**{literal(tool)}** on {literal(server.name)}"
