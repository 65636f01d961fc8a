"""The tools with which the agent changes its soul and memory."""

from contextlib import suppress
from dataclasses import dataclass

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.features.soul import about_me, changes, memory
from bot.features.soul import text as soul_text
from bot.features.soul.text import MAX_SOUL
from bot.kernel import naming
from bot.kernel.access import editors
from bot.kernel.access.askers import behind
from bot.kernel.access.reach import is_wider, refresh
from bot.kernel.agents import Agent, Caller
from bot.kernel.call import action
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Outdated, Prepared, Result, at_home, has_note, tool
from platforms.content import Button
from store.engine.transaction import Transaction
from store.features import memories, souls
from store.run_kinds import CHAT, REFLECTION
from store.tables import Run

MAX_REFLECTED = 1_500
"""Characters in the lines that one reflection adds and removes."""


@tool(Arguments)
async def read_soul(job: Job, _: Arguments) -> Result:
    """Read your soul and its revision."""
    soul = await job.roost.db.read(changes.within, job.agent, job.reach)
    return {"revision": soul.revision, "content": soul.text}


class Update(Arguments):
    reason: str = Field(min_length=1, max_length=500)
    new: str = Field(default="", max_length=MAX_SOUL)
    old: str = Field(default="", max_length=MAX_SOUL)


@dataclass(frozen=True)
class _Proposal:
    update: Update
    diff: str
    deciders: tuple[str, ...]
    """Those of whom one must agree to it. Empty if nobody need."""


def _edited(tx: Transaction, run: Run, job: Job, update: Update) -> tuple[str, _Proposal]:
    """The soul's text with the edit made, and who must agree to that."""
    agent, after = job.agent, job.roost.redact(update.new)
    now = changes.current(tx, agent).text
    if update.old:
        text = soul_text.edited(now, update.old, after)
    else:
        text = soul_text.with_lesson(now, after)
    changes.check(text)
    beyond_lessons = soul_text.without_lessons(now) != soul_text.without_lessons(text)
    deciders: tuple[str, ...] = agent.owners  # On a connected machine, approvers are its people.
    if run.kind == REFLECTION:
        _check_reflection(tx, agent, run, now, text, beyond_lessons=beyond_lessons)
        is_trusted, deciders = not editors.are_listed(agent), editors.people(agent)
    else:
        is_trusted = behind(tx, run).are_owners(agent) and not beyond_lessons
        is_trusted &= not is_wider(tx, agent, agent.main(tx), than=job.conversation)
    if text == now or (is_trusted and not job.has_read_outside_text(tx)):
        deciders = ()
    return text, _Proposal(update, soul_text.diff(now, text), deciders)


async def _propose(job: Job, update: Update) -> _Proposal:
    if not (update.old or update.new):
        raise Refusal("Give `new`, the text to add, or `old` alone to remove that text.")
    await refresh(job.roost, await job.roost.db.read(job.agent.main))
    _, proposal = await job.write(_edited, job, update)
    return proposal


async def _consent_to_change(job: Job, proposal: _Proposal) -> Consent | None:
    if not proposal.deciders:
        return None
    return Consent(
        f"Change {job.agent.name}'s soul? {job.roost.redact(proposal.update.reason)}",
        proposal.diff,
        of=proposal.deciders,
        note="Every channel sees the soul, and those that may read main see its lessons too.",
        if_declined="The soul is unchanged: that needs approval, and nobody gave it.",
    )


@tool(
    Prepared(Update, _propose),
    when=lambda situation: at_home(situation) and has_note(situation),
    kinds=(CHAT, REFLECTION),
    asks=_consent_to_change,
    writes=True,
    listed=True,
)
async def update_soul(job: Job, proposal: _Proposal) -> Result:
    """From now on: change how you behave for good, when asked or on clear feedback. `new` is
    added as a lesson, or replaces the exact text `old`."""

    def write(tx: Transaction, run: Run) -> changes.Soul:
        text, now = _edited(tx, run, job, proposal.update)
        if now.deciders and not proposal.deciders:
            raise Outdated
        reflecting = run.kind == REFLECTION
        return changes.save(
            tx,
            job.agent,
            job.conversation,
            text,
            "reflection" if reflecting else "chat",
            job.roost.redact(proposal.update.reason),
            author_name="" if reflecting else run.requester_name,
            run_id=run.id,
        )

    return {"revision": (await job.write(write)).revision}


def _check_reflection(
    tx: Transaction, agent: Agent, run: Run, before: str, after: str, *, beyond_lessons: bool
) -> None:
    """Refuse a reflection's edit that is too large, is beyond the lessons, or was undone before."""
    purpose = soul_text.tidy(agent.config.purpose)
    if beyond_lessons or (purpose in before and purpose not in after):
        raise Refusal(f"Reflection writes only under “{soul_text.LESSONS}”.", FORBIDDEN)
    changed = soul_text.changed_lines(before, after)
    for undone in souls.undone(tx, agent.id):
        if changed & soul_text.changed_lines(undone.before, undone.after):
            raise Refusal("People undid that change before. Do not make it again.", FORBIDDEN)
    earlier = souls.made_by(tx, agent.id, run.id)
    in_all = soul_text.diff(earlier[-1].before if earlier else before, after, context=0)
    if len(in_all) > MAX_REFLECTED:
        raise Refusal(
            f"One reflection adds and removes at most {MAX_REFLECTED:,} characters of lines. "
            "Make a smaller edit.",
            FORBIDDEN,
        )


class Fact(Arguments):
    text: str = Field(max_length=memory.MAX_FACT)
    about_me: bool = False


@dataclass(frozen=True)
class _NewFact:
    text: str
    person: Caller | None
    """Whom it is to follow, in place of staying with this audience."""


async def _tidy(job: Job, fact: Fact) -> _NewFact:
    if not (text := " ".join(job.roost.redact(fact.text).replace("\0", "").split())):
        raise Refusal("`text` is empty. Give the fact in one sentence.")
    person = await job.write(about_me.subject_of, job.agent, text) if fact.about_me else None
    return _NewFact(text, person)


async def _consent_of_an_editor(job: Job, details: str) -> Consent | None:
    """A channel's memory may reach others. Reflection has read anyone's words, so it asks too."""
    agent = job.agent
    if job.conversation.setting != "channel" or not editors.are_listed(agent):
        return None
    if job.run.kind != REFLECTION:
        return await editors.consent_for(job, memory.CHANGE_IT, details)
    title = f"{agent.name} has reflected, and asks to {memory.CHANGE_IT}"
    return Consent(title, details, of=editors.people(agent))


async def _consent_to_remember(job: Job, fact: _NewFact) -> Consent | None:
    if fact.person:
        return about_me.consent(fact.person, fact.text)
    return await _consent_of_an_editor(job, f"Remember: {fact.text}")


@tool(Prepared(Fact, _tidy), asks=_consent_to_remember, writes=True, listed=True)
async def remember(job: Job, fact: _NewFact) -> Result:
    """Remember one short, lasting fact here, or with `aboutMe` wherever the asker talks to you.
    No secrets. To drop one: forget."""

    def write(tx: Transaction, run: Run) -> Result:
        here = memory.audience_for(job.agent, job.conversation)
        audience = memories.about(fact.person.id) if fact.person else here
        saved = memory.remember(tx, run, job.agent, audience, fact.text)
        id = memories.memory_id(saved)
        # A reflection reports its own changes, and a fact that was known already is no change.
        if memory.is_shared(saved) and run.kind != REFLECTION and saved.run_id == run.id:
            is_first = not any(each["buttons"] for each in run.postscripts)
            label, which = ("Undo", "") if is_first else (f"Undo {id}", f" (`{id}`)")
            undo = Button(label, action("delete_memory", id))
            add_postscript(run, f"🧠 Remembered{which}: {literal(saved.text)}", undo)
        return {"id": id}

    return await job.write(write)


class Which(Arguments):
    text: str = Field(max_length=2 * memory.MAX_FACT)


async def _id_meant(job: Job, which: Which) -> str:
    def read(tx: Transaction, run: Run) -> tuple[dict[str, str], set[str]]:
        asker = about_me.sole_asker(tx, run)
        audiences = job.reach.sources | ({memories.about(asker.id)} if asker else set())
        kept = memories.kept(tx, job.agent.id, audiences)
        return {memories.memory_id(fact): fact.text for fact in kept}, naming.ids_asked(tx, run.id)

    def quote(tx: Transaction, _: Run, ids: list[str]) -> dict[str, str]:
        found = (memory.named(tx, job.agent, job.reach.sources, id) for id in ids)
        facts = [fact for fact in found if fact]
        job.read_from(tx, [fact.audience for fact in facts])
        by_id = {memories.memory_id(fact): fact.text for fact in facts}
        return {id: f"{id} {text}" for id, text in by_id.items()}

    texts, asked = await job.write(read)
    with suppress(Refusal):
        return naming.pick(which.text, texts, noun="fact", asked=asked)
    # Only now, since a session that is shown a fact ends when it loses that fact's channel.
    choices = await job.write(quote, naming.closest(which.text, texts)[: naming.SUGGESTED])
    return naming.pick(which.text, texts, noun="fact", asked=asked, choices=choices)


async def _consent_to_forget(job: Job, id: str) -> Consent | None:
    fact = await job.roost.db.read(memory.named, job.agent, job.reach.sources, id)
    return await _consent_of_an_editor(job, f"Forget: {fact.text}") if fact else None


@tool(Prepared(Which, _id_meant), asks=_consent_to_forget, writes=True)
async def forget(job: Job, id: str) -> Result:
    """Forget a saved fact that is wrong or no longer wanted. `text`: some of its words."""
    await job.write(memory.forget, job.agent, job.conversation, job.reach, id)
    return {"forgotten": id}
