"""Finds, by arithmetic alone, which numbers of a column are sums of their neighbours.

In a long column some number is always the sum of a few others by chance. Real totals fit together:
each starts where the table, a section or another total's rows do. So this looks for a chain of
them, and keeps several in play, since the 30 in 10, 20, 30, 60 looks like a total until the 60.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import NamedTuple

KNOWN, WHOLE, HINTED = 100, 50, 6
"""What a chain scores for a known total, for covering every row, and for a hinted total."""
CHAINS = 12
STARTS = 200
"""How many subtotals a higher one can cover. A grand total can cover any number."""


@dataclass(frozen=True)
class Figures:
    """A column, by the position of each row."""

    values: Sequence[float | None]
    unit: float
    """The worth of its last decimal, by which a rounded total may be off."""
    hinted: Collection[int]
    """Rows that look like totals."""
    known: Collection[int]
    """Rows that are totals whether they add up or not."""
    after_gap: Collection[int]


class Sum(NamedTuple):
    at: int
    rows: int
    """How many it adds up."""
    error: float


class Chain(NamedTuple):
    score: int
    sums: list[Sum]
    is_whole: bool
    """Whether its sums cover every row."""
    is_below: bool
    """Whether they stand below their rows."""


class _Start(NamedTuple):
    """A place where a total's rows may begin, by the sum and the count of the data before it."""

    sum: float
    rows: int


class _Link(NamedTuple):
    """A chain so far, by its last sum."""

    score: int
    found: Sum | None
    before: "_Link | None"
    taken: _Start
    """The sum and the count of its totals, which are not data."""
    starts: list[_Start]
    """Sorted."""
    end: int = 0
    """How many rows it has been through."""


def best_chain(figures: Figures) -> Chain:
    """If the rows that look like totals cover the column, no other is suspected."""
    if marked := {*figures.hinted, *figures.known}:
        chain = _best_among(figures, marked)
        if chain.is_whole and len(chain.sums) == len(marked):
            return chain
    return _best_among(figures, range(len(figures.values)))


def _best_among(figures: Figures, suspects: Collection[int]) -> Chain:
    """Try subtotals below their rows and above, each with the grand total at either end."""
    down = [at for at, value in enumerate(figures.values) if value is not None]
    up = down[::-1]
    orders = [(down, True), (up, False), (up[1:] + up[:1], False), (down[1:] + down[:1], True)]
    chains = (each for order, below in orders for each in _chains(figures, suspects, order, below))
    return max(chains, key=lambda chain: chain.score + WHOLE * chain.is_whole)


def _chains(
    figures: Figures, suspects: Collection[int], order: Sequence[int], is_below: bool
) -> Iterator[Chain]:
    values = [figures.values[at] or 0.0 for at in order]
    # Without negative numbers, a sum that has outgrown every number can match none.
    ceiling = max(values) + 2 * figures.unit if values and min(values) >= 0 else float("inf")
    zero = _Start(0, 0)
    root = _Link(0, None, None, zero, [zero])
    links: list[_Link] = []
    section, running, count = zero, 0.0, 0
    for step, (at, value) in enumerate(zip(order, values, strict=True)):
        earlier = order[step - 1]
        if step and (abs(at - earlier) > 1 or max(at, earlier) in figures.after_gap):
            section = _Start(running, count)
        is_hopeless = not links and running - section.sum > ceiling and at not in figures.known
        if is_hopeless or at not in suspects:
            running, count = running + value, count + 1
            continue
        here = _Start(running, count)
        grown = [
            longer
            for link in (*links, root)
            if (longer := _extended(link, figures, at, here, section))
        ]
        if at == order[-1]:
            links += grown
        elif grown:
            # Of two that score alike, the newer is the likelier to go on.
            links = nlargest(CHAINS, grown + links, key=lambda link: link.score)
        if at in figures.known:
            root, *links = (_past(link, at, value) for link in (root, *links))
        running, count = running + value, count + 1
        if at in figures.known:
            section = _Start(running, count)
    for link in (*links, root):
        sums = list(_sums_of(link))[::-1]
        yield Chain(link.score, sums, _covers_all(sums, order), is_below)


def _extended(
    link: _Link, figures: Figures, at: int, here: _Start, section: _Start
) -> _Link | None:
    """The chain with this row as its next total, if the row adds up."""
    value = figures.values[at] or 0.0
    weight = KNOWN if at in figures.known else HINTED if at in figures.hinted else 0
    slack = 1e-9 * abs(value) + 1e-7 + (figures.unit if abs(value) >= 1000 * figures.unit else 0)
    data = _Start(here.sum - link.taken.sum, here.rows - link.taken.rows)
    wanted = data.sum - value
    place = bisect_left(link.starts, (wanted - slack,))
    start = link.starts[place] if place < len(link.starts) else None
    if not start or start.sum > wanted + slack or start.rows == data.rows:
        if abs(here.sum - section.sum - value) > slack or link.end > section.rows:
            return None
        start = _Start(data.sum - here.sum + section.sum, data.rows - here.rows + section.rows)
    rows = data.rows - start.rows
    if rows < 1:
        return None
    outer = [each for each in link.starts if each.rows < start.rows]
    if len(outer) > STARTS:
        outer.remove(min((each for each in outer if each.rows), key=lambda each: each.rows))
    return _Link(
        link.score + (rows > 1) + bool(value) + weight,
        Sum(at, rows, abs(start.sum - wanted)),
        link,
        _Start(link.taken.sum + value, link.taken.rows + 1),
        sorted([*outer, start, data]),
        here.rows + 1,
    )


def _past(link: _Link, at: int, value: float) -> _Link:
    """The chain after a known total, which is no data even if it does not add up."""
    if link.found and link.found.at == at:
        return link
    return link._replace(taken=_Start(link.taken.sum + value, link.taken.rows + 1))


def _sums_of(last: _Link) -> Iterator[Sum]:
    link: _Link | None = last
    while link and link.found:
        yield link.found
        link = link.before


def _covers_all(sums: Sequence[Sum], order: Sequence[int]) -> bool:
    if not sums or sums[-1].at != order[-1]:
        return False
    covered = {each.at: each.rows for each in sums}
    loose = 0
    for at in order:
        loose = max(0, loose - covered[at]) if at in covered else loose + 1
    return not loose
