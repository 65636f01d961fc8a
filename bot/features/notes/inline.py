"""The Markdown inside one block: bold, italic, links and line breaks."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_inline import StateInline

from bot.features.notes.blocks import Span, is_safe_link

_ANGLE_LINK = re.compile(r"<((?:https?|mailto):[^\s<>|]+)\|([^<>\n]+)>")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_PROSE = re.compile(r"<\w+\s+\w[^=]*>")
"""Words in angle brackets, such as `<link to the plan>`, which only begin like a tag."""
_HREF = re.compile(r"""\shref\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)
_ASIDE = re.compile(r"<!(--|doctype\s)", re.IGNORECASE)
_EMPHASIS = {"b": "bold", "strong": "bold", "i": "italic", "em": "italic"}
_UNSEEN = ("script", "style")
_HTML = {*block_names, "a", "code", "font", "img", "kbd", "mark", "pre", "span", "sub", "sup", "u"}

_ENTITY = r"&(?=#?\w+;)"
_MARKUP = rf"\\(?![^\W_])|`|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])|<(?! )|{_ENTITY}|\](?=[(:])"
_IN_TEXT = re.compile(_MARKUP)
_IN_LABEL = re.compile(rf"[\[\]]|{_MARKUP}")
_IN_HREF = re.compile(rf"[\\()<>`]|{_ENTITY}")


@dataclass
class Reading:
    """What the blocks of one text share while it is read."""

    star_is_bold: bool
    env: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def remark(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def link(self, target: object) -> str | None:
        """Return the target if it is safe to link to, or else remark on it and return None."""
        href = str(target).strip().replace(" ", "%20")
        if is_safe_link(href):
            return href
        self.remark("Links that are not http, https or mailto were dropped.")
        return None


class _Parser(MarkdownIt):
    """Hands over every link as it was typed, for `Reading.link` to judge."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"maxNesting": 5})
    parser.inline.ruler.before("autolink", "angle_link", _angle_link)
    return parser


def _angle_link(state: StateInline, silent: bool) -> bool:
    """Parse `<https://example.com|label>`, the link syntax that some chats use."""
    link = _ANGLE_LINK.match(state.src, state.pos, state.posMax)
    if link and not silent:
        state.push("link_open", "a", 1).attrSet("href", link[1])
        state.push("text", "", 0).content = link[2]
        state.push("link_close", "a", -1)
    if link:
        state.pos = link.end()
    return link is not None


def read_spans(source: str, reading: Reading) -> list[Span]:
    """Parse one block's Markdown, and record in `reading` whatever had to be simplified."""
    spans: list[Span] = []
    depth = {"bold": 0, "italic": 0}
    href: str | None = None
    closed = [tag for tag in _UNSEEN if f"</{tag}" in source.lower()]
    hidden = False

    def add(text: str, link: str | None = None) -> None:
        if not hidden:
            bold, italic = depth["bold"] > 0, depth["italic"] > 0
            spans.append(Span(text=text, bold=bold, italic=italic, href=href or link))

    tokens = _parser().parseInline(source, reading.env)[0].children or []
    for at, token in enumerate(tokens):
        is_html = token.type == "html_inline" and not _PROSE.fullmatch(token.content)
        tag = _TAG.match(token.content) if is_html else None
        name, closing = (tag[2].lower(), bool(tag[1])) if tag else ("", False)
        if token.tag == "br" or name == "br":
            add("\n")
        elif token.tag in _EMPHASIS:
            starred = token.markup == "*" and reading.star_is_bold
            depth["bold" if starred else _EMPHASIS[token.tag]] += token.nesting
        elif name in _EMPHASIS:
            depth[_EMPHASIS[name]] = max(depth[_EMPHASIS[name]] + (-1 if closing else 1), 0)
        elif token.tag == "a":
            href = reading.link(token.attrs["href"]) if token.nesting > 0 else None
            if href and tokens[at + 1].type == "link_close":
                add(href)
        elif token.type == "image":
            reading.remark("Images became their description.")
            link = reading.link(token.attrs["src"])
            add(token.content or link or "", link)
        elif name in closed:
            reading.remark("Scripts and styles were dropped.")
            hidden = not closing
        elif name in _HTML or (is_html and _ASIDE.match(token.content)):
            reading.remark("HTML became plain text.")
            if name == "a":
                target = _HREF.search(token.content)
                href = reading.link(target[1].replace("&amp;", "&")) if target else None
            elif closing and name in block_names:
                add(" " if name in ("td", "th") else "\n")
        else:
            # Unknown tags end up here too: `List<String>` and `<your name>` are text.
            if token.type == "code_inline":
                reading.remark("Code became plain text.")
            add(token.content)
    return spans


def write_lines(spans: Sequence[Span]) -> list[str]:
    """Write spans as lines of Markdown. In normal form, no style crosses a line break."""
    text = ""
    for href, group in groupby(spans, key=lambda span: span.href):
        written = "".join(_styled(list(group), _IN_LABEL if href else _IN_TEXT))
        if href:
            # After an exclamation mark, a link would be an image.
            text = f"{text[:-1]}\\!" if text.endswith("!") else text
            written = f"[{written}]({_escape(href, _IN_HREF)})"
        text += written
    return text.split("\n")


def _escape(text: str, markup: re.Pattern[str]) -> str:
    return markup.sub(r"\\\g<0>", text)


def _styled(spans: list[Span], markup: re.Pattern[str]) -> Iterator[str]:
    """Write each span with stars and underscores, or with tags where those would be misread."""

    def touching(at: int, end: int) -> str:
        """The neighbouring span's character that would touch a marker, once it is written."""
        if not 0 <= at < len(spans):
            return " "
        return "*" if spans[at].bold or spans[at].italic else spans[at].text[end]

    for at, span in enumerate(spans):
        text = _escape(span.text, markup)
        before, after = touching(at - 1, -1), touching(at + 1, 0)
        if span.italic:
            text = (
                f"_{text}_"
                if _is_word_boundary(before) and _is_word_boundary(after)
                else f"<i>{text}</i>"
            )
        if span.bold:
            sides = ((before, text[0]), (after, text[-1]))
            clear = all(
                _is_word_boundary(out) or (edge.isalnum() and out != "*") for out, edge in sides
            )
            text = f"**{text}**" if clear else f"<b>{text}</b>"
        yield text


def _is_word_boundary(character: str) -> bool:
    if character in "*_":
        return False
    return character in " \t\n" or unicodedata.category(character).startswith(("P", "Zs"))
