"""What changed between two revisions, for people to read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, get_args

from bot.base.wording import counted
from bot.features.notes.document.blocks import Block
from bot.features.notes.document.rendering import render_block

Kind = Literal["added", "changed", "ticked", "unticked", "moved", "removed"]
_NOUNS = {"todo": "to-do", "ordered": "numbered item", "code": "code block"}


@dataclass(frozen=True)
class Change:
    kind: Kind
    number: int
    """The block's place in the new note, from 1. For a removed block, in the old."""
    before: Block | None
    after: Block | None


def changes(old: Sequence[Block], new: Sequence[Block]) -> Iterator[Change]:
    """Yield a change for each block that differs, in reading order."""
    was, kept = {block.id: block for block in old}, {block.id for block in new}
    matcher = SequenceMatcher(None, list(was), [block.id for block in new], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for number, block in enumerate(old[old_start:old_end], old_start + 1):
            if block.id not in kept:
                yield Change("removed", number, block, None)
        for number, block in enumerate(new[new_start:new_end], new_start + 1):
            before = was.get(block.id)
            if (before is not block and before != block) or tag != "equal":
                yield Change(_kind(before, block), number, before, block)


def _kind(before: Block | None, after: Block) -> Kind:
    if before is None:
        return "added"
    if before == after:
        return "moved"
    if before.model_copy(update={"checked": after.checked}) == after:
        return "ticked" if after.checked else "unticked"
    return "changed"


def summary(old: Sequence[Block], new: Sequence[Block]) -> str:
    """One line, such as "added 2 to-dos, changed 1 heading"."""
    nouns: dict[Kind, list[str]] = {kind: [] for kind in get_args(Kind)}
    for change in changes(old, new):
        block = change.after or change.before
        assert block
        nouns[change.kind].append(_NOUNS.get(block.type, block.type))
    told = [
        f"{kind} {counted(len(each), each[0] if len(set(each)) == 1 else 'block')}"
        for kind, each in nouns.items()
        if each
    ]
    return ", ".join(told) or "no changes"


def diff(old: Sequence[Block], new: Sequence[Block]) -> str:
    """Lines for a `diff` code block. Empty when nothing changed."""
    lines = []
    for change in changes(old, new):
        lines.append(f"@@ block {change.number} {change.kind} @@")
        sides = [("-", change.before), ("+", change.after)]
        for sign, block in [(" ", change.after)] if change.kind == "moved" else sides:
            if block:
                # Beside the diff's own signs, a list's dash would read as a removal.
                text = render_block(block)
                text = f"•{text[1:]}" if block.type in ("bullet", "todo") else text
                lines += [
                    f"{sign} {'  ' * block.indent}{line}".rstrip() for line in text.split("\n")
                ]
    return "\n".join(lines)
