"""Parses Markdown from anyone into a tree of bounded size and depth.

markdown-it alone bounds neither: it pads short table rows with empty cells, and nests emphasis as
deeply as it was written. Here a table is one token, and a style is never nested in itself.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from platforms.markdown_emphasis import emphasis_in_any_script

MAX_NESTING = 20
_STYLE_TAGS = ("strong", "em", "s")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def new_parser() -> MarkdownIt:
    """Make a parser of CommonMark with tables and strikethrough, in which HTML is text."""
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": MAX_NESTING})
    parser.block.ruler.at("table", read_table, {"alt": ["paragraph", "reference"]})
    parser.core.ruler.push("flatten_styles", _flatten_styles)
    return parser.use(emphasis_in_any_script).enable(["table", "strikethrough"])


@cache
def block_parser() -> MarkdownIt:
    """The parser that finds where the blocks are, and leaves the text inside them unparsed."""
    return new_parser().disable(["inline", "reference", "mend_emphasis"])


def is_too_deep(token: Token) -> bool:
    """Whether the parser may have dropped what this list item or quotation holds."""
    return token.nesting == 1 and token.level >= MAX_NESTING - 1


def outside_code(markdown: str, change: Callable[[str], str]) -> str:
    """Apply `change` to each line that is not in a code block."""
    lines = re.split(r"\r\n?|\n", markdown)
    in_code: set[int] = set()
    for token in block_parser().parse(markdown):
        if token.type in ("fence", "code_block") and token.map:
            in_code.update(range(*token.map))
    return "\n".join(line if at in in_code else change(line) for at, line in enumerate(lines))


def in_paragraphs(markdown: str, change: Callable[[str], str]) -> str:
    """Like `outside_code`, but for each whole paragraph, since inline code may span its lines."""
    lines = re.split(r"\r\n?|\n", markdown)
    for token in reversed(block_parser().parse(markdown)):
        if token.type in ("inline", "table") and token.map:
            span = slice(*token.map)
            lines[span] = [change("\n".join(lines[span]))]
    return "\n".join(lines)


def table_rows(source: str) -> list[list[str]]:
    """Split a table token's content into the cells of its header and of each row."""
    header, _rule, *rows = source.split("\n")
    return [_cells(row) for row in (header, *rows)]


def _cells(row: str) -> list[str]:
    cells = _CELL_BORDER.split(row.removeprefix("|"))
    if len(cells) > 1 and not cells[-1]:
        cells.pop()
    return [cell.replace("\\|", "|").strip() for cell in cells]


def read_table(state: StateBlock, first: int, end: int, silent: bool) -> bool:
    """Read a table as one `table` token, whose content is its lines without their margins."""
    if not table(state, first, end, silent=True):
        return False
    if silent:
        return True
    outer_type = state.parentType
    state.parentType = "table"
    after = first + 2
    while after < end and _is_row(state, after, end):
        after += 1
    state.parentType = outer_type

    token = state.push("table", "table", 0)
    token.map = [first, after]
    token.content = "\n".join(_text_of(state, line) for line in range(first, after))
    state.line = after
    return True


def _is_row(state: StateBlock, line: int, end: int) -> bool:
    """A table goes on until a blank line, the end of its list item, or another kind of block."""
    if not _text_of(state, line) or state.sCount[line] < state.blkIndent:
        return False
    other_blocks = state.md.block.ruler.getRules("blockquote")
    starts_block = any(rule(state, line, end, True) for rule in other_blocks)
    return not starts_block and not state.is_code_block(line)


def _text_of(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].strip()


def _flatten_styles(state: StateCore) -> None:
    for token in state.tokens:
        if token.children:
            token.children = _without_repeated_styles(token.children)


def _without_repeated_styles(tokens: Sequence[Token]) -> list[Token]:
    """Drop the marks of bold inside bold, and the like, which change nothing that shows."""
    depths: Counter[str] = Counter()
    kept = []
    for token in tokens:
        if token.children:  # An image's label. Images nest at most `MAX_NESTING` deep.
            token.children = _without_repeated_styles(token.children)
        if token.tag in _STYLE_TAGS:
            was_open = depths[token.tag] > 0
            depths[token.tag] += token.nesting
            if was_open and depths[token.tag] > 0:
                continue
        kept.append(token)
    return kept
