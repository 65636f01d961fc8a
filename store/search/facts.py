"""Ranks saved facts for a query. They are few and short, so they need no index."""

from collections.abc import Sequence
from functools import lru_cache

from store.features.memories import Memory
from store.search import inflections
from store.search.scores import Entry, Scorer, rarity
from store.search.words import terms


def best(newest_first: Sequence[Memory], query: str, limit: int) -> list[Memory]:
    """The facts that have any of the query's words, the best and then the newest first."""
    if not newest_first or not (wanted := terms(query)):
        return []
    inflected = inflections.to_inflect(query, wanted)
    beginnings = {term.split()[0][:3] for term in wanted if term}
    entries = ((fact, *_indexed(fact.text)) for fact in newest_first)
    near = [(fact, entry) for fact, entry, starts in entries if not beginnings.isdisjoint(starts)]
    spaced = [f" {entry.words} " for _, entry in near]
    weights = {
        term: rarity(sum(f" {term} " in words for words in spaced), len(newest_first))
        for term in wanted
    }
    scorer = Scorer(weights, (entry for _, entry in near), inflected)
    scored = [(scorer.score(entry), fact) for fact, entry in near]
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [fact for score, fact in scored if score.points][:limit]


@lru_cache(maxsize=5_000)
def _indexed(text: str) -> tuple[Entry, tuple[str, ...]]:
    entry = Entry.of(text, "")
    return entry, tuple({word[:3] for word in entry.words.split()})
