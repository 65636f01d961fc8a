"""Adds Markdown to the end of the note, or of one of its sections."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.base.wording import excerpt
from bot.features.notes.commands.access import parse_nonempty
from bot.features.notes.document import parsing, revisions
from bot.features.notes.document.blocks import Block, Blocks, check, plain
from bot.features.notes.document.markdown import Parsed
from bot.features.notes.todos import todos
from store.engine.transaction import Transaction
from store.features.notes import NoteRevision

HELD_ALREADY = "The note holds that already, so it was not added again."


@dataclass(frozen=True)
class Addition:
    blocks: Blocks
    """The whole note afterwards."""
    added: Blocks
    """The text's blocks: the new ones, or those that already said the same."""
    remarks: tuple[str, ...]


def add(tx: Transaction, note: Blocks, text: str, under: str | None) -> Addition:
    """Add the text, unless its place holds it already. A heading that is missing is made."""
    return place(tx, note, parse(tx, text), under)


def parse(tx: Transaction, text: str) -> Parsed:
    return parse_nonempty(tx, text, star_is_bold=False)


def place(
    tx: Transaction,
    note: Blocks,
    parsed: Parsed,
    under: str | None,
    is_same: Callable[[Blocks], bool] = lambda held: True,
) -> Addition:
    """Like `add`. Blocks with the same words hold the text already only if `is_same`."""
    new = parsed.blocks
    title = " ".join((under or "").strip().lstrip("#").split())
    if not title:
        start, end = 0, len(note)
    else:
        heading = parsing.parse(tx, f"## {title}", star_is_bold=False).blocks[0]
        # A title may be given as Markdown, or as the heading reads.
        titles = (title, plain(heading))
        # The text often opens with the very heading that it goes under.
        if _is_titled(new[0], titles):
            heading, new = new[0], new[1:]
        at = next((at for at, block in enumerate(note) if _is_titled(block, titles)), None)
        if at is None:
            made = f"The note had no heading “{excerpt(plain(heading))}”, so it was added."
            return Addition(check((*note, heading, *new)), new, (made, *parsed.notes))
        start = at + 1
        end = next((n for n in range(start, len(note)) if note[n].type == "heading"), len(note))
    wanted = [block.meaning for block in new]
    held = [block.meaning for block in note]
    # Text with a heading of its own begins in its place, but runs past the end of it.
    for at in range(start, end + 1):
        if held[at : at + len(new)] == wanted and is_same(note[at : at + len(new)]):
            return Addition(note, note[at : at + len(new)], (HELD_ALREADY,))
    return Addition(check((*note[:end], *new, *note[end:])), new, parsed.notes)


def result(
    tx: Transaction, agent_id: str, addition: Addition, saved: NoteRevision | None
) -> dict[str, object]:
    """What to tell a model or an editor once an addition has been saved."""
    note = revisions.current(tx, agent_id)
    added = {block.id for block in addition.added}
    told = {
        "revision": note.revision,
        "summary": saved.summary if saved else "no changes",
        "todos": [item.described() for item in todos.items(tx, note) if item.block.id in added],
        "remarks": " ".join(addition.remarks),
    }
    return {name: value for name, value in told.items() if value}


def _is_titled(block: Block, titles: tuple[str, ...]) -> bool:
    return block.type == "heading" and _key(plain(block)) in map(_key, titles)


def _key(title: str) -> list[str]:
    return title.casefold().strip(": ").split()
