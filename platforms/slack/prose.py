"""Markdown from anyone, as blocks in which none of Slack's control markup is live.

Slack renders Markdown itself, but also resolves its own `<@…>` tokens there. In prose they are
escaped. An escape would show in code, so a passage with such code goes as rich text, which is
never parsed.
"""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from platforms.parts import length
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
OWN_BLOCKS = ("heading_open", "hr", "table_open", *CODE_BLOCKS)
LINK_SCHEMES = ("http://", "https://", "mailto:")
STYLES = {"strong": "bold", "em": "italic", "s": "strike"}

_parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_outliner = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


def blocks_of(markdown: str) -> list[Json]:
    markdown = re.sub(r"\r\n?", "\n", markdown)
    if not UNSAFE_IN_CODE.search(markdown) and markdown.count("|") < MAX_TABLE_COLUMNS:
        return _markdown(markdown)
    lines = markdown.split("\n")
    blocks, done = [], 0
    for node in SyntaxTreeNode(_parser.parse(markdown)).children:
        if node.map and any(map(_needs_rich_text, node.walk())):
            start, end = node.map
            blocks += _markdown("\n".join(lines[done:start]))
            blocks.append({"type": "rich_text", "elements": list(_rich_text(node, lines))})
            done = end
    return blocks + _markdown("\n".join(lines[done:]))


def fits(markdown: str) -> bool:
    if length(_escaped(markdown)) > MAX_CHARACTERS:
        return False
    blocks = blocks_of(markdown)
    kinds = [
        token.type
        for block in blocks
        if block["type"] == "markdown"
        for token in _outliner.parse(block["text"])
    ]
    # Slack makes a block of each heading, rule, table and piece of code, and of what follows it.
    expanded = len(blocks) + 2 * sum(kind in OWN_BLOCKS for kind in kinds)
    return (
        expanded <= MAX_BLOCKS
        and kinds.count("table_open") <= 1
        and kinds.count("tr_open") <= MAX_TABLE_ROWS
    )


def _escaped(markdown: str) -> str:
    return CONTROL.sub(lambda found: found[1] or "&lt;", markdown)


def _markdown(text: str) -> list[Json]:
    return [{"type": "markdown", "text": _escaped(text).strip("\n")}] if text.strip() else []


def _needs_rich_text(node: SyntaxTreeNode) -> bool:
    if node.type == "tr":
        return len(node.children) > MAX_TABLE_COLUMNS
    return node.type in (*CODE_BLOCKS, "code_inline") and bool(UNSAFE_IN_CODE.search(node.content))


def _rich_text(node: SyntaxTreeNode, lines: list[str]) -> Iterator[Json]:
    if node.type in CODE_BLOCKS:
        yield _preformatted(node.content.removesuffix("\n"))
    elif node.type == "table" and node.map:
        yield _preformatted("\n".join(lines[slice(*node.map)]))
    elif node.type in ("paragraph", "heading"):
        spans = list(_spans(node, {"bold": True} if node.type == "heading" else {}))
        parent = node.parent
        if parent and parent.type == "list_item" and not node.previous_sibling:
            marker = f"{parent.info}." if parent.info else "•"
            spans.insert(0, _span("    " * (parent.level // 2) + f"{marker} ", {}))
        quoted = parent and parent.type == "blockquote"
        if spans:
            yield {"type": "rich_text_quote" if quoted else "rich_text_section", "elements": spans}
    else:
        for child in node.children:
            yield from _rich_text(child, lines)


def _spans(node: SyntaxTreeNode, style: Json, url: str = "") -> Iterator[Json]:
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield _span("\n", {})
        elif child.type in STYLES:
            yield from _spans(child, {**style, STYLES[child.type]: True}, url)
        elif child.children:
            target = child.attrs.get("href") or child.attrs.get("src") or url
            yield from _spans(child, style, str(target))
        elif child.content:
            code = {"code": True} if child.type == "code_inline" else {}
            link = {"type": "link", "url": url} if url.startswith(LINK_SCHEMES) else {}
            yield _span(child.content, style | code) | link


def _span(text: str, style: Json) -> Json:
    return {"type": "text", "text": text} | ({"style": style} if style else {})


def _preformatted(text: str) -> Json:
    return {"type": "rich_text_preformatted", "elements": [_span(text or " ", {})]}
