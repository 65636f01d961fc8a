"""Saving, forgetting and recalling facts. A fact is read only where its audience is."""

from collections.abc import Collection, Sequence
from itertools import accumulate

from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.wording import quoted
from bot.features.soul import about_me
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.kernel.tools import Situation
from platforms.registry import spec_of
from store.engine.transaction import Transaction
from store.features import memories
from store.features.memories import Memory, about, memory_id
from store.reach import POOLED, Reach, channel_of
from store.run_kinds import CHAT, REFLECTION
from store.search import facts as search
from store.tables import Conversation, Run

CHANGE_IT = "change the team's memory"
MAX_FACT = 500
MAX_FACTS = 500
BUDGET = 8_000
"""Characters of one audience's facts in a turn."""
BEARING = 6
"""How many of the rest a turn is given, for having words of its messages."""
MAX_ASKED = 1_000
MAX_REFLECTED = 5
"""How many facts one reflection may change."""


def named(tx: Transaction, agent: Agent, audiences: Collection[str], id: str) -> Memory | None:
    """Find a fact, forgotten or not, by an ID such as `f12`."""
    number = typed_number(id, "f")
    return memories.find(tx, agent.id, audiences, number) if number else None


def within_budget(newest_first: Sequence[Memory]) -> Sequence[Memory]:
    """The newest facts that together fit in a turn."""
    sizes = accumulate(len(_line(memory)) + 1 for memory in newest_first)
    return newest_first[: sum(size <= BUDGET for size in sizes)]


def instructions(roost: Roost, tx: Transaction, situation: Situation) -> str:
    """The prompt's section with the facts that this conversation may read.

    What depends on the turn's messages goes with those, so that the instructions stay cached.
    """
    askers = {about(message.author) for message in situation.batch}
    kept = memories.kept(tx, situation.agent.id, situation.reach.sources | askers)
    about_me.give_to_turn(situation, kept)
    sections: list[str] = []
    rest: list[Memory] = []
    for whose, facts in by_place(kept, situation.conversation.audience).items():
        if facts:
            given = within_budget(facts)
            rest += facts[len(given) :]
            situation.has_read.update(fact.audience for fact in given)
            lines = [f"# Facts you saved {whose}", *map(_line, reversed(given))]
            if len(given) < len(facts):
                lines.append("Older facts are left out for lack of room. A search finds them.")
            sections.append("\n".join(lines))
    asked = " ".join(message.text[:MAX_ASKED] for message in reversed(situation.batch))
    if bearing := search.best(rest, asked, BEARING):
        situation.has_read.update(fact.audience for fact in bearing)
        heading = "Older facts that you saved, which may bear on this turn:"
        situation.asides.append("\n".join([heading, *map(_line, bearing)]))
    return "\n\n".join(sections)


def by_place(facts: Sequence[Memory], here: str) -> dict[str, list[Memory]]:
    """Sort the facts of places into the two groups that each have a budget."""
    facts = [fact for fact in facts if not memories.is_personal(fact)]
    return {
        "in other channels": [fact for fact in facts if fact.audience != here],
        "here": [fact for fact in facts if fact.audience == here],
    }


def is_shared(fact: Memory) -> bool:
    """Whether it is a channel's, and so may reach others, unlike a DM's or a private thread's."""
    return fact.audience == POOLED or bool(channel_of(fact.audience))


def remember(tx: Transaction, run: Run, agent: Agent, audience: str, text: str) -> Memory:
    """Save a fact. Saving a known fact again only makes it the newest."""
    kept = memories.kept(tx, agent.id, [audience])
    if known := next((memory for memory in kept if _same(memory.text, text)), None):
        known.saved_at = tx.now
        return known
    if len(kept) >= MAX_FACTS:
        raise Refusal(f"Memory here is full at {MAX_FACTS} facts. Forget one first.", "MEMORY_FULL")
    overruled = memories.overruled(tx, agent.id, [audience, POOLED])
    deleted = [each for each in overruled if each.forgotten and _same(each.text, text)]
    if run.kind == REFLECTION:
        _check_reflection(tx, run, overruled=bool(deleted))
    for outdated in deleted:
        memories.erase(tx, outdated)
    return memories.add(tx, agent.id, audience, text, run.id)


def audience_for(agent: Agent, here: Conversation) -> str:
    """What is taught in the terminal is meant for the team, so it belongs to main."""
    return agent.main_audience if spec_of(here.platform).is_local else here.audience


def forget(
    tx: Transaction, run: Run, agent: Agent, here: Conversation, reach: Reach, id: str
) -> None:
    asker = about_me.sole_asker(tx, run)
    if asker and (own := named(tx, agent, [about(asker.id)], id)):
        drop(tx, own, by_person=True, run=run)
        return
    memory = named(tx, agent, reach.sources, id)
    if memory is None or memory.forgotten:
        raise Refusal("You have no fact with that ID here.", NOT_FOUND)
    is_own = memory.audience in (audience_for(agent, here), POOLED)
    if not is_own and run.kind == REFLECTION:
        raise Refusal("Reflection changes only the main channel's facts.", FORBIDDEN)
    if memory.audience != here.audience and here.scope != "home":
        raise Refusal("That fact is another channel's. Forget it there, or at home.", FORBIDDEN)
    if run.kind == REFLECTION:
        _check_reflection(tx, run, overruled=memory.overruled)
    memory.run_id = run.id
    # Forgetting in a chat counts as a person's wish, or reflection would learn the fact again.
    drop(tx, memory, by_person=run.kind == CHAT)


def drop(tx: Transaction, memory: Memory, *, by_person: bool, run: Run | None = None) -> None:
    """Forget a fact. A channel's stays as a marked row, so that reflection can be kept from it."""
    if memories.is_personal(memory):
        about_me.take_back(tx, memory, run)
    if is_shared(memory):
        memory.forgotten = True
        memory.overruled = by_person
    else:
        memories.erase(tx, memory)


def restore(tx: Transaction, memory: Memory) -> None:
    memory.forgotten = False
    memory.overruled = True
    memory.saved_at = tx.now


def _check_reflection(tx: Transaction, run: Run, *, overruled: bool) -> None:
    if overruled:
        raise Refusal("People undid that change before. Do not make it again.", FORBIDDEN)
    if len(memories.changed_by(tx, run.agent_id, run.id)) >= MAX_REFLECTED:
        raise Refusal(f"One reflection changes at most {MAX_REFLECTED} facts.", FORBIDDEN)


def _line(memory: Memory) -> str:
    return quoted(f"[{memory_id(memory)}] {memory.text}")


def _same(one: str, other: str) -> bool:
    return one.casefold().rstrip(".") == other.casefold().rstrip(".")
