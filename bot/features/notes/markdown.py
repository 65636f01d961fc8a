"""The note as Markdown. `parse(render(blocks))` gives the same blocks, under new IDs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.token import Token

from bot.features.notes.blocks import (
    MAX_BLOCKS,
    MAX_JSON,
    Block,
    Blocks,
    Span,
    check,
    clean,
    is_safe_link,
    over_limit,
)
from bot.features.notes.inline import Reading, read_spans, write_lines

MAX_MARKDOWN = 3 * MAX_JSON
"""Leaves room for the escapes in a full note."""

RENUMBERED = "Numbered items were renumbered. To keep a number as text, type it like `3\\.`."

_NESTING = 50
_EMPTY = "&nbsp;"
_BULLETS = "•◦▪▫‣●○"
_BOX = r"\[([ xX]?)\](?:\s+|$)"
_TYPED_ITEM = re.compile(rf"^([ \t]*)(?:[{_BULLETS}]\s*|[-*+]?(?={_BOX}))")
_HARD_SPACE = re.compile(r"^([ \t]*(?:[-*+]|#{1,6}|\d+[.)]))\xa0")
_ITEM = re.compile(r"([ \t]*)(?:[-*+]|\d+[.)])\s")
_READS_AS_BLOCK = re.compile(rf"#{{1,6}}(\s|$)|[-+](\s|$)|>|~~~|[-=:|][-=:|\s]*$|[-+]?{_BOX}")


@dataclass(frozen=True)
class Parsed:
    blocks: Blocks
    notes: tuple[str, ...]
    """What was reduced or dropped, in sentences for the person."""


def parse(text: str, *, star_is_bold: bool = True) -> Parsed:
    """Read Markdown as people type it, or raise `NoteError`.

    With `star_is_bold`, `*this*` is bold, unless the text writes bold as `**this**` somewhere.
    """
    if len(text) > MAX_MARKDOWN or len(re.sub(r"[\W\d_]+", "", text)) > MAX_JSON:
        raise over_limit("A note", MAX_JSON, "characters")
    lines = _standard_lists(clean(text))
    reading = Reading(star_is_bold=star_is_bold and "**" not in text)
    tokens = _parser().parse("\n".join(lines), reading.env)
    if any(token.level >= _NESTING - 1 for token in tokens):
        raise over_limit("A note", _NESTING // 2 - 1, "levels of lists or quotes")
    if sum(token.type == "paragraph_open" for token in tokens) > 2 * MAX_BLOCKS:
        raise over_limit("A note", MAX_BLOCKS, "blocks")
    return Parsed(check(_blocks(tokens, lines, reading)), tuple(reading.notes))


def render(blocks: Sequence[Block]) -> str:
    """Write blocks as Markdown."""
    pieces: list[str] = []
    number, last_list = 0, None
    for block in blocks:
        number = number + 1 if block.type == "ordered" else 0
        this_list = {"bullet": "-", "todo": "-", "ordered": "."}.get(block.type)
        if pieces:
            pieces.append("\n" if this_list and this_list == last_list else "\n\n")
        pieces.append(render_block(block, number))
        last_list = this_list
    return "".join(pieces)


def render_block(block: Block, number: int = 1) -> str:
    """Write one block as Markdown. `number` is its place in an ordered list."""
    lines = write_lines(block.content)
    if block.type == "heading":
        title = re.sub(r"(?<!\S)(?=#+$)", r"\\", "<br>".join(lines))
        return f"{'#' * (block.level or 1)} {title}".rstrip()
    marker = {"paragraph": "", "ordered": f"{number}. "}.get(block.type, "- ")
    box = ("[x] " if block.checked else "[ ] ") if block.type == "todo" else ""
    # Two spaces end a line for every Markdown reader. Alone, they would end the block.
    ended = [f"{_as_text(line)}  " if line else "\\" for line in lines[:-1]]
    text = f"\n{' ' * len(marker)}".join([*ended, _as_text(lines[-1])])
    return f"{marker}{box}{text}".rstrip() or _EMPTY


def for_chat(rendered: str) -> str:
    """Remove the tags and empty lines that only keep a round trip exact. Chat would show them."""
    ours = rf"(?m)(\\.)|(<br>)|</?[bi]>|^{_EMPTY}$"
    return re.sub(ours, lambda found: found[1] or (" " if found[2] else ""), rendered)


def _as_text(line: str) -> str:
    """Escape the start of a line that would otherwise open a block."""
    if line and (line[0].isspace() or line[0] in _BULLETS):
        return f"&#{ord(line[0])};{line[1:]}"
    if _READS_AS_BLOCK.match(line):
        return f"\\{line}"
    return re.sub(r"^(\d{1,9})(?=[.)](\s|$))", r"\1\\", line)


class _Parser(MarkdownIt):
    """Takes `[label]: target` for a link's definition only if the target is a safe address.

    So a line such as `[Ann]: away` stays text.
    """

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return is_safe_link(url)


@cache
def _parser() -> MarkdownIt:
    """A parser for blocks only. Indenting makes no code block, since people rarely mean one."""
    options = {"maxNesting": _NESTING, "inline_definitions": True}
    parser = _Parser("commonmark", options).enable("table").disable(["code", "inline"])
    parser.block.ruler.at("table", _table_lines, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "give_up", _refuse_too_many_blocks)
    return parser


def _table_lines(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Find a table's lines without making its cells.

    The parser's own rule pads every row to the header's width, which takes quadratic time.
    """
    if not table(state, start, end, silent=True):
        return False
    if not silent:
        other_blocks = state.md.block.ruler.getRules("blockquote")
        line = start + 2
        while line < end and not state.isEmpty(line) and state.sCount[line] >= state.blkIndent:
            if any(opens(state, line, end, True) for opens in other_blocks):
                break
            line += 1
        state.push("table_lines", "table", 0).map = [start, line]
        state.line = line
    return True


def _refuse_too_many_blocks(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A rule that matches nothing. It counts attempts, to stop early on a hopeless text."""
    state.env["blocks"] = state.env.get("blocks", 0) + 1
    if state.env["blocks"] > 10 * MAX_BLOCKS:
        raise over_limit("A note", MAX_BLOCKS, "blocks")
    return False


def _standard_lists(text: str) -> list[str]:
    """The text's lines, with `•` and a bare `[ ]` turned into list items outside code."""
    code: set[int] = set()
    if "```" in text or "~~~" in text:
        for token in _parser().parse(text):
            if token.type == "fence" and token.map:
                code.update(range(*token.map))
    lines, margin = text.split("\n"), None
    for number, line in enumerate(lines):
        if number in code:
            continue
        line = _HARD_SPACE.sub(r"\1 ", _TYPED_ITEM.sub(r"\1- ", line))
        if item := _ITEM.match(line):
            # A list that is indented as a whole starts at the edge.
            margin = item[1] if margin is None else margin
            line = line.removeprefix(margin)
        elif line[:1].strip():
            margin = None
        lines[number] = line
    return lines


def _blocks(tokens: list[Token], lines: list[str], reading: Reading) -> Iterator[Block]:
    """Turn the parser's tokens into blocks, remarking on what the note cannot hold."""
    brackets = re.findall(r"\[([^\[\]]+)\]", "\n".join(lines))
    uses = Counter(label.casefold() for label in brackets)
    uses.subtract(each.meta["label"].casefold() for each in tokens if each.type == "definition")
    number = 0
    for at, token in enumerate(tokens):
        first, last = token.map or (0, 0)
        match token.type:
            case "heading_open":
                level = int(token.tag[1])
                if level > 3:
                    reading.remark("Headings below level 3 became level 3.")
                spans = read_spans(tokens[at + 1].content, reading)
                yield _block("heading", spans, level=min(level, 3))
            case "paragraph_open":
                parent = tokens[at - 1] if at else token
                yield from _text_block(tokens[at + 1].content, parent, reading)
            case "ordered_list_open":
                number = 0
            case "list_item_open":
                if token.info and int(token.info) not in (1, number := number + 1):
                    reading.remark(RENUMBERED)
                if token.level > 1:
                    reading.remark("Nested lists were flattened.")
                if tokens[at + 1].type == "list_item_close":
                    yield from _text_block("", token, reading)
            case "html_block":
                yield from _text_block(token.content, token, reading)
            case "definition" if uses[token.meta["label"].casefold()] < 1:
                # No link uses it, so it stays as text.
                text = "\n".join(lines[first:last])
                yield _block("paragraph", [Span(text=text[text.index("[") :])])
            case "fence":
                reading.remark("Code became plain text.")
                yield _block("paragraph", [Span(text=token.content or token.info)])
            case "table_lines":
                reading.remark("Tables became plain text.")
                rows = [row.strip(" \t>|") for row in (lines[first], *lines[first + 2 : last])]
                yield from _text_block("\n".join(rows), token, reading)
            case "blockquote_open":
                reading.remark("Quotes became plain text.")
            case "hr":
                reading.remark("Dividing lines were dropped.")


def _text_block(source: str, parent: Token, reading: Reading) -> Iterator[Block]:
    """Make a paragraph, list item or to-do, according to the token that holds the text."""
    if parent.type != "list_item_open":
        block = _block("paragraph", read_spans(source, reading))
        if block.content or source == _EMPTY:
            yield block
    elif box := re.match(_BOX, source):
        yield _block("todo", read_spans(source[box.end() :], reading), checked=box[1] in ("x", "X"))
    else:
        yield _block("ordered" if parent.info else "bullet", read_spans(source, reading))


def _block(type: str, spans: list[Span], **details: Any) -> Block:
    return Block.model_validate({"type": type, "content": spans, **details})
