"""Reads Markdown as the note's blocks. `rendering` writes them again."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from bot.base.refusal import Refusal
from bot.base.wording import fenced
from bot.features.notes.document import tables
from bot.features.notes.document.blocks import (
    MAX_BLOCKS,
    MAX_INDENT,
    MAX_JSON,
    Block,
    Blocks,
    Span,
    check,
    clean,
    is_language,
    is_safe_link,
    over_limit,
)
from bot.features.notes.document.inline import ParseContext, read_spans
from platforms.markdown_parser import read_table

T = TypeVar("T")

MAX_MARKDOWN = 3 * MAX_JSON
"""Leaves room for the escapes in a full note."""

RENUMBERED = "Numbered items were renumbered. To keep a number as text, type it like `3\\.`."

_NESTING = 50
EMPTY = "&nbsp;"
BULLETS = "•◦▪▫‣●○"
BOX = r"\[([ \xa0xX]?)\](?:\s+|$)"
_TYPED_ITEM = re.compile(rf"^([ \t]*)(?:[{BULLETS}]\s*|[-*+]?(?={BOX}))")
_HARD_SPACE = re.compile(r"^([ \t]*(?:[-*+]|#{1,6}|\d+[.)]))\xa0")
_ITEM = re.compile(r"([ \t]*)(?:[-*+]|\d+[.)])\s")


@dataclass(frozen=True)
class Parsed:
    blocks: Blocks
    notes: tuple[str, ...]
    """What was reduced or dropped, in sentences for the person."""
    losses: tuple[str, ...] = ()
    """Those of the notes that tell of something dropped."""


def parse(text: str, *, star_is_bold: bool = True) -> Parsed:
    """Read Markdown as people type it, or raise `NoteError`.

    With `star_is_bold`, `*this*` is bold, unless the text writes bold as `**this**` somewhere.
    """
    check_size(text)
    context = ParseContext(star_is_bold=star_is_bold and "**" not in text)
    return _parse_lines(_standard_lists(clean(text)), context)


def parse_file(text: str) -> Parsed:
    """Read a Markdown file, in which indenting makes code, as it does in the author's editor."""
    check_size(text)
    lines = clean(text).split("\n")
    parser = MarkdownIt("commonmark", {"maxNesting": _NESTING}).disable("inline")
    parser.block.ruler.before("code", "give_up", _refuse_too_many_blocks)
    for token in reversed(parser.parse("\n".join(lines))):
        if token.type != "code_block" or not token.map:
            continue
        first = token.content.partition("\n")[0]
        is_list = _ITEM.match(first) or _TYPED_ITEM.match(first)
        margin = lines[token.map[0]].removesuffix(first).expandtabs(4)[:-4]
        if not (is_list or margin.strip("> ") or first.lstrip().startswith(("```", "~~~"))):
            code = fenced(token.content.removesuffix("\n")).split("\n")
            lines[slice(*token.map)] = [margin + line for line in code]
    return parse("\n".join(lines))


def parse_strict(text: str) -> Parsed:
    """Read Markdown that a program wrote, in which `•` is text and `*this*` is italic."""
    check_size(text)
    return _parse_lines(clean(text).split("\n"), ParseContext(star_is_bold=False))


def check_size(text: str) -> None:
    """Refuse what cannot fit in a note, even without its blank space and its escapes."""
    padding = sum(map(text.count, " \t\r\n\\")) + len("&#32") * text.count("&#")
    if len(text) > MAX_MARKDOWN or len(text) - padding > MAX_JSON:
        raise over_limit("A note", MAX_JSON, "characters")


def or_refusal(reading: Callable[[], T]) -> T | Refusal:
    try:
        return reading()
    except Refusal as refusal:
        return refusal


def _parse_lines(lines: list[str], context: ParseContext) -> Parsed:
    tokens = _parser().parse("\n".join(lines), context.env)
    if any(token.level >= _NESTING - 1 for token in tokens):
        raise over_limit("A note", _NESTING // 2 - 1, "levels of lists or quotes")
    if sum(token.type == "paragraph_open" for token in tokens) > 2 * MAX_BLOCKS:
        raise over_limit("A note", MAX_BLOCKS, "blocks")
    blocks = check(_Reader(tokens, lines, context).blocks())
    return Parsed(blocks, tuple(context.notes), tuple(context.losses))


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
    parser.block.ruler.at("table", read_table, {"alt": ["paragraph", "reference"]})
    parser.block.ruler.before("table", "give_up", _refuse_too_many_blocks)
    return parser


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


class _Reader:
    """Turns the parser's tokens into blocks, remarking on what the note cannot hold."""

    def __init__(self, tokens: list[Token], lines: list[str], context: ParseContext) -> None:
        self._tokens = tokens
        self._lines = lines
        self._context = context
        self._item_counts: list[int] = []
        """For each list that is open, how many items it has had."""
        brackets = re.findall(r"\[([^\[\]]+)\]", "\n".join(lines))
        self._label_uses = Counter(label.casefold() for label in brackets)
        self._label_uses.subtract(
            token.meta["label"].casefold() for token in tokens if token.type == "definition"
        )

    def blocks(self) -> Iterator[Block]:
        at = 0
        while at < len(self._tokens):
            token = self._tokens[at]
            if token.type == "blockquote_open":
                end = at + 1
                while self._tokens[end].level > token.level:
                    end += 1
                yield self._quote(range(at + 1, end))
                at = end
            elif block := self._block_at(at):
                yield block
            at += 1

    def _block_at(self, at: int) -> Block | None:
        """The block that this token opens, if it opens one."""
        token = self._tokens[at]
        match token.type:
            case "heading_open":
                level = int(token.tag[1])
                if level > 3:
                    self._context.remark("Headings below level 3 became level 3.")
                return self._block("heading", self._text_after(at), level=min(level, 3))
            case "paragraph_open" if not at or self._tokens[at - 1].type != "list_item_open":
                return self._paragraph(self._tokens[at + 1].content)
            case "bullet_list_open" | "ordered_list_open":
                self._item_counts.append(0)
            case "bullet_list_close" | "ordered_list_close":
                self._item_counts.pop()
            case "list_item_open":
                return self._item(at)
            case "html_block" if not at or self._tokens[at - 1].type != "list_item_open":
                return self._paragraph(token.content)
            case "definition" if self._label_uses[token.meta["label"].casefold()] < 1:
                # No link uses it, so it stays as text.
                first, last = token.map or (0, 0)
                text = "\n".join(self._lines[first:last])
                return self._block("paragraph", [Span(text=text[text.index("[") :])])
            case "fence":
                return self._code(token)
            case "table":
                return self._block("table", [Span(text=tables.tidy(token.content, self._context))])
            case "hr":
                return self._block("rule", [])
        return None

    def _item(self, at: int) -> Block:
        typed_number = self._tokens[at].info
        self._item_counts[-1] += 1
        if typed_number and int(typed_number) not in (1, self._item_counts[-1]):
            self._context.remark(RENUMBERED)
        indent = len(self._item_counts) - 1
        if indent > MAX_INDENT:
            self._context.remark(f"Lists were nested at most {MAX_INDENT + 1} deep.")
        first = self._tokens[at + 1]
        source = first.content if first.type == "html_block" else ""
        if first.type == "paragraph_open":
            source = self._tokens[at + 2].content
        if box := re.match(BOX, source):
            spans = read_spans(source[box.end() :], self._context)
            return self._block("todo", spans, indent, checked=box[1] in ("x", "X"))
        spans = read_spans(source, self._context)
        return self._block("ordered" if typed_number else "bullet", spans, indent)

    def _paragraph(self, source: str) -> Block | None:
        block = self._block("paragraph", read_spans(source, self._context))
        return block if block.content or source == EMPTY else None

    def _code(self, fence: Token) -> Block:
        info = fence.info.strip()
        if is_language(info):
            return self._block("code", [Span(text=fence.content)], language=info)
        # In chat, people often begin the code on the line of its fence.
        return self._block("code", [Span(text=f"{info}\n{fence.content}")])

    def _quote(self, inside: range) -> Block:
        """One block for a whole quote. Any blocks in it become its lines."""
        spans: list[Span] = []
        for at in inside:
            token = self._tokens[at]
            if token.type not in ("paragraph_open", "inline", "paragraph_close"):
                self._context.remark("Lists and other blocks inside a quote became its lines.")
            if token.type == "list_item_open":
                spans.append(Span(text=f"{token.info}. " if token.info else "• "))
            elif token.type in ("inline", "html_block"):
                is_tight_item = self._tokens[at - 1].hidden
                spans += read_spans(token.content, self._context)
                spans.append(Span(text="\n" if is_tight_item else "\n\n"))
            elif token.type in ("fence", "table"):
                spans += [Span(text=token.content, code=True), Span(text="\n\n")]
            elif token.type == "definition":
                spans.append(Span(text=f"[{token.meta['label']}]: {token.meta['url']}\n"))
        return self._block("quote", spans)

    def _text_after(self, at: int) -> list[Span]:
        return read_spans(self._tokens[at + 1].content, self._context)

    def _block(
        self, type: str, spans: list[Span], indent: int | None = None, **details: Any
    ) -> Block:
        """A block that is inside every open list item, unless `indent` says otherwise."""
        indent = min(len(self._item_counts) if indent is None else indent, MAX_INDENT)
        return Block.model_validate({"type": type, "content": spans, "indent": indent, **details})
