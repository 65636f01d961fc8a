"""Adds Markdown to the end of the note, or of one of its sections."""

from dataclasses import dataclass

from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.features.notes import revisions, todos
from bot.features.notes.blocks import Block, Blocks, check, is_visible, plain
from bot.features.notes.markdown import parse
from store.database import Transaction
from store.notes import NoteRevision


@dataclass(frozen=True)
class Addition:
    blocks: Blocks
    """The whole note afterwards."""
    added: Blocks
    """The text's blocks: the new ones, or those that already said the same."""
    remarks: tuple[str, ...]


def add(note: Blocks, text: str, under: str | None) -> Addition:
    """Add the text, unless its place holds it already. A heading that is missing is made."""
    parsed = parse(text, star_is_bold=False)
    new = parsed.blocks
    if not any(map(is_visible, new)):
        raise Refusal(" ".join(["That has no text for the note.", *parsed.notes]))
    title = (under or "").strip().lstrip("#").strip()
    section = _section(note, title) if title else range(len(note))
    if section is None:
        heading = Block.model_validate({"type": "heading", "level": 2, "content": title})
        made = f"The note had no heading “{excerpt(title)}”, so it was added."
        return Addition(check((*note, heading, *new)), new, (made, *parsed.notes))
    wanted = [block.meaning for block in new]
    held = [block.meaning for block in note]
    for start in range(section.start, section.stop - len(new) + 1):
        if held[start : start + len(new)] == wanted:
            same = note[start : start + len(new)]
            return Addition(
                note, same, ("The note holds that already, so it was not added again.",)
            )
    return Addition(check((*note[: section.stop], *new, *note[section.stop :])), new, parsed.notes)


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


def _section(note: Blocks, title: str) -> range | None:
    """The blocks between the first heading with this title and the next heading."""
    headings = [at for at, block in enumerate(note) if block.type == "heading"]
    for at, end in zip(headings, [*headings[1:], len(note)], strict=False):
        if _key(plain(note[at])) == _key(title):
            return range(at + 1, end)
    return None


def _key(title: str) -> list[str]:
    return title.casefold().strip(": ").split()
