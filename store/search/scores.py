"""How well a piece of text answers a query: BM25, with credit for the text around it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from store.search.words import stems

SATURATION = 1.2
"""BM25's k1: how soon another use of a word stops adding to the score."""
LENGTH_PENALTY = 0.4
"""BM25's b. It is lower than usual, since in chat a short message seldom holds the answer."""


class Entry(NamedTuple):
    """One row of an index. Both fields are stems with spaces between them."""

    words: str
    label: str
    """What else it is found by: a message's author, or a passage's file and heading."""

    @classmethod
    def of(cls, text: str, label: str) -> Self:
        return cls(" ".join(stems(text)), " ".join(stems(label)))

    @property
    def length(self) -> int:
        return self.words.count(" ") + 1

    def has(self, term: str) -> bool:
        return bool(_count(term, self.words) or _count(term, self.label))


class Score(NamedTuple):
    """Greater is better, so an entry with every term comes before any other."""

    has_every_term: bool
    points: float
    has_any_term: bool


def rarity(matches: float, total: float) -> float:
    """Weigh a term that this many of all the entries have."""
    return math.log(1 + (max(total - matches, 0) + 0.5) / (matches + 0.5))


class Scorer:
    def __init__(self, weights: Mapping[str, float], sample: Iterable[Entry]) -> None:
        """`weights` has each term's `rarity`. `sample` shows how long an entry usually is."""
        self._weights = weights
        lengths = [entry.length for entry in sample]
        self._usual_length = sum(lengths) / len(lengths) if lengths else 1

    def score(self, entry: Entry, neighbours: Sequence[tuple[Entry, float]] = ()) -> Score:
        """Score an entry. Each neighbour comes with the share that its words count for."""
        points, found = 0.0, 0
        for term, weight in self._weights.items():
            uses = self._uses(term, entry) + _count(term, entry.label)
            if uses:
                found += 1
            uses += sum(share * self._uses(term, other) for other, share in neighbours)
            points += weight * uses / (uses + SATURATION)
        return Score(found == len(self._weights), points, found > 0)

    def _uses(self, term: str, entry: Entry) -> float:
        """Count a term in an entry's words, for less in a long entry."""
        if term not in entry.words:
            return 0
        length = 1 - LENGTH_PENALTY + LENGTH_PENALTY * entry.length / self._usual_length
        return _count(term, entry.words) / length


def _count(term: str, words: str) -> int:
    return f" {words} ".count(f" {term} ")
