"""Editing many blocks at once, in a form or a file, and editing the instructions."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.commands.call import Call, action, answer, command
from bot.commands.dispatch import COMMAND_ACTION
from bot.notes import drafts, forms, numbers, revisions
from bot.notes.access import GROUP, UNCHANGED, form_size, numbers_in, open_note, report, save
from bot.notes.blocks import MAX_JSON, Blocks, Conflict, NoteError, check, clean, over_limit, plain
from bot.notes.markdown import MAX_MARKDOWN, Parsed, parse, render, render_block
from bot.notes.matching import carry_ids
from bot.notes.merge import merge
from bot.notes.revisions import Note, Source
from bot.refusal import Refusal
from bot.wording import excerpt, fenced
from platforms.content import (
    Button,
    Field,
    FieldErrors,
    Form,
    Later,
    Menu,
    Option,
    Post,
    Private,
    Response,
    Upload,
)
from platforms.parts import shorten
from store import notes
from store.database import Transaction

SECTIONS_LISTED = 25
SECTION_FILL = 0.8
"""The rest of the form is room to type in."""

EXPORT = Button("Export", action(COMMAND_ACTION, GROUP, "export"))
IMPORT = Button("Import", action(COMMAND_ACTION, GROUP, "import"))


@command("edit", "Edit the note, or the section with block N, in a form", "n", group=GROUP)
def edit(call: Call) -> Response:
    note, limit = open_note(call), call.platform.limits.form_text
    if not call.text:
        text = render(note.blocks)
        if form_size(text) <= limit * SECTION_FILL or len(note.blocks) == 1:
            return _form(call, note, range(len(note.blocks)))
        return _section_list(call, note, 0)
    number, target = numbers.by_number(call, note, call.text)
    if target.block is None:
        raise Refusal(f"Block {number} has been removed since you saw it.")
    at = note.blocks.index(target.block)
    return _form(call, note, next(each for each in _sections(note.blocks, limit) if at in each))


def sections_button(call: Call) -> Response:
    [first] = numbers_in(call, 1)
    return replace(_section_list(call, open_note(call), first), replace=True)


def section_menu(call: Call) -> Response:
    open_note(call)
    revision, start, stop = numbers_in(replace(call, text=call.value), 3)
    return _form(call, revisions.at(call.tx, call.agent.id, revision), range(start, stop))


def save_form(call: Call) -> Response:
    open_note(call)
    revision, start, stop = numbers_in(call, 3)
    base, text = (
        revisions.at(call.tx, call.agent.id, revision).blocks,
        call.values.get(forms.TEXT, ""),
    )
    try:
        parsed = parse(text)
        edited = check(base[:start] + carry_ids(base[start:stop], parsed.blocks) + base[stop:])
        response = _merge_in(call, "form", text, base, edited, parsed.notes)
    except NoteError as error:
        return FieldErrors({forms.TEXT: error.message})
    drafts.settle(call, call.text.rpartition(":")[2])
    return response


@command("instructions", "Show or set how the agent keeps the note", "text", group=GROUP)
def instructions(call: Call) -> Response:
    note = open_note(call)
    if call.text:
        call.require_owner("change the note's instructions")
        return report(save(call, note, "command", note.blocks, call.text))
    if call.caller.owner and not call.public:
        return forms.instructions_form(call, note, note.instructions)
    shown = fenced(note.instructions) if note.instructions else "There are none yet."
    change = [Button("Edit", action(COMMAND_ACTION, GROUP, "instructions"))] * call.caller.owner
    return answer(f"**The note's instructions**, which only owners change\n\n{shown}", *change)


def instructions_form(call: Call) -> Response:
    note = open_note(call)
    call.require_owner("change the note's instructions")
    seen = revisions.at(call.tx, note.agent_id, *numbers_in(call, 1)).instructions
    text = "\n".join(clean(value) for _, value in sorted(call.values.items())).strip()
    # Joining the fields again must not count as an edit.
    if text == "\n".join(forms.in_pieces(seen, call.platform.limits.form_text)):
        return answer(UNCHANGED)
    try:
        revisions.check_instructions(text)
    except NoteError as error:
        return FieldErrors({forms.TEXT: error.message})
    drafts.settle(call, call.text.rpartition(":")[2])
    if note.instructions not in (seen, text):
        return drafts.keep(call, text, "Someone else changed the instructions meanwhile.")
    return report(save(call, note, "form", note.blocks, text))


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
    """Its name carries the revision that an import of it is merged from."""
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
            blocks = _known_again(later, note, edited)
            return _merge_in(later, "import", text, note.blocks, blocks, parsed.notes)

        return await call.roost.db.write(commit)

    return Later(finish)


def read_file(name: str, data: bytes) -> tuple[str, Parsed]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        fix = "Save it as Markdown in UTF-8, and import it again."
        raise Refusal(f"“{excerpt(name)}” is not UTF-8 text. {fix}") from None
    parsed = parse(text)
    if not parsed.blocks:
        raise Refusal(f"“{excerpt(name)}” holds no text, so the note stays as it is.")
    return text, parsed


def _known_again(call: Call, base: Note, edited: Blocks) -> Blocks:
    """A file may be imported, edited further and imported again. What it added keeps its IDs."""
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


def _merge_in(
    call: Call, source: Source, text: str, base: Blocks, edited: Blocks, remarks: Sequence[str]
) -> Private:
    note = open_note(call)
    try:
        merged = merge(base, note.blocks, edited)
    except Conflict as conflict:
        return drafts.keep(call, text, conflict.message, base, edited)
    return report(save(call, note, source, merged), remarks)


def _form(call: Call, note: Note, stretch: range) -> Response:
    text, limit = render(note.blocks[stretch.start : stretch.stop]), call.platform.limits.form_text
    if form_size(text) > limit:
        advice = "Export the note, edit the file and import it."
        return answer(f"A form here holds {limit:,} characters. {advice}", EXPORT, IMPORT)
    return forms.stretch_form(note, stretch, text)


def _section_list(call: Call, note: Note, first: int) -> Private:
    sections = list(_sections(note.blocks, call.platform.limits.form_text))
    options = tuple(
        Option(
            f"{each.start + 1}-{each.stop}: {shorten(plain(note.blocks[each.start]), 50)}",
            f"{note.revision}:{each.start}:{each.stop}",
        )
        for each in sections[first : first + SECTIONS_LISTED]
    )
    buttons = [
        Button(label, action("note_sections", other))
        for label, other in (
            ("Previous", first - SECTIONS_LISTED),
            ("Next", first + SECTIONS_LISTED),
        )
        if 0 <= other < len(sections)
    ]
    menus = (Menu("Section to edit", action("note_section"), options),) if options else ()
    text = "The note is too long for one form. Pick a section, or edit it as a file."
    return Private(Post(text, buttons=(*buttons, EXPORT, IMPORT), menus=menus))


def _sections(blocks: Blocks, form_text: int) -> Iterator[range]:
    """Stretches that start at a heading, or where the last one filled its form."""
    start = size = 0
    for at, block in enumerate(blocks):
        length = form_size(render_block(block, len(blocks))) + 2
        if at > start and (block.type == "heading" or size + length > form_text * SECTION_FILL):
            yield range(start, at)
            start, size = at, 0
        size += length
    if blocks:
        yield range(start, len(blocks))
