"""Finds a word's other forms in any language that changes the ends of its words.

English has a stemmer. For other text, whose language nobody has told, the index also holds the
beginning of each word, and two words count as forms of one if only their ends differ.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq

from store.search.words import stems

KEY_LENGTHS = (3, 5)
MOST_INFLECTED = 12
ENGLISH_SHARE = 0.1
_ENGLISH = frozenset(
    stems(
        "the and of you it that this with are what have not be my our does did how they from "
        "which who why when where"
    )
)
"""Words that are common in English, and rare in other languages."""


def is_english(words: Sequence[str]) -> bool:
    return sum(word in _ENGLISH for word in words) >= max(1, ENGLISH_SHARE * len(words))


def to_inflect(query: str, terms: Iterable[str]) -> list[str]:
    """The terms whose other forms are wanted: all, but in English only the foreign words."""
    is_in_english = is_english(stems(query))
    words = filter(str.isalpha, terms)
    return [word for word in words if not (is_in_english and word.isascii())][:MOST_INFLECTED]


def keys(words: Iterable[str]) -> list[str]:
    """The beginnings under which these stems' other forms are indexed."""
    letters = [word for word in words if word.isalpha()]
    found = (f"{word[:n]}…" for word in letters for n in KEY_LENGTHS if len(word) >= n)
    return list(dict.fromkeys(found))


def keys_to_index(words: str) -> str:
    """The keys of an entry's words. English needs none."""
    listed = words.split()
    return "" if is_english(listed) else " ".join(keys(listed))


def are_forms(one: str, other: str) -> bool:
    """Whether two different stems share all but a short ending. A longer word may have a longer."""
    shared = sum(1 for _ in takewhile(bool, map(eq, one, other)))
    shorter, longer = sorted([len(one) - shared, len(other) - shared])
    if shared < 3 or one == other or not (one + other).isalpha():
        return False
    return (shorter <= 1 and longer <= 3) if shared < 5 else (shorter <= 3 and longer <= 5)
