"""Writes the note's blocks as Markdown.

`parse(render(blocks))` gives the same blocks, under new IDs. That takes HTML tags and entities in
rare cases, which chats and canvases would show as they are. They get the *portable* form instead.
"""

import re
from collections.abc import Sequence

from bot.base.wording import fenced
from bot.features.notes.document import tables
from bot.features.notes.document.blocks import LIST_ITEMS, Block, is_visible, plain, well_nested
from bot.features.notes.document.inline import write_lines
from bot.features.notes.document.markdown import BULLETS, EMPTY

_READS_AS_BLOCK = re.compile(
    r"#{1,6}(\s|$)|[-+](\s|$)|>|~~~|[-=:|][-=:|\s]*$|[-+]?\[[ xX]?\](?!\()"
)


def render(blocks: Sequence[Block]) -> str:
    nested = well_nested(blocks)
    return _join(nested, list_numbers(nested), portable=False)


def for_chat(blocks: Sequence[Block]) -> str:
    """Portable Markdown, without the empty blocks."""
    visible = well_nested(filter(is_visible, blocks))
    return _join(visible, list_numbers(visible), portable=True)


def with_separate_lists(blocks: Sequence[Block], numbers: Sequence[int]) -> str:
    """Portable Markdown in which bullets and to-dos never share a list."""
    return _join(blocks, numbers, portable=True, separate=True)


def list_numbers(blocks: Sequence[Block]) -> list[int]:
    """Each block's place in its numbered list, or 0 if it is not a numbered item."""
    numbers = []
    counts: dict[int, int] = {}
    for block in blocks:
        number = counts.get(block.indent, 0) + 1 if block.type == "ordered" else 0
        counts = {indent: count for indent, count in counts.items() if indent < block.indent}
        counts[block.indent] = number
        numbers.append(number)
    return numbers


def render_block(block: Block, number: int = 1, *, portable: bool = False, dash: str = "-") -> str:
    """Write one block, without its indent. `number` is its place in a numbered list."""
    match block.type:
        case "rule":
            return "---"
        case "code":
            return fenced(plain(block), block.language or "")
        case "table":
            return tables.portable(plain(block)) if portable else plain(block)
    lines = write_lines(block.content, portable=portable)
    if block.type == "heading":
        title = re.sub(r"(?<!\S)(?=#+$)", r"\\", (" " if portable else "<br>").join(lines))
        return f"{'#' * (block.level or 1)} {title}".rstrip()
    if block.type == "quote":
        paragraphs = [each.split("\n") for each in "\n".join(lines).split("\n\n")]
        text = "\n\n".join(_with_breaks(each, portable) for each in paragraphs)
        return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))
    if portable and block.type == "paragraph":
        paragraphs = [each.split("\n") for each in re.split("\n\n+", "\n".join(lines))]
        return "\n\n".join(_with_breaks(each, portable) for each in paragraphs)
    marker = _marker(block, number, dash)
    text = _with_breaks(lines, portable).replace("\n", "\n" + " " * len(marker))
    if block.type == "todo":
        return f"{marker}[{'x' if block.checked else ' '}] {text}".rstrip()
    return marker + (text or EMPTY)


def _marker(block: Block, number: int, dash: str) -> str:
    return {"paragraph": "", "ordered": f"{number}. "}.get(block.type, f"{dash} ")


def _join(
    blocks: Sequence[Block], numbers: Sequence[int], *, portable: bool, separate: bool = False
) -> str:
    pieces: list[str] = []
    margins = [""]
    """What goes before a line at each indent."""
    siblings: dict[int, Block] = {}
    """The last block at each indent that the next can follow."""
    previous: Block | None = None
    dash = "-"
    for block, number in zip(blocks, numbers, strict=True):
        siblings = {indent: each for indent, each in siblings.items() if indent <= block.indent}
        sibling = siblings.get(block.indent)
        types = {block.type, sibling.type} if sibling else {block.type}
        same_list = len(types) == 1 or (types == {"bullet", "todo"} and not separate)
        if separate and not same_list:
            # Another marker is the only thing that ends one bulleted list and starts the next.
            dash = "*" if dash == "-" and types == {"bullet", "todo"} else "-"
        if previous:
            is_tight = block.type in LIST_ITEMS and previous.type in LIST_ITEMS and same_list
            pieces.append("\n" if is_tight else "\n\n")
        margin = margins[block.indent]
        lines = render_block(block, number, portable=portable, dash=dash).split("\n")
        pieces.append("\n".join(margin + line if line else "" for line in lines))
        margins[block.indent + 1 :] = [margin + " " * len(_marker(block, number, dash))]
        siblings[block.indent] = previous = block
    return "".join(pieces)


def _with_breaks(lines: Sequence[str], portable: bool) -> str:
    """Join lines with two spaces, which end a line for every Markdown reader."""
    if portable:
        return "  \n".join(_as_text(line.strip()) for line in lines if line)
    # Alone on a line, two spaces would end the block.
    ended = [f"{_protected(line)}  " if line else "\\" for line in lines[:-1]]
    return "\n".join([*ended, _protected(lines[-1])])


def _protected(line: str) -> str:
    """Keep a line's indent, or a `•` that it starts with, from being read as layout."""
    if line and (line[0].isspace() or line[0] in BULLETS):
        return f"&#{ord(line[0])};{line[1:]}"
    return _as_text(line)


def _as_text(line: str) -> str:
    """Escape the start of a line that would otherwise open a block."""
    if _READS_AS_BLOCK.match(line):
        return f"\\{line}"
    return re.sub(r"^(\d{1,9})(?=[.)](\s|$))", r"\1\\", line)
