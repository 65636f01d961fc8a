"""The note as a Markdown file: exporting it, and importing it again."""

import asyncio
import re
from dataclasses import replace

from bot.base.documents import plain
from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.features.notes.commands import drafts, sharing
from bot.features.notes.commands.access import (
    author_of,
    changing_command,
    open_note,
    reading_command,
    report,
    require_editor,
)
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import MAX_JSON, Blocks, Conflict, over_limit
from bot.features.notes.document.markdown import MAX_MARKDOWN, Parsed, parse_file
from bot.features.notes.document.matching import carry_ids
from bot.features.notes.document.merge import merge
from bot.features.notes.document.rendering import render
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todo_changes, todo_files, todos
from bot.features.notes.todos.todo_changes import Origin, Update
from bot.kernel.access.addressing import Named
from bot.kernel.call import Call, action, answer
from platforms.content import Field, Form, Later, Post, Private, Response, Upload
from store.engine.transaction import Transaction
from store.features import notes
from store.features.notes import NoteRevision

DETAILS_WAIT = (
    "Reopening sets no to-do's owner or date. For those, add them to a new export and import that."
)


@reading_command("export", "Get the note as a Markdown file")
def export(call: Call) -> Response:
    note = open_note(call)
    if not note.blocks:
        return answer("The note is empty, so there is nothing to export.")
    text = "Import it under this name to merge your changes into the note."
    return Private(Post(text, file=as_file(call.tx, call.agent.key, note)))


def as_file(tx: Transaction, agent_key: str, note: Note) -> Upload:
    """The note as a file, whose name carries the revision that an import is merged from."""
    text = render(todo_files.with_details(tx, note))
    return Upload(f"{agent_key}-note-r{note.revision}.md", f"{text}\n".encode())


async def _ask_to_confirm(call: Call) -> Private:
    [file] = call.files
    text, _ = await asyncio.to_thread(read_file, file.name, await call.platform.download(file))
    shown = call.roost.redact(text)
    return await call.roost.db.write(lambda tx: sharing.ask(replace(call, tx=tx), shown, "import"))


@changing_command("import", "Replace the note with a Markdown file", takes_file=True)
def import_file(call: Call) -> Response:
    note = open_note(call)
    if not call.files:
        hint = "It replaces the note's blocks. History keeps the old ones."
        field = Field("file", "Markdown file", "file", hint=hint)
        return Form("Import a note", action("note_import"), (field,))
    if len(call.files) > 1:
        raise Refusal("Attach one file at a time.")
    [file] = call.files
    if file.size > 4 * MAX_MARKDOWN:
        raise over_limit("A note", MAX_JSON, "characters")
    if sharing.needs_confirming(call):
        return Later(lambda: _ask_to_confirm(call))
    require_editor(call)
    exported = re.match(rf"{re.escape(call.agent.key)}-note-r(\d{{1,9}})(?!\d)", file.name)
    if exported and notes.revision(call.tx, note.agent_id, int(exported[1])):
        note = revisions.at(call.tx, note.agent_id, int(exported[1]))

    origin = Origin(
        call.roost, call.agent, call.conversation, Named(call.caller.id, call.caller.label)
    )

    async def finish() -> Private:
        data = await call.platform.download(file)
        text, parsed = await asyncio.to_thread(read_file, file.name, data)
        read = await todo_files.read_details(origin, note, parsed.blocks)
        edited = await asyncio.to_thread(carry_ids, note.blocks, tuple(read.blocks))
        blocks = await call.roost.db.read_long(
            lambda tx: _reuse_imported_ids(replace(call, tx=tx), note, edited)
        )

        def commit(tx: Transaction) -> Private:
            later = replace(call, tx=tx)
            current = open_note(later)
            try:
                merged = merge(note.blocks, current.blocks, blocks)
            except Conflict as conflict:
                reason = f"{conflict.message} {DETAILS_WAIT}" if read.updates else conflict.message
                return drafts.keep(later, text, reason, note.blocks, blocks)
            updates = {blocks[at].id: update for at, update in read.updates.items()}
            is_stale = current.revision != note.revision
            saved, remarks = _save(later, origin, current, merged, updates, is_stale)
            return report(saved, [*parsed.notes, *read.remarks, *remarks])

        return await call.roost.db.write(commit)

    return Later(finish)


def _save(
    call: Call,
    origin: Origin,
    note: Note,
    blocks: Blocks,
    updates: dict[str, Update],
    is_stale: bool,
) -> tuple[NoteRevision | None, list[str]]:
    """Save the blocks, and the owners and dates in `updates`, as one revision. Adds any remark."""
    there = [item for item in todos.items(call.tx, note) if item.block.id in updates]
    differing = [item for item in there if updates[item.block.id].changing(item) != Update()]
    ids = excerpt(", ".join(item.id for item in differing), 80)
    also, remarks = [], []
    if differing and is_stale:
        # Owners and dates have no history to tell the file's change from a later one in chat.
        updates = {id: updates[id] for id in updates.keys() - {item.block.id for item in there}}
        remarks.append(
            f"The owner and date of {ids} stay as they are, since the note has changed after this "
            "file was made. Export it again to change them."
        )
    elif differing:
        also.append(f"assigned or dated {ids}")
    author = author_of(call, "import")
    saved = revisions.save(call.tx, call.roost.redact, note, author, blocks, also=also)
    for item in todos.items(call.tx, revisions.current(call.tx, note.agent_id)):
        if update := updates.get(item.block.id):
            todo_changes.set_details(call.tx, origin, item, update.changing(item), quietly=True)
    return saved, remarks


def read_file(name: str, data: bytes) -> tuple[str, Parsed]:
    if not (decoded := plain.decode(data)).is_text:
        raise Refusal(f"“{excerpt(name)}” is not text. Save it as Markdown, and import it again.")
    parsed = parse_file(decoded.text)
    if not parsed.blocks:
        raise Refusal(f"“{excerpt(name)}” holds no text, so the note stays as it is.")
    if decoded.guess:
        parsed = replace(parsed, notes=(*parsed.notes, decoded.doubt))
    return decoded.text, parsed


def _reuse_imported_ids(call: Call, base: Note, edited: Blocks) -> Blocks:
    """Give blocks that an earlier import added their IDs back.

    A file may be imported, edited further and imported again, which must not add its blocks twice.
    """
    old = {block.id for block in base.blocks}
    added: dict[str, tuple[object, ...]] = {}
    for number in notes.made_by(call.tx, base.agent_id, call.caller.id, "import", base.revision):
        before, after = (revisions.at(call.tx, base.agent_id, n) for n in (number - 1, number))
        there = old | {block.id for block in before.blocks}
        added |= {block.id: block.meaning for block in after.blocks if block.id not in there}
    blocks = list(edited)
    for at, block in enumerate(edited):
        meaning = None if block.id in old else block.meaning
        if id := next((id for id in added if added[id] == meaning), None):
            blocks[at] = block.model_copy(update={"id": id})
            del added[id]
    return tuple(blocks)
