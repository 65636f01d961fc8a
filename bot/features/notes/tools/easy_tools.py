"""The agent's everyday edits of the note, each in one call and with no bookkeeping."""

from dataclasses import dataclass

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import Blocks, plain
from bot.features.notes.document.diff import diff
from bot.features.notes.document.markdown import Parsed
from bot.features.notes.document.revisions import Author, Note
from bot.features.notes.todos import todo_changes, todo_lines, todos
from bot.features.notes.todos.todo_changes import Origin, Update
from bot.features.notes.tools import adding
from bot.features.notes.tools.exact_tools import WRITERS, consents, mention_on_reply
from bot.kernel import naming
from bot.kernel.access.addressing import Addressing
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Prepared, Result, has_note, tool
from platforms.ids import PersonId
from platforms.parts import shorten
from store.engine.transaction import Transaction
from store.features import automations
from store.run_kinds import AUTOMATION
from store.tables import Run


class Add(Arguments):
    text: str = Field(
        description='Markdown. A to-do is "- [ ] text", or "- [ ] @owner text by Friday"'
    )
    under: str | None = Field(None, description="A heading")


@dataclass(frozen=True)
class _Adding:
    """A text whose to-dos' owners and dates have been read."""

    origin: Origin
    parsed: Parsed
    under: str | None
    updates: list[Update]

    def into(self, tx: Transaction, note: Note) -> adding.Addition:
        def has_same_owners(held: Blocks) -> bool:
            items = todos.items(tx, note, [block.id for block in held])
            pairs = zip(items, self.updates, strict=False)
            return all(not new.owner or old.todo.owner in ("", new.owner.id) for old, new in pairs)

        return adding.place(tx, note.blocks, self.parsed, self.under, has_same_owners)


async def _origin_of(job: Job) -> tuple[Origin, list[str]]:
    """Who asks, and the native IDs of those whom they mention."""
    addressing = await Addressing.for_job(job)
    origin = Origin(job.roost, job.agent, job.conversation, addressing.asker)
    return origin, [PersonId(person.id).native for person in await addressing.mentioned_people()]


async def _read_addition(job: Job, add: Add) -> _Adding:
    origin, mentioned = await _origin_of(job)
    parsed = await job.roost.db.read(adding.parse, job.roost.redact(add.text))
    if job.run.kind == AUTOMATION:
        # It notifies only those whom its author confirmed, so a name stays in the text.
        return _Adding(origin, parsed, add.under, [])
    parsed, updates = await todo_lines.take_details(origin, parsed, mentioned)
    return _Adding(origin, parsed, add.under, updates)


def _preview_addition(tx: Transaction, job: Job, add: _Adding) -> str:
    if job.run.kind == AUTOMATION:
        return ""  # Nobody is asked: its author has agreed beforehand, or the handler refuses.
    note = revisions.current(tx, job.agent.id)
    blocks = [block for block in add.parsed.blocks if block.type == "todo"]
    details = [
        f"{plain(block)}: {', '.join(update.in_words())}"
        for block, update in zip(blocks, add.updates, strict=False)
        if update.in_words()
    ]
    return "\n".join(filter(None, [diff(note.blocks, add.into(tx, note).blocks), *details]))


def _require_confirmed(tx: Transaction, run: Run) -> None:
    automation = automations.confirmed_for(tx, run)
    if not (automation and automation.adds_to_note):
        raise Refusal("This automation was not saved to add to the note. Say so.", FORBIDDEN)


@tool(
    Prepared(Add, _read_addition),
    when=has_note,
    kinds=(*WRITERS, AUTOMATION),
    asks=consents(_preview_addition),
    writes=True,
    listed=lambda situation: situation.session_kind in WRITERS,
)
async def add_to_note(job: Job, add: _Adding) -> Result:
    """Add text or to-dos to the note, when asked or when its instructions say so. To change or
    remove any: edit_note."""

    def write(tx: Transaction, run: Run) -> Result:
        if run.kind == AUTOMATION:
            _require_confirmed(tx, run)
        note = revisions.current(tx, job.agent.id)
        addition = add.into(tx, note)
        author = Author("agent", job.agent.name)
        ids = [block.id for block in addition.added]
        held = zip(todos.items(tx, note, ids), add.updates, strict=False)
        also = [f"changed {item.id}" for item, new in held if new.changing(item).in_words()]
        if saved := revisions.save(tx, job.roost.redact, note, author, addition.blocks, also=also):
            mention_on_reply(run, saved.number, saved.summary)
            items = todos.items(tx, revisions.current(tx, job.agent.id), ids)
            todo_changes.set_all(tx, add.origin, zip(items, add.updates, strict=False))
        return adding.result(tx, job.agent.id, addition, saved)

    return await job.write(write)


class Change(Arguments):
    done: bool | None = None
    owner: str | None = Field(None, description='A name, or "none"')
    due: str | None = Field(None, description='A day, or "none"')


class NamedChange(Change):
    text: str = Field(max_length=10_000)


def _todo_meant(tx: Transaction, job: Job, change: NamedChange) -> str:
    """The ID of the to-do. Of two with the same text, it is the open one, unless to reopen it."""
    listed = todos.items(tx, revisions.current(tx, job.agent.id))
    likely = [item for item in listed if item.is_open == (change.done is not False)]
    likely_texts = {item.text.casefold() for item in likely}
    others = [item for item in listed if item.text.casefold() not in likely_texts]
    asked = naming.ids_asked(tx, job.run.id)
    others += [item for item in listed if item.id.casefold() in asked]
    return naming.pick(
        change.text,
        {item.id: item.text for item in (*likely, *others)},
        noun="to-do",
        asked=asked,
        choices={item.id: f"{item.id} {shorten(item.text, 80)}" for item in listed},
    )


async def _resolve(job: Job, change: NamedChange) -> tuple[str, Origin, Update]:
    """Look up the to-do, owner and date. Models send an empty string for what they leave out."""
    id = await job.roost.db.read(_todo_meant, job, change)
    origin, mentioned = await _origin_of(job)
    update = await origin.read_update(change.done, change.owner, change.due, mentioned)
    return id, origin, update


def _preview_change(tx: Transaction, job: Job, change: tuple[str, Origin, Update]) -> str:
    id, _, update = change
    item = todos.find(tx, revisions.current(tx, job.agent.id), id)
    words = update.changing(item).in_words()
    return f"{item.id} {item.text}: {', '.join(words)}" if words else ""


@tool(
    Prepared(NamedChange, _resolve),
    when=has_note,
    kinds=WRITERS,
    asks=consents(_preview_change),
    writes=True,
    listed=True,
)
async def update_todo(job: Job, change: tuple[str, Origin, Update]) -> Result:
    """Tick off a to-do, or set its owner or due date. `text`: some of its words."""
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
            add_postscript(run, f"📝 Note: {now.line}.")
        return now.described()

    return await job.write(write)
