"""Markdown as a tree of blocks, and a block's text as styled spans."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

Node = SyntaxTreeNode
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BREAK = re.compile(r"<br ?/?>")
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
    return Node(parser.parse(_NOT_IN_XML.sub("", markdown))).children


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
