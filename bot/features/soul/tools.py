"""The tools with which the agent changes its soul and memory."""

from dataclasses import dataclass

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.features.soul import changes, memory
from bot.features.soul import text as soul_text
from bot.features.soul.text import CONFLICT, MAX_SOUL
from bot.kernel.access import editors
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Result, tool
from bot.runs import cards
from platforms.content import Button
from store.engine.database import Transaction
from store.features import machines, souls
from store.run_kinds import CHAT, REFLECTION
from store.tables import HOME, Card, Run, Scope

AT_HOME: tuple[Scope, ...] = ("home",)
MAX_REFLECTED = 1_500
"""Characters in the lines that one reflection adds and removes."""


@tool(Arguments)
async def read_soul(job: Job, _: Arguments) -> Result:
    """Read your soul and its revision."""
    soul = await job.roost.db.read(changes.current, job.agent)
    return {"revision": soul.revision, "content": soul.text}


class Edit(Arguments):
    before: str = Field(max_length=MAX_SOUL)
    after: str = Field(max_length=MAX_SOUL)


class Update(Arguments):
    reason: str = Field(min_length=1, max_length=500)
    after: str = Field(default="", max_length=MAX_SOUL, description="The new text")
    before: str = Field(default="", max_length=MAX_SOUL, description="Exact text to replace")
    # Sessions that began with this tool's earlier form still give these.
    revision: SkipJsonSchema[int | None] = None
    edits: SkipJsonSchema[list[Edit]] = Field(default_factory=list, max_length=20)

    def replacements(self) -> list[tuple[str, str]]:
        own = [(self.before, self.after)] if self.before or self.after else []
        return [(edit.before, edit.after) for edit in self.edits] + own


@dataclass(frozen=True)
class _NeedsApproval:
    """An edit that was not saved, because an owner must agree to it first."""

    diff: str


@tool(Update, scopes=AT_HOME, kinds=(CHAT, REFLECTION), writes=True, listed=True)
async def update_soul(job: Job, update: Update) -> Result:
    """Make a lasting change to how you behave, when asked or on clear feedback. Without `before`,
    it appends a line."""
    if not update.replacements():
        raise Refusal("Give `after`, the new text, or `before` alone to remove that text.")
    agent, redact = job.agent, job.roost.redact
    reason = redact(update.reason)

    def attempt(tx: Transaction, run: Run, approved: bool) -> changes.Soul | _NeedsApproval:
        soul = changes.current(tx, agent)
        if update.revision not in (None, soul.revision):
            raise Refusal(
                f"The soul is at revision {soul.revision}. Read it, and redo what still applies.",
                CONFLICT,
            )
        text = soul_text.edited(
            soul.text, ((old, redact(new)) for old, new in update.replacements())
        )
        changes.check(text)
        reflecting = run.kind == REFLECTION
        if reflecting:
            _check_reflection(tx, agent, run, soul.text, text)
        elif text != soul.text and not (approved or _owners_alone(tx, agent, run)):
            return _NeedsApproval(soul_text.diff(soul.text, text))
        return changes.save(
            tx,
            agent,
            job.conversation,
            text,
            "reflection" if reflecting else "chat",
            reason,
            author_name="" if reflecting else run.requester_name,
            run_id=run.id,
        )

    outcome = await job.write(attempt, False)
    while isinstance(outcome, _NeedsApproval):
        title = f"Change {agent.name}'s soul? {reason}"
        # Name the owners here, since `cards.approve` would ask a connected machine's people.
        owners: list[str] = [*agent.owners]
        card = await cards.wait_for(
            job, Card(kind="approval", title=title, details=outcome.diff, deciders=owners)
        )
        if card.state != "approved":
            raise Refusal(f"The soul is unchanged: it needs an owner. {card.verdict}", "DECLINED")
        outcome = await job.write(attempt, True)
    return {"revision": outcome.revision}


def _owners_alone(tx: Transaction, agent: Agent, run: Run) -> bool:
    """Whether only owners stand behind this run.

    A connected machine makes its run's tool calls, so its lender must be an owner too.
    """
    machine = machines.find(tx, run.machine) if run.machine else None
    return run.by_owner and (machine is None or machine.lender in agent.owners)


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


def _fact_at_home(job: Job, fact: Fact) -> str | None:
    return f"Remember: {fact.text}" if _may_need_an_editor(job) else None


@tool(Fact, asks=editors.consent(memory.CHANGE_IT, _fact_at_home), writes=True, listed=True)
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
    fact = await job.roost.db.read(memory.named, job.agent, [HOME], which.id)
    return (
        await editors.consent_for(job, memory.CHANGE_IT, f"Forget: {fact.text}") if fact else None
    )


@tool(Which, asks=_consent_to_forget, writes=True)
async def forget(job: Job, which: Which) -> Result:
    """Forget a saved fact that is wrong or no longer wanted."""
    await job.write(memory.forget, job.agent, job.conversation, which.id)
    return {"forgotten": which.id}
