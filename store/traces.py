"""Finding a person's name and words in text that is not theirs, and taking them out."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

SOMEONE = "someone"
ERASED = "(erased)"
OPENING = 5
"""A text is recognised by this many of its first words, since Roost often quotes only those."""
SHORTEST = 4


class Traces:
    """What one person is called and has written, however Markdown has since escaped it."""

    def __init__(self, names: Iterable[str], texts: Iterable[str], others: Iterable[str]) -> None:
        """`others` are other people's names, so that purging Ada leaves Ada King alone."""
        self.names = {name for name in names if name.strip()}
        longer = {other for other in others if any(name in other for name in self.names)}
        spellings = sorted(self.names | longer, key=len, reverse=True)
        self._is_theirs = [name in self.names for name in spellings]
        either = "|".join(f"({_escaped_or_not(name)})" for name in spellings) or "(?!)"
        self._name = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])")
        openings = (tuple(_words(text)[:OPENING]) for text in texts)
        self._openings = {each for each in openings if len("".join(each)) >= SHORTEST}

    def are_in(self, value: Any) -> bool:
        """Whether a text, or any text within JSON, names or quotes the person."""
        return any(self._cleaned(text) != text for text in strings(value))

    def is_credited_in(self, value: Any) -> bool:
        """Whether a text is the person's name, or says that something was done by them.

        It is the test for what someone else wrote, where "Mark the beds" names nobody.
        """
        return any(
            (text != SOMEONE and self.without_name(text) == SOMEONE)
            or self._unnamed(text, after="by ") != text
            for text in strings(value)
        )

    def without_any(self, value: Any) -> Any:
        """Replace the name, and the whole of each text that quotes the person."""
        return _mapped(value, self._cleaned)

    def without_mentions(self, value: Any) -> Any:
        """Replace the name where it follows an @, which is how Roost writes a mention."""
        return _mapped(value, lambda text: self._unnamed(text, after="@"))

    def without_name(self, text: str) -> str:
        return self._unnamed(text, after="")

    def _cleaned(self, text: str) -> str:
        words = _words(text) if self._openings else []
        spans = (
            tuple(words[start : start + length])
            for start in range(len(words))
            for length in range(1, OPENING + 1)
        )
        return self.without_name(text) if self._openings.isdisjoint(spans) else ERASED

    def _unnamed(self, text: str, after: str) -> str:
        def replacement(found: re.Match[str]) -> str:
            is_theirs = self._is_theirs[(found.lastindex or 1) - 1]
            return SOMEONE if is_theirs and text.endswith(after, 0, found.start()) else found[0]

        return self._name.sub(replacement, text)


def strings(value: Any) -> Iterator[str]:
    """Yield a text, or every text within JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [_mapped(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _escaped_or_not(name: str) -> str:
    spelled = ("".join(rf"\\?{re.escape(letter)}" for letter in word) for word in name.split())
    return r"\s+".join(spelled)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())
