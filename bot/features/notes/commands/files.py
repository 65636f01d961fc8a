"""The note as a Markdown file: exporting it, and importing it again."""

import asyncio
import re
from dataclasses import replace

from bot.base.documents import plain
from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.features.notes.commands.access import GROUP, open_note, require_editor
from bot.features.notes.commands.editing import merge_in
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import MAX_JSON, Blocks, over_limit
from bot.features.notes.document.markdown import MAX_MARKDOWN, Parsed, parse
from bot.features.notes.document.matching import carry_ids
from bot.features.notes.document.rendering import render
from bot.features.notes.document.revisions import Note
from bot.kernel.call import Call, action, answer, command
from platforms.content import Field, Form, Later, Post, Private, Response, Upload
from store.engine.database import Transaction
from store.features import notes


@command("export", "Get the note as a Markdown file", group=GROUP)
def export(call: Call) -> Response:
    note = open_note(call)
    if not note.blocks:
        return answer("The note is empty, so there is nothing to export.")
    text = (
        f"Revision {note.revision}. Import it under this name to merge your changes into the note."
    )
    return Private(Post(text, file=as_file(call.agent.key, note)))


def as_file(agent_key: str, note: Note) -> Upload:
    """The note as a file, whose name carries the revision that an import is merged from."""
    return Upload(f"{agent_key}-note-r{note.revision}.md", f"{render(note.blocks)}\n".encode())


@command("import", "Replace the note with a Markdown file", group=GROUP, takes_file=True)
def import_file(call: Call) -> Response:
    note = open_note(call)
    if not call.files:
        hint = "It replaces the note's blocks. History keeps the old ones."
        field = Field("file", "Markdown file", "file", hint=hint)
        return Form("Import a note", action("note_import"), (field,))
    if len(call.files) > 1:
        raise Refusal("Attach one file at a time.")
    [file] = call.files
    require_editor(call)
    if file.size > 4 * MAX_MARKDOWN:
        raise over_limit("A note", MAX_JSON, "characters")
    exported = re.match(rf"{re.escape(call.agent.key)}-note-r(\d{{1,9}})(?!\d)", file.name)
    if exported and notes.revision(call.tx, note.agent_id, int(exported[1])):
        note = revisions.at(call.tx, note.agent_id, int(exported[1]))

    async def finish() -> Private:
        data = await call.platform.download(file)
        text, parsed = await asyncio.to_thread(read_file, file.name, data)
        edited = await asyncio.to_thread(carry_ids, note.blocks, parsed.blocks)

        def commit(tx: Transaction) -> Private:
            later = replace(call, tx=tx)
            blocks = _reuse_imported_ids(later, note, edited)
            return merge_in(later, "import", text, note.blocks, blocks, parsed.notes)

        return await call.roost.db.write(commit)

    return Later(finish)


def read_file(name: str, data: bytes) -> tuple[str, Parsed]:
    if not (decoded := plain.decode(data)).is_text:
        raise Refusal(f"“{excerpt(name)}” is not text. Save it as Markdown, and import it again.")
    parsed = parse(decoded.text)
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
