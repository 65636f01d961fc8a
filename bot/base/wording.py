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
_BEFORE_AN_ADDRESS = re.compile(r"\](?=\(|:)")
_NUMBERED = re.compile(r"^(\d+)(?=[.)](?: |$))")


def literal(text: str) -> str:
    """Escape text so that it shows as typed, on one line."""
    return _NUMBERED.sub(r"\1\\", _MARKUP.sub(r"\\", " ".join(text.split())))


def unmasked(markdown: str) -> str:
    """Someone's Markdown with each link showing its address, for a post in the bot's name."""
    return _BEFORE_AN_ADDRESS.sub("] ", markdown)


def excerpt(text: str, limit: int = 80) -> str:
    """The start of a text, escaped, on one line."""
    return literal(shorten(" ".join(text.split()), limit))


def linked(label: str, link: str) -> str:
    """Link a label, which is Markdown. A link may also be a command to type, or empty."""
    if link.startswith("http"):
        return f"[{label}]({link})"
    return f"{label} (`{link}`)" if link else label


def fenced(text: str, language: str = "") -> str:
    """A code block, with a fence longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in text.splitlines() or [""])


def counted(number: int, noun: str) -> str:
    """Such as "1 message" or "1,200 messages"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def dollars(amount: float) -> str:
    """Such as "$1,200.50", or "$0.0042" for what would round to nothing in cents."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def listed(words: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]])) if words else ""
