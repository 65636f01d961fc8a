"""Turns Markdown from anyone into blocks in which none of Slack's control markup is live.

Slack renders Markdown itself, but also resolves its own `<@…>` tokens there. In prose they are
escaped. An escape would show in code, so a passage with such code goes as rich text, which Slack
never parses.
"""

import re
from functools import partial

from markdown_it.tree import SyntaxTreeNode

from platforms.markdown_emphasis import mend_emphasis
from platforms.markdown_parser import block_parser, new_parser, outside_code, table_rows
from platforms.parts import length, shorten
from platforms.slack import rich_text
from platforms.slack.api import Json

# With the longest footer, mentions and controls, these stay under Slack's 13,200 and 50.
MAX_CHARACTERS = 7500
MAX_BLOCKS = 45
MAX_TABLE_ROWS = 100
MAX_TABLE_COLUMNS = 20

OPENS_TOKEN = r"<(?=[@!#]|\w+:[^\s<>|`]*\|)"
CONTROL = re.compile(rf"(\\\\)|\\?{OPENS_TOKEN}")
UNSAFE_IN_CODE = re.compile(rf"{OPENS_TOKEN}|&(?:lt|gt|amp);")
CODE_BLOCKS = ("fence", "code_block")
OWN_BLOCKS = ("heading_open", "hr", "table", *CODE_BLOCKS)
ZERO_WIDTH_SPACE = "\u200b"

_PARSER = new_parser()


def blocks_of(markdown: str) -> list[Json]:
    """Make `markdown` blocks, with `rich_text` for each passage that those would show wrongly."""
    markdown = re.sub(r"\r\n?", "\n", markdown)
    lines = markdown.split("\n")
    has_unsafe_text = UNSAFE_IN_CODE.search(markdown) is not None
    has_wide_line = any(line.count("|") >= MAX_TABLE_COLUMNS for line in lines)
    if not has_unsafe_text and not has_wide_line:
        return _markdown(markdown)
    blocks: list[Json] = []
    done = 0
    for node in SyntaxTreeNode(_PARSER.parse(markdown)).children:
        if node.map and any(map(_needs_rich_text, node.walk())):
            start, end = node.map
            blocks += _markdown("\n".join(lines[done:start]))
            blocks.append(rich_text.block_of([node], lines))
            done = end
    return blocks + _markdown("\n".join(lines[done:]))


def rich_blocks_of(markdown: str) -> list[Json]:
    """Make the same text without `markdown` blocks, which webhooks refuse."""
    if not markdown.strip():
        return []
    passages = SyntaxTreeNode(_PARSER.parse(markdown)).children
    return [rich_text.block_of(passages, re.split(r"\r\n?|\n", markdown))]


def page_blocks_of(markdown: str) -> list[Json]:
    """Make a view's blocks: a header or divider for each heading or rule, and else rich text."""
    lines = re.split(r"\r\n?|\n", markdown)
    blocks: list[Json] = []
    for node in SyntaxTreeNode(_PARSER.parse(markdown)).children:
        title = "".join(each.content for each in node.walk() if each.type == "text")
        if node.type == "hr":
            blocks.append({"type": "divider"})
        elif node.type == "heading" and title:
            text = {"type": "plain_text", "text": shorten(title, 150), "emoji": False}
            blocks.append({"type": "header", "text": text})
        else:
            blocks.append(rich_text.block_of([node], lines))
    return blocks


def fits(markdown: str) -> bool:
    """Whether Slack takes this text in one post, beside any footer, mentions and controls."""
    if len(markdown) > MAX_CHARACTERS or length(_escaped(markdown)) > MAX_CHARACTERS:
        return False
    blocks = blocks_of(markdown)
    tokens = [
        token
        for block in blocks
        if block["type"] == "markdown"
        for token in block_parser().parse(block["text"])
    ]
    # Slack makes a block of each heading, rule, table and piece of code, and of what follows it.
    expanded = len(blocks) + 2 * sum(token.type in OWN_BLOCKS for token in tokens)
    # The line of dashes under a header is no row.
    row_counts = [token.content.count("\n") for token in tokens if token.type == "table"]
    return expanded <= MAX_BLOCKS and len(row_counts) <= 1 and sum(row_counts) <= MAX_TABLE_ROWS


def _escaped(markdown: str) -> str:
    """Escape Slack's tokens, and mend the emphasis that its parser would show as asterisks."""
    if not markdown.isascii() and ("*" in markdown or "~~" in markdown):
        markdown = outside_code(markdown, partial(mend_emphasis, filler=ZERO_WIDTH_SPACE))
    return CONTROL.sub(lambda found: found[1] or "&lt;", markdown)


def _markdown(text: str) -> list[Json]:
    return [{"type": "markdown", "text": _escaped(text).strip("\n")}] if text.strip() else []


def _needs_rich_text(node: SyntaxTreeNode) -> bool:
    if node.type == "table":
        rows = table_rows(node.content)
        if len(rows[0]) > MAX_TABLE_COLUMNS:
            return True
        return any(_has_unsafe_code(cell) for row in rows for cell in row)
    return node.type in (*CODE_BLOCKS, "code_inline") and bool(UNSAFE_IN_CODE.search(node.content))


def _has_unsafe_code(cell: str) -> bool:
    if "`" not in cell or not UNSAFE_IN_CODE.search(cell):
        return False
    return any(map(_needs_rich_text, SyntaxTreeNode(_PARSER.parseInline(cell)).walk()))
