"""Makes bold, italics and strikethrough work in scripts that put no spaces between words.

In CommonMark a mark between punctuation and a letter cannot close, so `**注意。**明天` shows its
asterisks. An invisible character between the punctuation and the mark mends that.
"""

import re
import unicodedata

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

_MARKS = re.compile(
    r"""
    `+[^`]*`+ | \\. | \]\([^()\s]*\) | <[^<>\s]*>  # Code, escapes and addresses hold no marks.
    | (?P<mark>\*+|~~+)
    """,
    re.VERBOSE,
)
_PLACEHOLDER = "\0"
"""The parser has replaced every NUL of the text by the time that these are put in."""


def mend_emphasis(text: str, filler: str) -> str:
    """Put `filler` inside each pair of marks that CommonMark would leave as text.

    `text` is one paragraph or line. Marks among ASCII alone, as in `f(x)**2`, are left alone.
    """
    if text.isascii():
        return text
    openers: dict[str, re.Match[str]] = {}
    gaps = []
    for found in _MARKS.finditer(text):
        if not (mark := found["mark"]):
            continue
        before, after = _neighbours(found)
        if mark in openers and not before.isspace():
            opener = openers.pop(mark)
            outside, inside = _neighbours(opener)
            if _is_blocked(inside, outside):
                gaps.append(opener.end())
            if _is_blocked(before, after):
                gaps.append(found.start())
        elif not after.isspace():
            openers[mark] = found
    cuts = sorted(gaps)
    return filler.join(
        text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)
    )


def emphasis_in_any_script(parser: MarkdownIt) -> None:
    """A markdown-it plug-in that reads such marks as emphasis, and leaves the text as it was."""
    parser.core.ruler.before("inline", "mend_emphasis", _add_placeholders)
    parser.core.ruler.after("inline", "unmend_emphasis", lambda state: _clean(state.tokens))


def _neighbours(mark: re.Match[str]) -> tuple[str, str]:
    """The characters before and after a mark. The text's ends count as spaces."""
    start, end = mark.span()
    return mark.string[max(start - 1, 0) : start] or " ", mark.string[end : end + 1] or " "


def _is_blocked(inside: str, outside: str) -> bool:
    is_punctuation = unicodedata.category(inside)[0] in "PS"
    is_letter = unicodedata.category(outside)[0] in "LMN"
    return is_punctuation and is_letter and not (inside + outside).isascii()


def _add_placeholders(state: StateCore) -> None:
    for token in state.tokens:
        if token.type == "inline":
            token.content = mend_emphasis(token.content, _PLACEHOLDER)


def _clean(tokens: list[Token]) -> None:
    for token in tokens:
        token.content = token.content.replace(_PLACEHOLDER, "")
        _clean(token.children or [])
