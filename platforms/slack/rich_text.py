"""Writes parsed Markdown as a `rich_text` block, whose text Slack shows and never parses."""

import re
from collections.abc import Iterator, Sequence

from markdown_it.tree import SyntaxTreeNode

from platforms.markdown_parser import is_too_deep
from platforms.slack.api import Json

SECTION, QUOTE, PREFORMATTED = "rich_text_section", "rich_text_quote", "rich_text_preformatted"
LINK_SCHEMES = ("http://", "https://", "mailto:")
BARE_LINK = re.compile(r"""(https?://[!#-;=?-~]*[\w/=#-])""", re.ASCII)
STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
RULE = "─" * 3


def block_of(passages: Sequence[SyntaxTreeNode], lines: list[str]) -> Json:
    """Make one block of top-level nodes. `lines` is the Markdown that they were parsed from."""
    elements: list[Json] = []
    for passage in passages:
        gap = "\n\n"
        for element in _passage(passage, lines):
            # Slack leaves no space between elements, so neighbours of one kind are joined.
            if elements and elements[-1]["type"] == element["type"] != PREFORMATTED:
                elements[-1]["elements"] += [_span(gap), *element["elements"]]
            else:
                elements.append(element)
            gap = "\n"
    return {"type": "rich_text", "elements": elements or [_element(SECTION, [_span(" ")])]}


def _passage(node: SyntaxTreeNode, lines: list[str]) -> Iterator[Json]:
    if node.map and any(map(is_too_deep, node.to_tokens())):
        yield _preformatted("\n".join(lines[slice(*node.map)]))
    else:
        yield from _elements(node, SECTION)


def _elements(node: SyntaxTreeNode, kind: str) -> Iterator[Json]:
    """Yield a block's paragraphs and code. List markers become text, and a table its source."""
    if node.type in ("fence", "code_block", "table"):
        yield _preformatted(node.content.removesuffix("\n"))
    elif node.type == "hr":
        yield _element(kind, [_span(RULE)])
    elif node.type in ("paragraph", "heading"):
        spans = list(_spans(node, {"bold": True} if node.type == "heading" else {}))
        parent = node.parent
        if parent and parent.type == "list_item" and parent.children[0] is node:
            marker = f"{parent.info}." if parent.info else "•"
            spans.insert(0, _span("    " * (parent.level // 2) + f"{marker} "))
        if spans:
            yield _element(kind, spans)
    else:
        for child in node.children:
            yield from _elements(child, QUOTE if node.type == "blockquote" else kind)


def _spans(node: SyntaxTreeNode, style: Json, url: str = "") -> Iterator[Json]:
    """Yield each run of text inside a node, with the style and link that it inherits."""
    for child in node.children:
        if child.type in ("softbreak", "hardbreak"):
            yield _span("\n")
        elif child.type in STYLES:
            yield from _spans(child, {**style, STYLES[child.type]: True}, url)
        elif child.children:
            target = child.attrs.get("href") or child.attrs.get("src") or url
            yield from _spans(child, style, str(target))
        elif child.type == "code_inline":
            yield _span(child.content, style | {"code": True}, url)
        else:
            # Slack makes no link of a bare address here, so that is done for it.
            for at, piece in enumerate(BARE_LINK.split(child.content)):
                if piece:
                    yield _span(piece, style, url or (piece if at % 2 else ""))


def _span(text: str, style: Json | None = None, url: str = "") -> Json:
    span: Json = {"type": "text", "text": text}
    if style:
        span["style"] = style
    if url.startswith(LINK_SCHEMES):
        span |= {"type": "link", "url": url}
    return span


def _element(kind: str, spans: list[Json]) -> Json:
    return {"type": kind, "elements": spans}


def _preformatted(text: str) -> Json:
    return _element(PREFORMATTED, [_span(text or " ")])
