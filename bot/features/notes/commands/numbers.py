"""Resolves the block numbers that people type.

A number means the block that this person last saw beside it, even if the note has changed since.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import counted, excerpt
from bot.features.notes.commands.access import how_to_type, number_in
from bot.features.notes.document.blocks import Block, Blocks, plain
from bot.features.notes.document.rendering import for_chat
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todos
from bot.kernel.call import Call
from store.features import notes

INDENT = "\u2003"
"""An em space, which chats do not collapse."""
_UNSURE = ""
"""Stored in place of a handle when a person may have seen either of two blocks by a number."""


@dataclass(frozen=True)
class Target:
    """What has become of a block that someone saw."""

    block: Block | None
    """None once it has been removed."""
    as_seen: bool

    def unchanged(self, call: Call) -> Block:
        """Return the block, or refuse if it was changed or removed after it was seen."""
        if self.block and self.as_seen:
            return self.block
        now = f"now reads:\n\n{quotation(self.block)}\n\n" if self.block else "is gone. "
        again = f"Look again with {how_to_type(call, 'show')}."
        raise Refusal(f"Nothing was done: the block that you saw {now}{again}")


def handle(block: Block) -> str:
    """A short name for a block and its present wording. Ticking a to-do does not change it."""
    spans = [span.model_dump(exclude_defaults=True) for span in block.content]
    wording = json.dumps([block.type, block.level, spans], sort_keys=True)
    return f"{block.id}:{blake2b(wording.encode(), digest_size=6).hexdigest()}"


def by_handle(note: Note, seen: str) -> Target:
    """Find what has become of the block that a `handle` names."""
    block = next((block for block in note.blocks if seen.startswith(block.id)), None)
    return Target(block, block is not None and handle(block) == seen)


def by_number(call: Call, note: Note, typed: str) -> tuple[int, Target]:
    """Find the block that the caller means by a typed number, or refuse.

    A number that they have never been shown counts in the note as it now stands. A to-do's short
    ID may stand for its number.
    """
    if todos.is_short_id(typed):
        return _by_short_id(call, note, typed)
    number = number_in(typed, "block")
    handles = notes.view(call.tx, note.agent_id, call.caller.id).handles
    if handles.get(str(number)) == _UNSURE:
        raise Refusal(
            f"Nothing was done: block {number} is no longer the one that you saw. "
            f"Look again with {how_to_type(call, 'show')}."
        )
    if seen := handles.get(str(number)):
        return number, by_handle(note, seen)
    if 1 <= number <= len(note.blocks):
        block = note.blocks[number - 1]
        if not any(seen.startswith(block.id) for seen in handles.values()):
            return number, Target(block, as_seen=True)
    size = counted(len(note.blocks), "block")
    cause = f"The note had no block {number} when you last saw it."
    raise Refusal(f"{cause} It now has {size}: {how_to_type(call, 'show')}.", NOT_FOUND)


def _by_short_id(call: Call, note: Note, typed: str) -> tuple[int, Target]:
    block = todos.find(call.tx, note, typed).block
    handles = notes.view(call.tx, note.agent_id, call.caller.id).handles
    seen = [each for each in handles.values() if each.startswith(block.id)]
    return note.blocks.index(block) + 1, Target(block, not seen or handle(block) in seen)


def saw_all(call: Call, blocks: Blocks) -> None:
    """Record that the caller was shown the whole note with these numbers.

    Others may or may not read a public listing, so where it differs from what they saw, that number
    becomes ambiguous for them.
    """
    listed = {str(number): handle(block) for number, block in enumerate(blocks, 1)}
    if call.public:
        for view in notes.views(call.tx, call.agent.id):
            view.handles = listed | {
                number: seen if _same_block(seen, listed.get(number, seen)) else _UNSURE
                for number, seen in view.handles.items()
            }
        notes.view(call.tx, call.agent.id, notes.ANYONE).handles = listed
    notes.view(call.tx, call.agent.id, call.caller.id).handles = listed


def _same_block(a: str, b: str) -> bool:
    return a.partition(":")[0] == b.partition(":")[0]


def saw(call: Call, numbered: Iterable[tuple[int, Block]]) -> None:
    """Record that the caller was shown these blocks beside these numbers."""
    view = notes.view(call.tx, call.agent.id, call.caller.id)
    view.handles = view.handles | {str(number): handle(block) for number, block in numbered}


def line(block: Block, place_in_list: int = 1) -> str:
    """A block as Markdown that can stand after its number."""
    if block.type == "rule":
        return "———"
    if block.type in ("code", "table"):
        return f"\n\n{for_chat([block])}\n\n"
    content = block.content
    if block.type == "heading":
        content = tuple(span.model_copy(update={"bold": True}) for span in content)
    text = for_chat([Block(type="paragraph", content=content)])
    marks = {
        "todo": "☑" if block.checked else "☐",
        "bullet": "•",
        "ordered": f"{place_in_list}\\.",
        "quote": "▎",
    }
    return INDENT * block.indent + f"{marks.get(block.type, '')} {text}".strip()


def quotation(block: Block) -> str:
    box = ("☑ " if block.checked else "☐ ") if block.type == "todo" else ""
    blank = "———" if block.type == "rule" else "(empty)"
    return f"> {box}{excerpt(plain(block), 200) or blank}"
