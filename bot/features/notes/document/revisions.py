"""Reading the note at any revision, and the one way to write it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bot.base.redaction import Redactor
from bot.base.refusal import NOT_FOUND, Refusal
from bot.features.notes.document.blocks import Blocks, check, clean, from_json, over_limit, to_json
from bot.features.notes.document.diff import summary
from bot.features.notes.document.rendering import render
from store.engine.transaction import Transaction
from store.features import notes, todos
from store.features.notes import NoteRevision

MAX_INSTRUCTIONS = 8_000
REMEMBERED = 8

_recent: dict[str, Blocks] = {}
"""Blocks by their stored text, so that no entry can be out of date."""
_recent_lock = threading.Lock()

Source = Literal[
    "agent", "command", "form", "message", "import", "canvas", "restore", "undo", "mcp"
]


@dataclass(frozen=True)
class Note:
    """The note at one revision. Revision 0 is the empty note that every agent starts with."""

    agent_id: str
    revision: int = 0
    blocks: Blocks = ()
    instructions: str = ""


@dataclass(frozen=True)
class Author:
    source: Source
    name: str = ""
    id: str = ""


def current(tx: Transaction, agent_id: str) -> Note:
    return at(tx, agent_id, notes.newest_number(tx, agent_id))


def at(tx: Transaction, agent_id: str, revision: int) -> Note:
    if revision == 0:
        return Note(agent_id)
    if stored := notes.content(tx, agent_id, revision):
        return Note(agent_id, revision, _blocks_of(stored.blocks), stored.instructions)
    newest = notes.newest_number(tx, agent_id)
    raise Refusal(f"The note has no revision {revision}. Its newest is {newest}.", NOT_FOUND)


def _blocks_of(stored: str) -> Blocks:
    """Read a revision's blocks. One of the last few that were read or saved costs nothing."""
    return _remember(stored, _recent.get(stored) or from_json(stored))


def _remember(stored: str, blocks: Blocks) -> Blocks:
    with _recent_lock:
        _recent.pop(stored, None)
        _recent[stored] = blocks
        if len(_recent) > REMEMBERED:
            del _recent[next(iter(_recent))]
    return blocks


def note_markdown(tx: Transaction, agent_id: str) -> str:
    """The note as it now stands. Empty if it holds nothing."""
    return render(current(tx, agent_id).blocks)


def check_instructions(typed: str) -> str:
    text = clean(typed).strip()
    if len(text) > MAX_INSTRUCTIONS:
        raise over_limit("The text of the instructions", MAX_INSTRUCTIONS, "characters")
    return text


def save(
    tx: Transaction,
    redact: Redactor,
    note: Note,
    author: Author,
    blocks: Blocks,
    instructions: str | None = None,
    *,
    also: Sequence[str] = (),
) -> NoteRevision | None:
    """Save the revision after `note`, which this transaction must have read as the current one.

    `also` names changes that are stored outside the blocks, such as a to-do's owner. Returns None
    if nothing would change. Secrets are taken out here, since forms and canvases do not pass
    through the outbox.
    """
    blocks = check(blocks)
    stored = to_json(blocks)
    if (redacted := redact(stored)) != stored:
        blocks, stored = from_json(redacted), redacted
    if instructions is None:
        instructions = note.instructions
    instructions = redact(check_instructions(instructions))

    changed = []
    if [block.meaning for block in blocks] != [block.meaning for block in note.blocks]:
        changed.append(summary(note.blocks, blocks))
    if instructions != note.instructions:
        changed.append("changed the instructions")
    changed += also
    if not changed:
        return None
    saved = NoteRevision(
        agent_id=note.agent_id,
        number=note.revision + 1,
        author=author.id,
        author_name=author.name,
        source=author.source,
        summary=", ".join(changed),
        saved_at=tx.now,
    )
    notes.append(tx, saved, stored, instructions)
    _remember(stored, blocks)
    tracked = {block.id for block in note.blocks if block.type == "todo"}
    new = [block.id for block in blocks if block.type == "todo" and block.id not in tracked]
    todos.track(tx, note.agent_id, new)
    return saved
