"""How well a piece of text answers a query: BM25, with credit for the text around it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from store.search.inflections import are_forms, is_english
from store.search.words import stems

SATURATION = 1.2
"""BM25's k1: how soon another use of a word stops adding to the score."""
LENGTH_PENALTY = 0.4
"""BM25's b. It is lower than usual, since in chat a short message seldom holds the answer."""
OTHER_FORM = 0.5
"""What another form of a word counts for, since it may be another word."""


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
    def __init__(
        self, weights: Mapping[str, float], sample: Iterable[Entry], inflected: Sequence[str] = ()
    ) -> None:
        """`weights` has each term's `rarity`. `sample` shows how long an entry usually is.

        Other forms count for the terms in `inflected`.
        """
        self._inflected = inflected
        self._weights = weights
        lengths = [entry.length for entry in sample]
        self._usual_length = sum(lengths) / len(lengths) if lengths else 1
        self._known: dict[Entry, dict[str, float]] = {}

    def score(self, entry: Entry, neighbours: Sequence[tuple[Entry, float]] = ()) -> Score:
        """Score an entry. Each neighbour comes with the share that its words count for."""
        own = self._uses(entry)
        uses = dict(own)
        found = len(own)
        for term in self._weights:
            if in_label := _count(term, entry.label):
                found += term not in own
                uses[term] = uses.get(term, 0) + in_label
        for other, share in neighbours:
            for term, count in self._uses(other).items():
                uses[term] = uses.get(term, 0) + share * count
        points = sum(self._weights[term] * n / (n + SATURATION) for term, n in uses.items())
        return Score(found == len(self._weights), points, found > 0)

    def _uses(self, entry: Entry) -> dict[str, float]:
        """Count each term that is in an entry's words, for less in a long entry."""
        if (known := self._known.get(entry)) is not None:
            return known
        words, spaced = entry.words.split(), f" {entry.words} "
        inflected = () if not self._inflected or is_english(words) else self._inflected
        length = 1 - LENGTH_PENALTY + LENGTH_PENALTY * entry.length / self._usual_length
        known = self._known[entry] = {}
        for term in self._weights:
            count: float = spaced.count(f" {term} ")
            if term in inflected and f" {term[:3]}" in spaced:
                count += OTHER_FORM * sum(
                    are_forms(term, each) for each in words if each[:3] == term[:3]
                )
            if count:
                known[term] = count / length
        return known


def _count(term: str, words: str) -> int:
    return f" {words} ".count(f" {term} ")
