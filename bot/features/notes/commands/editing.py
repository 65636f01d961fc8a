"""Editing many blocks at once, in a form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.base.refusal import Refusal
from bot.features.notes.commands import drafts, forms, numbers
from bot.features.notes.commands.access import (
    GROUP,
    changing_command,
    numbers_in,
    open_note,
    report,
    save,
)
from bot.features.notes.commands.sharing import once_confirmed
from bot.features.notes.document import parsing, revisions
from bot.features.notes.document.blocks import Blocks, Conflict, NoteError, check, plain
from bot.features.notes.document.diff import diff
from bot.features.notes.document.markdown import Parsed
from bot.features.notes.document.matching import carry_ids
from bot.features.notes.document.merge import merge
from bot.features.notes.document.rendering import render, render_block
from bot.features.notes.document.revisions import Note, Source
from bot.kernel.call import Call, action, answer
from bot.kernel.dispatch import COMMAND_ACTION
from platforms.content import (
    MAX_OPTIONS,
    Button,
    FieldErrors,
    Menu,
    Option,
    Post,
    Private,
    Response,
)
from platforms.parts import length, shorten

SECTION_FILL = 0.8
"""The share of a form that a section may fill. The rest is room to type in."""

EXPORT = Button("Export", action(COMMAND_ACTION, GROUP, "export"))
IMPORT = Button("Import", action(COMMAND_ACTION, GROUP, "import"))


@changing_command("edit", "Edit the note, or the section with block N, in a form", "n")
def edit(call: Call) -> Response:
    note, limit = open_note(call), call.platform.limits.form_text
    if not call.text:
        text = render(note.blocks)
        if length(text) <= limit * SECTION_FILL or len(note.blocks) == 1:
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


def _read_form(call: Call) -> tuple[Blocks, Blocks, Parsed]:
    """The blocks that a form was opened on, those with its text put in, and that text parsed."""
    revision, start, stop = numbers_in(call, 3)
    base = revisions.at(call.tx, call.agent.id, revision).blocks
    parsed = parsing.parse(call.tx, call.values.get(forms.TEXT, ""))
    edited = check(base[:start] + carry_ids(base[start:stop], parsed.blocks) + base[stop:])
    return base, edited, parsed


def _changes(call: Call) -> str:
    try:
        base, edited, _ = _read_form(call)
    except NoteError:
        return ""  # The form shows the error.
    return diff(base, edited)


@once_confirmed(_changes, control="note_save")
def save_form(call: Call) -> Response:
    """Put the form's text in place of the blocks that it was opened with."""
    open_note(call)
    try:
        base, edited, parsed = _read_form(call)
        text = call.values.get(forms.TEXT, "")
        response = merge_in(call, "form", text, base, edited, parsed.notes)
    except NoteError as error:
        return FieldErrors({forms.TEXT: error.message})
    drafts.discard_reopened(call, call.text.rpartition(":")[2])
    return response


def merge_in(
    call: Call, source: Source, text: str, base: Blocks, edited: Blocks, remarks: Sequence[str]
) -> Private:
    """Merge an edit of `base` into the current note. On a conflict, keep `text` as a draft."""
    note = open_note(call)
    try:
        merged = merge(base, note.blocks, edited)
    except Conflict as conflict:
        return drafts.keep(call, text, conflict.message, base, edited)
    return report(save(call, note, source, merged), remarks)


def _form(call: Call, note: Note, block_range: range) -> Response:
    text, limit = (
        render(note.blocks[block_range.start : block_range.stop]),
        call.platform.limits.form_text,
    )
    if length(text) > limit:
        advice = "Export the note, edit the file and import it."
        return answer(f"A form here holds {limit:,} characters. {advice}", EXPORT, IMPORT)
    return forms.blocks_form(note, block_range, text)


def _section_list(call: Call, note: Note, first: int) -> Private:
    sections = list(_sections(note.blocks, call.platform.limits.form_text))
    options = tuple(
        Option(
            f"{each.start + 1}-{each.stop}: {shorten(plain(note.blocks[each.start]), 50)}",
            f"{note.revision}:{each.start}:{each.stop}",
        )
        for each in sections[first : first + MAX_OPTIONS]
    )
    buttons = [
        Button(label, action("note_sections", other))
        for label, other in (
            ("Previous", first - MAX_OPTIONS),
            ("Next", first + MAX_OPTIONS),
        )
        if 0 <= other < len(sections)
    ]
    menus = (Menu("Section to edit", action("note_section"), options),) if options else ()
    text = "The note is too long for one form. Pick a section, or edit it as a file."
    return Private(Post(text, buttons=(*buttons, EXPORT, IMPORT), menus=menus))


def _sections(blocks: Blocks, form_text: int) -> Iterator[range]:
    """Split the note into ranges of blocks, at each heading and wherever a form is full."""
    start = size = 0
    for at, block in enumerate(blocks):
        needed = length(render_block(block, len(blocks))) + 4 * block.indent + 2
        is_full = size + needed > form_text * SECTION_FILL
        # A section that began inside a list item would lose its nesting.
        if at > start and not block.indent and (block.type == "heading" or is_full):
            yield range(start, at)
            start, size = at, 0
        size += needed
    if blocks:
        yield range(start, len(blocks))
