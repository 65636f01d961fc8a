"""Facts that follow one person to wherever they ask, such as the language to answer them in."""

from collections.abc import Sequence

from bot.base.refusal import FORBIDDEN, Refusal
from bot.kernel.access.askers import behind
from bot.kernel.agents import Agent, Caller
from bot.kernel.tools import Consent, Situation
from bot.runs.prompt import speaker
from store import sessions, summaries, taking_back
from store.engine.transaction import Transaction
from store.features import memories
from store.features.memories import Memory, about, memory_id
from store.reach import personal_fact
from store.run_kinds import CHAT
from store.tables import Run

BUDGET = 2_000
"""Characters of one person's facts. Every turn that answers them has them all."""
WHO_LEARNS_IT = (
    "I am given this wherever you ask me something, in channels too, and it then stays in my "
    "context for that conversation. So **anyone there may learn it**, guests included. "
    "The `memory` command lists and deletes it."
)


def sole_asker(tx: Transaction, run: Run) -> Caller | None:
    """The one person whose messages a run answers."""
    askers = behind(tx, run)
    return askers.only if run.kind == CHAT and askers.by_message else None


def subject_of(tx: Transaction, run: Run, agent: Agent, text: str) -> Caller:
    """Whom a new fact would be about. Raises a `Refusal` if it cannot be saved."""
    if not (person := sole_asker(tx, run)):
        raise Refusal("`aboutMe` needs a request from that one person. Have them ask.", FORBIDDEN)
    others = (fact.text for fact in memories.kept(tx, agent.id, [about(person.id)]))
    if sum(map(len, {text, *others})) > BUDGET:
        raise Refusal(
            f"Facts about one person can have {BUDGET:,} characters in all. Forget one first.",
            "MEMORY_FULL",
        )
    return person


def consent(person: Caller, text: str) -> Consent:
    return Consent(
        "Remember this about you, wherever you ask?",
        text,
        of=(person.id,),
        note=WHO_LEARNS_IT,
        if_declined="They did not confirm it, so it was not saved.",
    )


def give_to_turn(situation: Situation, newest_first: Sequence[Memory]) -> None:
    """Tell a turn the facts about those whom it answers. The instructions are everyone's."""
    names = {about(each.author): speaker(situation.agent, each) for each in situation.batch}
    for audience, name in names.items():
        if own := [fact for fact in reversed(newest_first) if fact.audience == audience]:
            situation.has_read.update(personal_fact(fact.id) for fact in own)
            heading = f"{name} asked you to keep this in mind when you answer them, and only them:"
            lines = [f"- [{memory_id(fact)}] {fact.text}" for fact in own]
            situation.asides.append("\n".join([heading, *lines]))


def take_back(tx: Transaction, fact: Memory, by: Run | None) -> None:
    """End the sessions that were given a fact. The run that forgets it may still finish."""
    given = summaries.with_dependents(tx, memories.sessions_given(tx, fact))
    if by and by.session_id in given:
        given.remove(by.session_id)
        sessions.archive(tx, sessions.get(tx, by.session_id))
    taking_back.end_sessions(tx, given)
