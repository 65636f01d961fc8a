"""A server with personal accounts, as two tools: one lists a person's tools, and one calls them.

A server may list other tools, in other words, for each account. So no listing is stored, where it
would reach the next person.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.features.mcp import calling
from bot.features.mcp.personal_use import NOBODY, account_holder, standing_consent
from bot.features.mcp.servers import Server
from bot.features.mcp.sign_in import GET_LINK
from bot.kernel.agents import Caller
from bot.kernel.call import action
from bot.kernel.job import Job
from bot.kernel.tools import AnyTool, Arguments, Consent, Outdated
from bot.runs import cards
from bot.runtimes.mcp.listing import McpTool, Unavailable, describe_problem
from bot.runtimes.mcp.names import name_for
from bot.runtimes.permissions import Action
from platforms.parts import shorten
from store.engine.transaction import Transaction
from store.tables import Run

ALWAYS_ALLOW = "mcp_always_mine"
MAX_IN_FULL = 8_000
"""In characters. A longer listing gives each tool a line, and the model asks for those it needs."""


class _Listing(Arguments):
    names: tuple[str, ...] = ()


class _Calling(Arguments):
    name: str
    arguments: dict[str, Any] = {}  # noqa: RUF012 - Pydantic copies it.


@dataclass(frozen=True)
class _Use:
    """One use of a person's account, and what stands in its way."""

    server: Server
    person: Caller
    given: _Listing | _Calling
    tokens: str = ""
    agreed: Sequence[str] = ()
    to_connect: Consent | None = None
    to_agree: tuple[str, Consent] | None = None
    tools: Sequence[McpTool] = ()
    """What the server lists for them. It is not asked until they have connected and agreed."""


def tools_of(server: Server, listed: bool) -> Iterator[AnyTool]:
    lister = name_for(server.name, "list_tools")
    for name, description, arguments, parameters in (
        (
            lister,
            f"List the tools of {server.name}, which act as the person who asks. It has them "
            "connect their account if need be. `names` gives those tools in full.",
            _Listing,
            {"properties": {"names": {"type": "array", "items": {"type": "string"}}}},
        ),
        (
            name_for(server.name, "call_tool"),
            f"Call a tool from {lister}, with the account of the person who asks.",
            _Calling,
            {
                "properties": {
                    "name": {"type": "string"},
                    "arguments": {"type": "object", "additionalProperties": True},
                },
                "required": ["name"],
            },
        ),
    ):
        yield calling.ServerTool(
            name=name,
            description=description,
            parameters={"type": "object", **parameters},
            arguments=arguments,
            prepare=partial(_prepare, server),
            handler=_use,
            kinds=None,
            when=None,
            asks=(_connection, _agreement, _approval),
            writes=False,  # `_prepare` applies the mode.
            listed=listed,
        )


async def _prepare(server: Server, job: Job, given: _Listing | _Calling) -> _Use:
    await calling.require_usable(server, job)
    use = await job.write(_look_up, job, server, given)
    if use.to_connect or use.to_agree:
        return use
    try:
        async with calling.connection_for(use.server, job) as connection:
            return replace(use, tools=connection.tools)
    except Unavailable as error:
        await job.roost.db.write(use.server.record_refusal, job.roost, "", error)
        use = await job.write(_look_up, job, server, given)
        return replace(use, to_connect=_connect_card(use, error.challenge))


def _look_up(
    tx: Transaction, run: Run, job: Job, server: Server, given: _Listing | _Calling
) -> _Use:
    person = account_holder(tx, run, job)
    server = server.for_person(person.id)
    use = _Use(server, person, given, to_agree=standing_consent(tx, run, job, server, person))
    if not (stored := server.sign_in(tx)):
        return replace(use, to_connect=_connect_card(use, ""))
    use = replace(use, tokens=stored.tokens, agreed=stored.agreed)
    if use.to_agree and use.to_agree[0] in stored.agreed:
        use = replace(use, to_agree=None)
    if isinstance(given, _Calling) and stored.refused_tool == given.name:
        use = replace(use, to_connect=_connect_card(use, stored.challenge))
    return use


def _connect_card(use: _Use, challenge: str) -> Consent:
    name = use.server.name
    title = f"Connect your {name} account{' again' if use.tokens else ''}"
    if "insufficient_scope" in challenge:
        title = f"Give wider access to your {name} account"
    return Consent(
        title,
        "",
        of=(use.person.id,),
        if_declined="They have not connected their account, so nothing was done.",
        note="The button gives you a private link. This goes on once you have signed in.",
        step=("Connect", action(GET_LINK, name)),
    )


async def _connection(job: Job, use: _Use) -> Consent | None:
    return use.to_connect


async def _agreement(job: Job, use: _Use) -> Consent | None:
    return use.to_agree and use.to_agree[1]


async def _approval(job: Job, use: _Use) -> Consent | None:
    server, given = use.server, use.given
    if use.to_connect or use.to_agree or isinstance(given, _Listing):
        return None
    if not (tool := next((each for each in use.tools if each.name == given.name), None)):
        lister = name_for(server.name, "list_tools")
        raise Refusal(f"{server.name} has no tool {given.name}. See {lister}.", NOT_FOUND)
    # An owner chooses a shared place's mode, and other people's words are in its session.
    if job.choices.mode == "agent" and job.conversation.person == use.person.id:
        return None
    call = Action.tool("mcp", f"{tool.name} on {server.name}", given.arguments)
    consent = Consent(call.title, call.details, of=(use.person.id,), note="With your own account.")
    if job.choices.machine:
        return consent
    if server.config_allows(tool) or call.title in use.agreed:
        return None
    return replace(
        consent,
        always=action(ALWAYS_ALLOW, server.tool_key("")),
        note=f"{consent.note} **Always allow** holds only for what you yourself ask.",
    )


async def _use(job: Job, use: _Use) -> str:
    if use.to_connect or use.to_agree:
        await job.write(_record_agreement, use)
        raise Outdated
    if isinstance(use.given, _Listing):
        await job.write(_require_still_agreed, job, use)
        return job.roost.redact(_listing(use.tools, use.given.names))

    async def ask(question: str, options: Sequence[str]) -> str | None:
        try:
            await job.write(_require_same_person, job, use)
        except Refusal:
            return None
        return await cards.ask(job, question, options, of=[use.person.id])

    tool = use.given.name
    try:
        async with calling.connection_for(use.server, job) as connection:
            await job.write(_require_still_agreed, job, use)
            result = await calling.call(connection, job, tool, use.given.arguments, ask)
    except Unavailable as error:
        await job.roost.db.write(use.server.record_refusal, job.roost, tool, error)
        raise Outdated from None
    if job.conversation.person == use.person.id:
        return result
    # The session goes on to other people, whose "my tickets" these are not.
    return f"(From the own account of {use.person.label}. For anyone else, call again.)\n{result}"


def _record_agreement(tx: Transaction, run: Run, use: _Use) -> None:
    """Keep what the gate has obtained. With no new tokens, starting over would never end."""
    stored = use.server.sign_in(tx)
    if not stored or (use.to_connect and stored.tokens == use.tokens):
        raise Refusal(describe_problem(use.server.config, "unauthorized"), "UNAVAILABLE")
    if use.to_agree:
        stored.agreed = [*stored.agreed, use.to_agree[0]]


def _require_same_person(tx: Transaction, run: Run, job: Job, use: _Use) -> None:
    if account_holder(tx, run, job).id != use.person.id:
        raise Refusal(NOBODY, FORBIDDEN)


def _require_still_agreed(tx: Transaction, run: Run, job: Job, use: _Use) -> None:
    """Start over if the place has gained readers while a card waited."""
    _require_same_person(tx, run, job, use)
    if _look_up(tx, run, job, use.server, use.given).to_agree:
        raise Outdated


def _listing(tools: Sequence[McpTool], names: Sequence[str]) -> str:
    wanted = [tool for tool in tools if tool.name in names]
    described = [tool.model_dump(exclude={"read_only"}) for tool in wanted or tools]
    in_full = json.dumps(described, ensure_ascii=False)
    if wanted or len(in_full) <= MAX_IN_FULL:
        return in_full
    lines = [f"{tool.name}: {shorten(' '.join(tool.description.split()), 100)}" for tool in tools]
    return "\n".join(["Ask again with `names` for the arguments of those that you need.", *lines])
