"""The agent's everyday edits of the note, each in one call and with no bookkeeping."""

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.notes.document import revisions
from bot.features.notes.document.diff import diff
from bot.features.notes.document.revisions import Author
from bot.features.notes.todos import todo_changes, todos
from bot.features.notes.todos.todo_changes import Origin, Update
from bot.features.notes.tools import adding
from bot.features.notes.tools.exact_tools import WRITERS, consents, mention_on_reply
from bot.kernel.access.addressing import Addressing
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Prepared, Result, has_note, tool
from platforms.ids import PersonId
from store.engine.database import Transaction
from store.features import automations
from store.run_kinds import AUTOMATION
from store.tables import Run


class Add(Arguments):
    text: str = Field(
        description='Markdown. A to-do is "- [ ] text", or "- [ ] @owner text by Friday"'
    )
    under: str | None = Field(None, description="A heading")


def _preview_addition(tx: Transaction, job: Job, add: Add) -> str:
    if job.run.kind == AUTOMATION:
        return ""  # Nobody is asked: its author has agreed beforehand, or the handler refuses.
    note = revisions.current(tx, job.agent.id)
    return diff(note.blocks, adding.add(tx, note.blocks, add.text, add.under).blocks)


def _require_confirmed(tx: Transaction, run: Run) -> None:
    automation = automations.confirmed_for(tx, run)
    if not (automation and automation.adds_to_note):
        raise Refusal("This automation was not saved to add to the note. Say so.", FORBIDDEN)


@tool(
    Add,
    when=has_note,
    kinds=(*WRITERS, AUTOMATION),
    asks=consents(_preview_addition),
    writes=True,
    listed=lambda situation: situation.session_kind in WRITERS,
)
async def add_to_note(job: Job, add: Add) -> Result:
    """Add text or to-dos to the team's shared note, when asked or when its instructions say so."""

    def write(tx: Transaction, run: Run) -> Result:
        if run.kind == AUTOMATION:
            _require_confirmed(tx, run)
        note = revisions.current(tx, job.agent.id)
        addition = adding.add(tx, note.blocks, job.roost.redact(add.text), add.under)
        author = Author("agent", job.agent.name)
        if saved := revisions.save(tx, job.roost.redact, note, author, addition.blocks):
            mention_on_reply(run, saved.number, saved.summary)
        return adding.result(tx, job.agent.id, addition, saved)

    return await job.write(write)


class Change(Arguments):
    id: str = Field(description="Such as T3, or its text")
    done: bool | None = None
    owner: str | None = Field(None, description='A name, or "none"')
    due: str | None = Field(None, description='A day, or "none"')


async def _resolve(job: Job, change: Change) -> tuple[str, Origin, Update]:
    """Look up the owner and the date. Models send an empty string for what they leave out."""
    addressing = await Addressing.for_job(job)
    origin = Origin(job.roost, job.agent, job.conversation, addressing.asker)
    mentioned = [PersonId(person.id).native for person in await addressing.mentioned_people()]
    update = await origin.read_update(change.done, change.owner, change.due, mentioned)
    return change.id, origin, update


def _preview_change(tx: Transaction, job: Job, change: tuple[str, Origin, Update]) -> str:
    id, _, update = change
    item = todos.find(tx, revisions.current(tx, job.agent.id), id)
    words = update.changing(item).in_words()
    return f"{item.id} {item.text}: {', '.join(words)}" if words else ""


@tool(
    Prepared(Change, _resolve),
    when=has_note,
    kinds=WRITERS,
    asks=consents(_preview_change),
    writes=True,
    listed=True,
)
async def update_todo(job: Job, change: tuple[str, Origin, Update]) -> Result:
    """Tick a to-do in the note, or set its owner or due date."""
    id, origin, update = change

    def write(tx: Transaction, run: Run) -> Result:
        note = revisions.current(tx, job.agent.id)
        item = todos.find(tx, note, id)
        changed = update.changing(item)
        saved = todo_changes.save(tx, origin, note, Author("agent", job.agent.name), item, update)
        now = todos.find(tx, revisions.current(tx, job.agent.id), item.id)
        if saved and changed.done is not None:
            mention_on_reply(run, saved.number, now.line)
        elif saved:
            add_postscript(run, f"📝 Note, revision {saved.number}: {now.line}.")
        return now.described()

    return await job.write(write)
