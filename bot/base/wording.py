"""Small pieces of Markdown that Roost's own messages are made of."""

import re

from platforms.parts import shorten

_MARKUP = re.compile(
    r"""
    (?=[\\`*\[\]<>~|])
    | (?<![^\W_])(?=_) | (?=_(?![^\W_]))    # Inside a word, an underscore means nothing.
    | (?=&\#?\w+;)                          # An entity.
    | ^(?=(?:\#{1,6}|\+|-+)(?:\ |$))        # A heading, a list or a rule.
    """,
    re.VERBOSE,
)
_NUMBERED = re.compile(r"^(\d+)(?=[.)](?: |$))")


def literal(text: str) -> str:
    """Text that shows as typed, on one line."""
    return _NUMBERED.sub(r"\1\\", _MARKUP.sub(r"\\", " ".join(text.split())))


def excerpt(text: str, limit: int = 80) -> str:
    return literal(shorten(" ".join(text.split()), limit))


def linked(label: str, link: str) -> str:
    """`label` is Markdown. The terminal's links are commands to type, and some posts have none."""
    if link.startswith("http"):
        return f"[{label}]({link})"
    return f"{label} (`{link}`)" if link else label


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
