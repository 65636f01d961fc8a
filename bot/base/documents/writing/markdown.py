"""Markdown as a tree of blocks, and a block's text as styled spans."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from bot.base.refusal import Refusal

Node = SyntaxTreeNode
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BREAK = re.compile(r"<br ?/?>")
_TIMES = re.compile(r"(?<=[0-9A-Za-z)])\*(?=[0-9A-Za-z(])")
_BOXES = {"[ ] ": "☐ ", "[x] ": "☒ ", "[X] ": "☒ "}


@dataclass(frozen=True)
class Span:
    text: str = ""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""


def blocks(markdown: str) -> list[Node]:
    parser = MarkdownIt("js-default")
    parser.inline.ruler.before("emphasis", "times", _times)
    text = _NOT_IN_XML.sub("", markdown)
    tokens = parser.parse(text)
    check_tables(text, tokens)
    return Node(tokens).children


def check_tables(text: str, tokens: Sequence[Token]) -> None:
    """Refuse a row with more cells than its header, since Markdown drops them."""
    lines = re.split(r"\r\n?|\n", text)
    width = 0
    for token in tokens:
        width = 0 if token.type == "table_open" else width + (token.type == "th_open")
        if token.type == "tr_open" and token.map and width:
            number = token.map[0]
            if len(re.split(r"(?<!\\)\|", lines[number].strip("| \t>"))) > width:
                raise Refusal(
                    f"Line {number + 1} has more cells than its header. Write a bar as \\|."
                )


def _times(state: StateInline, silent: bool) -> bool:
    """Keep the stars in `2*3*4`, which Markdown would make 234 with a slanted 3."""
    if not _TIMES.match(state.src, state.pos):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True


def spans(block: Node) -> list[Span]:
    """The text of a paragraph, a heading or a cell. A line break stays one, as in chat."""
    found = [span for span in _spans(block, Span()) if span.text]
    if found and not found[0].code and (box := _BOXES.get(found[0].text[:4])):
        found[0] = replace(found[0], text=box + found[0].text[4:])
    return found


def text_of(block: Node) -> str:
    return "".join(span.text for span in spans(block))


def rows_of(table: Node) -> list[list[Node]]:
    """A table's cells, the header's first."""
    return [row.children for part in table.children for row in part.children]


def alignment_of(cell: Node) -> str:
    """Either left, center or right."""
    return str(cell.attrs.get("style", "left")).removeprefix("text-align:")


def shares_of(rows: list[list[Node]]) -> list[float]:
    """The share of a table's width that each column needs."""
    needs = [
        min(40, max(len(text_of(cell)) for cell in column)) + 6
        for column in zip(*rows, strict=True)
    ]
    return [need / sum(needs) for need in needs]


def _spans(parent: Node, style: Span) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text":
                yield replace(style, text=_BREAK.sub("\n", _NOT_IN_XML.sub("", node.content)))
            case "code_inline":
                yield replace(style, text=node.content, code=True)
            case "softbreak" | "hardbreak":
                yield replace(style, text="\n")
            case "strong":
                yield from _spans(node, replace(style, bold=True))
            case "em":
                yield from _spans(node, replace(style, italic=True))
            case "s":
                yield from _spans(node, replace(style, struck=True))
            case "link":
                address = str(node.attrs["href"])
                is_safe = address.lower().startswith(("http://", "https://", "mailto:"))
                yield from _spans(node, replace(style, link=address if is_safe else ""))
            case "image":
                yield replace(style, text=f"[Picture: {node.content or node.attrs['src']}]")
            case _:
                yield from _spans(node, style)
