"""The note in the Markdown that a canvas is known to take.

That has no HTML, no list of mixed kinds, nothing but items inside a list, and no large table. The
note keeps its own form of whatever is simplified here.
"""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b

from bot.features.notes.document import tables
from bot.features.notes.document.blocks import (
    LIST_ITEMS,
    Block,
    Blocks,
    BlockType,
    Span,
    is_visible,
    normalise,
    plain,
)
from bot.features.notes.document.inline import portable_spans
from bot.features.notes.document.rendering import list_numbers, with_separate_lists

MAX_CELLS = 300

_LABEL = re.compile(r" ?\((T\d+ · (?:[^()]|\([^()]*\))*)\)")


def canvas_markdown(blocks: Sequence[Block], labels: Mapping[str, str] | None = None) -> str:
    """`labels` holds, by block ID, what to show after each to-do that has an owner or a date."""
    shown = [_labelled(block, (labels or {}).get(block.id)) for block in as_shown(blocks)]
    return with_separate_lists(shown, list_numbers(list(filter(is_visible, blocks))))


def _labelled(block: Block, label: str | None) -> Block:
    # A label that someone has changed is part of the text, and is not shown a second time.
    if not label or _LABEL.search(plain(block)):
        return block
    return block.model_copy(
        update={"content": normalise([*block.content, Span(text=f" ({label})")])}
    )


def plain_label(label: str) -> str:
    """A label that reads back as it was written, whatever its owner is called.

    A bracket would end it early, and a canvas may respell an emoji or make a link of `ann.io`.
    """
    kept = "".join(
        character
        for character in unicodedata.normalize("NFC", label.replace("\ufe0f", ""))
        if unicodedata.category(character)[0] in "LMN" or character in " ·.,'’-_"
    )
    return " ".join(kept.replace(".", ". ").split())


def digest_of(label: str) -> str:
    """What is stored of a label. It names a person, whom a purge must be able to erase."""
    return blake2b(label.encode(errors="replace"), digest_size=8).hexdigest()


def without_labels(blocks: Sequence[Block], written: Collection[str]) -> Blocks:
    """The blocks that were read from a canvas, without the labels that have these digests."""

    def remove(found: re.Match[str]) -> str:
        return "" if digest_of(found[1]) in written else found[0]

    cleaned = []
    for block in blocks:
        spans = [s.model_copy(update={"text": _LABEL.sub(remove, s.text)}) for s in block.content]
        is_changed = tuple(spans) != block.content
        cleaned.append(
            block.model_copy(update={"content": normalise(spans)}) if is_changed else block
        )
    return tuple(cleaned)


def as_shown(blocks: Sequence[Block]) -> Blocks:
    """The blocks as a canvas holds them, under the same IDs."""
    shown: list[Block] = []
    outermost = 0
    """The least indent, in the note, among the items of the canvas's current list."""
    for block in filter(is_visible, blocks):
        if block.type in LIST_ITEMS and shown and shown[-1].type == block.type:
            outermost = min(outermost, block.indent)
            indent = min(block.indent - outermost, shown[-1].indent + 1)
        else:
            outermost = block.indent
            indent = 0
        shown.append(_simplified(block).model_copy(update={"indent": indent}))
    return tuple(shown)


def _simplified(block: Block) -> Block:
    if block.type == "table":
        kind: BlockType = "table" if tables.cell_count(plain(block)) <= MAX_CELLS else "code"
        return Block(id=block.id, type=kind, content=(Span(text=tables.portable(plain(block))),))
    if block.type == "code":
        return block
    return block.model_copy(update={"content": portable_spans(block.content)})
