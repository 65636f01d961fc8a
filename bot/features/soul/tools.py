"""The tools with which the agent changes its soul and memory."""

from dataclasses import dataclass

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.features.soul import changes, memory
from bot.features.soul import text as soul_text
from bot.features.soul.text import MAX_SOUL
from bot.kernel.access import editors
from bot.kernel.access.askers import behind
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Outdated, Prepared, Result, at_home, tool
from platforms.content import Button
from store.engine.database import Transaction
from store.features import souls
from store.run_kinds import CHAT, REFLECTION
from store.tables import Run

MAX_REFLECTED = 1_500
"""Characters in the lines that one reflection adds and removes."""


@tool(Arguments)
async def read_soul(job: Job, _: Arguments) -> Result:
    """Read your soul and its revision."""
    soul = await job.roost.db.read(changes.current, job.agent)
    return {"revision": soul.revision, "content": soul.text}


class Update(Arguments):
    reason: str = Field(min_length=1, max_length=500)
    after: str = Field(default="", max_length=MAX_SOUL, description="The new text")
    before: str = Field(default="", max_length=MAX_SOUL, description="Exact text to replace")


@dataclass(frozen=True)
class _Proposal:
    update: Update
    for_owner: str
    """The diff that an owner must agree to. Empty if none need."""


def _edited(tx: Transaction, run: Run, job: Job, update: Update) -> tuple[str, str]:
    """The soul's text with the edit made, and the diff if an owner must agree to it."""
    agent, redact = job.agent, job.roost.redact
    soul = changes.current(tx, agent)
    text = soul_text.edited(soul.text, update.before, redact(update.after))
    changes.check(text)
    if run.kind == REFLECTION:
        _check_reflection(tx, agent, run, soul.text, text)
    elif text != soul.text and not behind(tx, run).are_owners(agent):
        return text, soul_text.diff(soul.text, text)
    return text, ""


async def _propose(job: Job, update: Update) -> _Proposal:
    if not (update.before or update.after):
        raise Refusal("Give `after`, the new text, or `before` alone to remove that text.")
    _, for_owner = await job.write(_edited, job, update)
    return _Proposal(update, for_owner)


async def _consent_of_an_owner(job: Job, proposal: _Proposal) -> Consent | None:
    if not proposal.for_owner:
        return None
    return Consent(
        f"Change {job.agent.name}'s soul? {job.roost.redact(proposal.update.reason)}",
        proposal.for_owner,
        of=job.agent.owners,  # On a connected machine, the approvers are its people.
        if_declined="The soul is unchanged: it needs an owner, and none approved it.",
    )


@tool(
    Prepared(Update, _propose),
    when=at_home,
    kinds=(CHAT, REFLECTION),
    asks=_consent_of_an_owner,
    writes=True,
    listed=True,
)
async def update_soul(job: Job, proposal: _Proposal) -> Result:
    """Make a lasting change to how you behave, when asked or on clear feedback. Without `before`,
    it appends a line."""

    def write(tx: Transaction, run: Run) -> changes.Soul:
        text, for_owner = _edited(tx, run, job, proposal.update)
        if for_owner and not proposal.for_owner:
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


def _check_reflection(tx: Transaction, agent: Agent, run: Run, before: str, after: str) -> None:
    """Refuse a reflection's edit that is too large, is of protected text, or was undone before."""
    purpose = soul_text.tidy(agent.config.purpose)
    if soul_text.protected(before) != soul_text.protected(after) or (
        purpose in before and purpose not in after
    ):
        raise Refusal(
            "Reflection cannot change your purpose or boundaries. Write under another heading.",
            FORBIDDEN,
        )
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


def _may_need_an_editor(job: Job) -> bool:
    """A reflection needs none: only the config or an owner starts one."""
    return job.conversation.scope == "home" and job.run.kind != REFLECTION


async def _consent_to_remember(job: Job, fact: Fact) -> Consent | None:
    if not _may_need_an_editor(job):
        return None
    return await editors.consent_for(job, memory.CHANGE_IT, f"Remember: {fact.text}")


@tool(Fact, asks=_consent_to_remember, writes=True, listed=True)
async def remember(job: Job, fact: Fact) -> Result:
    """Save one short, lasting fact for later conversations with this audience. No secrets."""
    if not (text := " ".join(job.roost.redact(fact.text).replace("\0", "").split())):
        raise Refusal("`text` is empty. Give the fact in one sentence.")

    def write(tx: Transaction, run: Run) -> Result:
        saved = memory.remember(tx, run, job.agent, job.conversation, text)
        id = memory.memory_id(saved)
        # A reflection reports its own changes, and a fact that was known already is no change.
        if job.conversation.scope == "home" and run.kind != REFLECTION and saved.run_id == run.id:
            label = f"Undo {id}" if any(each["buttons"] for each in run.postscripts) else "Undo"
            undo = Button(label, action("delete_memory", id))
            add_postscript(run, f"🧠 Remembered (`{id}`): {literal(saved.text)}", undo)
        return {"id": id}

    return await job.write(write)


class Which(Arguments):
    id: str = Field(max_length=40)


async def _consent_to_forget(job: Job, which: Which) -> Consent | None:
    if not _may_need_an_editor(job) or not editors.are_listed(job.agent):
        return None
    fact = await job.roost.db.read(memory.named, job.agent, job.reach.sources, which.id)
    return (
        await editors.consent_for(job, memory.CHANGE_IT, f"Forget: {fact.text}") if fact else None
    )


@tool(Which, asks=_consent_to_forget, writes=True)
async def forget(job: Job, which: Which) -> Result:
    """Forget a saved fact that is wrong or no longer wanted."""
    await job.write(memory.forget, job.agent, job.conversation, job.reach, which.id)
    return {"forgotten": which.id}
