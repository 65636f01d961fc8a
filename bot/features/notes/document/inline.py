"""The Markdown inside one block: bold, italic, strikethrough, code, links and line breaks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_inline import StateInline

from bot.features.notes.document.blocks import Span, is_safe_link, normalise
from platforms.markdown_emphasis import emphasis_in_any_script

_ANGLE_LINK = re.compile(r"<((?:https?|mailto):[^\s<>|]+)\|([^<>\n]+)>")
_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_PROSE = re.compile(r"<\w+\s+\w[^=]*>")
"""Words in angle brackets, such as `<link to the plan>`, which only begin like a tag."""
_HREF = re.compile(r"""\shref\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)
_ASIDE = re.compile(r"<!(--|doctype\s)", re.IGNORECASE)
_STYLE_OF_TAG = {
    **dict.fromkeys(("b", "strong"), "bold"),
    **dict.fromkeys(("i", "em"), "italic"),
    **dict.fromkeys(("s", "del", "strike"), "strike"),
    "code": "code",
}
_UNSEEN = ("script", "style")
_HTML = {*block_names, "a", "font", "img", "kbd", "mark", "pre", "span", "sub", "sup", "u"}

_ENTITY = r"&(?=#?\w+;)"
_MARKUP = r"\\(?![^\W_])|`|~(?=~)|(?<=~)~|(?<! )\*|\*(?! )|(?<![^\W_])_|_(?![^\W_])"
_MARKUP += rf"|<(?! )|{_ENTITY}|\](?=[(:])"
_IN_TEXT = re.compile(_MARKUP)
_IN_LABEL = re.compile(rf"[\[\]]|{_MARKUP}")
_IN_HREF = re.compile(rf"[\\()<>`]|{_ENTITY}")

# Ways to write each style, the innermost first. Code has its backticks unless it is listed.
_MARKS = {"italic": "_{}_", "bold": "**{}**", "strike": "~~{}~~"}
_STARS = _MARKS | {"italic": "*{}*"}
_TAGS = {
    "code": "<code>{}</code>",
    "italic": "<i>{}</i>",
    "bold": "<b>{}</b>",
    "strike": "<s>{}</s>",
}


@dataclass
class ParseContext:
    """What the blocks of one text share while it is read."""

    star_is_bold: bool
    env: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """The notes that tell of something dropped, and not just put in another form."""

    def remark(self, note: str, *, lost: bool = False) -> None:
        if lost and note not in self.losses:
            self.losses.append(note)
        if note not in self.notes:
            self.notes.append(note)

    def link(self, target: object) -> str | None:
        """Return the target if it is safe to link to, or else remark on it and return None."""
        href = str(target).strip().replace(" ", "%20")
        if is_safe_link(href):
            return href
        self.remark("Links that are not http, https or mailto were dropped.", lost=True)
        return None


class _Parser(MarkdownIt):
    """Hands over every link as it was typed, for `ParseContext.link` to judge."""

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


@cache
def _parser() -> MarkdownIt:
    parser = _Parser("commonmark", {"maxNesting": 5}).enable("strikethrough")
    parser.use(emphasis_in_any_script)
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


def read_spans(source: str, context: ParseContext) -> list[Span]:
    """Parse one block's Markdown, and record in `reading` whatever had to be simplified."""
    spans: list[Span] = []
    depth = dict.fromkeys(_STYLE_OF_TAG.values(), 0)
    href: str | None = None
    closed = [tag for tag in _UNSEEN if f"</{tag}" in source.lower()]
    hidden = False

    def add(text: str, link: str | None = None, *, code: bool = False) -> None:
        if not hidden:
            styles = {style: count > 0 for style, count in depth.items()}
            styles["code"] |= code
            spans.append(Span(text=text, href=href or link, **styles))

    tokens = _parser().parseInline(source, context.env)[0].children or []
    for at, token in enumerate(tokens):
        is_html = token.type == "html_inline" and not _PROSE.fullmatch(token.content)
        tag = _TAG.match(token.content) if is_html else None
        name, closing = (tag[2].lower(), bool(tag[1])) if tag else ("", False)
        if token.tag == "br" or name == "br":
            add("\n")
        elif token.type == "code_inline":
            add(token.content, code=True)
        elif token.tag in _STYLE_OF_TAG:
            starred = token.markup == "*" and context.star_is_bold
            depth["bold" if starred else _STYLE_OF_TAG[token.tag]] += token.nesting
        elif name in _STYLE_OF_TAG:
            depth[_STYLE_OF_TAG[name]] = max(depth[_STYLE_OF_TAG[name]] + (-1 if closing else 1), 0)
        elif token.tag == "a":
            href = context.link(token.attrs["href"]) if token.nesting > 0 else None
            if href and tokens[at + 1].type == "link_close":
                add(href)
        elif token.type == "image":
            context.remark("Images became their description.", lost=True)
            link = context.link(token.attrs["src"])
            add(token.content or link or "", link)
        elif name in closed:
            context.remark("Scripts and styles were dropped.", lost=True)
            hidden = not closing
        elif name in _HTML or (is_html and _ASIDE.match(token.content)):
            context.remark("HTML became plain text.")
            if name == "a":
                target = _HREF.search(token.content)
                href = context.link(target[1].replace("&amp;", "&")) if target else None
            elif closing and name in block_names:
                add(" " if name in ("td", "th") else "\n")
        else:
            # Unknown tags end up here too: `List<String>` and `<your name>` are text.
            add(token.content)
    return spans


def write_lines(spans: Sequence[Span], *, portable: bool = False) -> list[str]:
    """Write spans as lines of Markdown. In normal form, no style crosses a line break.

    Where Markdown's own marks would be misread, the styles are written as HTML tags. `portable`
    text has no tags, and says what `portable_spans` gives.
    """
    if portable:
        return _portable(spans)[1].split("\n")
    text = _write(spans, _MARKS)
    return (text if _reads_back(text, spans) else _write(spans, _TAGS)).split("\n")


def portable_spans(spans: Sequence[Span]) -> tuple[Span, ...]:
    """The same text, with as much of its style as any Markdown reader can be given."""
    return _portable(spans)[0]


def _portable(spans: Sequence[Span]) -> tuple[tuple[Span, ...], str]:
    kept = _punctuation_outside(spans)
    for given_up in ("italic", "strike", "bold", "code"):
        for marks in (_MARKS, _STARS):
            if _reads_back(text := _write(kept, marks), kept):
                return kept, text
        kept = normalise([span.model_copy(update={given_up: False}) for span in kept])
    return kept, _write(kept, _MARKS)


def _punctuation_outside(spans: Sequence[Span]) -> tuple[Span, ...]:
    """Turn `**Note:**this` into `**Note**:this`, as no mark can close between sign and letter."""
    moved = []
    for at, span in enumerate(spans):
        letters = [n for n, character in enumerate(span.text) if character.isalnum()]
        if span.code or not letters:
            moved.append(span)
            continue
        follows_letter = at > 0 and spans[at - 1].text[-1].isalnum()
        precedes_letter = at + 1 < len(spans) and spans[at + 1].text[0].isalnum()
        start = letters[0] if follows_letter else 0
        end = letters[-1] + 1 if precedes_letter else len(span.text)
        moved += [
            Span(text=span.text[:start], href=span.href),
            span.model_copy(update={"text": span.text[start:end]}),
            Span(text=span.text[end:], href=span.href),
        ]
    return normalise(moved)


def _reads_back(text: str, spans: Sequence[Span]) -> bool:
    """Whether this Markdown means these spans, apart from the indents of its lines."""
    if not any(span.bold or span.italic or span.strike or span.code for span in spans):
        return True
    # The parser strips a line's indent, which `markdown.render` protects in the same way.
    protected = re.sub(r"(?m)^[^\S\n]", lambda space: f"&#{ord(space[0])};", text)
    return normalise(read_spans(protected, ParseContext(star_is_bold=False))) == tuple(spans)


def _write(spans: Sequence[Span], marks: Mapping[str, str]) -> str:
    pieces: list[str] = []
    for href, group in groupby(spans, key=lambda span: span.href):
        written = "".join(_styled(span, marks) for span in group)
        if href:
            # After an exclamation mark, a link would be an image.
            if pieces and pieces[-1].endswith("!"):
                pieces[-1] = f"{pieces[-1][:-1]}\\!"
            written = f"[{written}]({_escape(href, _IN_HREF)})"
        pieces.append(written)
    return "".join(pieces)


def _styled(span: Span, marks: Mapping[str, str]) -> str:
    if span.code and "code" not in marks:
        ticks = "`" * (1 + max(map(len, re.findall("`+", span.text)), default=0))
        space = " " if "`" in (span.text[0], span.text[-1]) else ""
        text = f"{ticks}{space}{span.text}{space}{ticks}"
    else:
        text = _escape(span.text, _IN_LABEL if span.href else _IN_TEXT)
    for style, form in marks.items():
        if getattr(span, style):
            text = form.format(text)
    return text


def _escape(text: str, markup: re.Pattern[str]) -> str:
    return markup.sub(r"\\\g<0>", text)
