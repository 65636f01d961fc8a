"""`block` and `unblock`. The inbox then takes nothing from a blocked person."""

from dataclasses import replace

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import excerpt, literal
from bot.kernel import needs
from bot.kernel.access import refusing
from bot.kernel.access.addressing import Addressing, Named
from bot.kernel.agents import Agent
from bot.kernel.call import Call, answer, command
from bot.runs import endings, queue
from platforms.content import Later, Option, Private, Response
from platforms.ids import PersonId
from store import runs, tallies
from store.engine.transaction import Transaction
from store.features import blocks, mcp
from store.features.blocks import BlockedPerson
from store.tables import Conversation

LISTED = 30


def check(tx: Transaction, agent: Agent, conversation: Conversation, person: str) -> str | None:
    if refusing.why_blocked(tx, agent, person):
        return "An owner has blocked the person who asked for this."
    return None


@command(
    "block",
    "Stop someone from using the agent, or list who is blocked",
    "person",
    secondary=True,
    needs=(needs.owner("block people"), needs.TEAM_CHAT),
)
def block(call: Call) -> Response:
    if not call.text:
        return _listing(call)

    async def find_and_block() -> Private:
        person = await Addressing.for_call(call).person(_typed_name(call))
        return await call.roost.db.write(lambda tx: _block(replace(call, tx=tx), person))

    return Later(find_and_block)


def _block(call: Call, person: Named) -> Private:
    tx, agent, name = call.tx, call.agent, literal(person.name)
    if person.id == call.caller.id or refusing.is_owner(tx, agent, person.id):
        raise Refusal(f"{name} is an owner, and cannot be blocked. Change `owners` first.")
    if blocks.find(tx, agent.id, person.id):
        return answer(f"{name} is already blocked.")
    blocks.add(tx, agent.id, person.id, person.name)
    mcp.sign_out_everywhere(tx, agent.id, person.id)
    for run in runs.open_runs(tx, agent.id):
        if run.state == "queued" and (waiting := runs.messages(tx, run.id)):
            queue.drop(tx, run, [message for message in waiting if message.author == person.id])
        elif run.requester == person.id:
            endings.stop(tx, call.roost, run, call.caller.label)
    return answer(
        f"{name} is blocked. {literal(agent.name)} has stopped its work for them, and ignores "
        f"them from now on. {call.typed('unblock')} with their name undoes that."
    )


def _blocked_people(call: Call) -> list[Option]:
    blocked = blocks.of_agent(call.tx, call.agent.id)
    return [Option(each.label, each.person) for each in blocked]


@command(
    "unblock",
    "Let a blocked person use the agent again",
    "person",
    suggest=_blocked_people,
    secondary=True,
    needs=(needs.owner("unblock people"), needs.TEAM_CHAT),
)
def unblock(call: Call) -> Response:
    if not call.text:
        return _listing(call)
    fitting = _blocks_named(call)
    if not fitting:
        raise Refusal(
            f"Nobody called {excerpt(_typed_name(call))} is blocked. "
            f"{call.typed('block')} lists those who are.",
            NOT_FOUND,
        )
    if len(fitting) > 1:
        raise Refusal(
            f"Several blocked people fit. Give one of these IDs:\n{_lines(call, fitting)}"
        )
    text = f"{literal(fitting[0].label)} can use {literal(call.agent.name)} again."
    # Forget that they were refused, so that they are told if they are blocked again.
    tallies.erase_person(call.tx, fitting[0].person)
    blocks.lift(call.tx, fitting[0])
    return answer(text)


def _blocks_named(call: Call) -> list[BlockedPerson]:
    """Look among the blocks and not on the platform, which the person may have left."""
    blocked = blocks.of_agent(call.tx, call.agent.id)
    name = _typed_name(call)
    ids = {name, *(PersonId.of(call.conversation.platform, id) for id in (name, *call.mentioned))}
    by_id = [each for each in blocked if each.person in ids]
    return by_id or [each for each in blocked if each.name.casefold() == name.casefold()]


def _typed_name(call: Call) -> str:
    return call.text.replace("\\", "").strip("`").removeprefix("@")


def _listing(call: Call) -> Private:
    if blocked := blocks.of_agent(call.tx, call.agent.id):
        more = f"\n- and {len(blocked) - LISTED:,} more" if len(blocked) > LISTED else ""
        return answer(f"**Blocked**\n{_lines(call, list(blocked[:LISTED]))}{more}")
    return answer(f"Nobody is blocked. To block someone, send {call.typed('block @name')}.")


def _lines(call: Call, blocked: list[BlockedPerson]) -> str:
    return "\n".join(
        f"- {literal(each.label)} (`{each.person}`), since {call.agent.local_time(each.blocked_at)}"
        for each in blocked
    )
