"""Tells the caller of a command what it did to the note."""

from collections.abc import Sequence

from bot.base.wording import counted
from bot.features.notes.commands import numbers
from bot.features.notes.commands.access import UNCHANGED
from bot.features.notes.document.blocks import Block
from bot.features.notes.document.revisions import Note
from bot.kernel.call import Call, answer
from platforms.content import Private
from store.features.notes import NoteRevision

QUOTED = 5


def confirm(
    saved: NoteRevision | None, did: str, quotations: Sequence[str], remarks: Sequence[str] = ()
) -> Private:
    """Say what was done, with the first few of the blocks' quotations and each remark once."""
    unquoted = len(quotations) - QUOTED
    parts = [
        f"{did}{':' if quotations else '.'}" if saved else UNCHANGED,
        "  \n".join(quotations[:QUOTED]),
        f"And {counted(unquoted, 'more block')}." if unquoted > 0 else "",
        " ".join(filter(None, dict.fromkeys(remarks))),
    ]
    return answer("\n\n".join(filter(None, parts)))


def number_added(call: Call, before: Note, blocks: Sequence[Block]) -> str:
    """Name the blocks that were appended to a note, and record that the caller saw the numbers."""
    first, last = len(before.blocks) + 1, len(before.blocks) + len(blocks)
    numbers.saw(call, enumerate(blocks, first))
    return f"block {first}" if first == last else f"blocks {first} to {last}"
