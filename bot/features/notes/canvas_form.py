"""The note in the Markdown that a canvas is known to take.

That has no HTML, no list of mixed kinds, nothing but items inside a list, and no large table. The
note keeps its own form of whatever is simplified here.
"""

from collections.abc import Sequence

from bot.features.notes import tables
from bot.features.notes.blocks import LIST_ITEMS, Block, Blocks, BlockType, Span, is_visible, plain
from bot.features.notes.inline import portable_spans
from bot.features.notes.rendering import list_numbers, with_separate_lists

MAX_CELLS = 300


def canvas_markdown(blocks: Sequence[Block]) -> str:
    return with_separate_lists(as_shown(blocks), list_numbers(list(filter(is_visible, blocks))))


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
