"""Finds the table in a sheet as people lay it out: under a title, with gaps, totals and footnotes.

Whatever is left out or in doubt is named in the table's notes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from bot.features.tables import values
from bot.features.tables.columns import DATES, NUMBERS, Column, Source, is_figure, typed
from bot.features.tables.grids import Cell, Grid
from platforms.parts import shorten

HEADER_WITHIN = 30
CENT = Decimal("0.01")
_TOTAL_WORDS = (
    r"(?:grand |sub[- ]?)?total[es]?|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|somme|totaal"
    r"|suma|razem|итого|всего|合计|总计|小计|合計|小計|総計|합계"
)
TOTAL = re.compile(rf"(?i)(?:{_TOTAL_WORDS}):?")
NAMED_TOTAL = re.compile(rf"(?i)(?<!\w)(?:{_TOTAL_WORDS})(?!\w)")


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    notes: list[str]


class Row(NamedTuple):
    number: int
    """As the person's spreadsheet counts."""
    cells: list[Cell]

    @property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell != ""]


def table_of(grid: Grid) -> Table | None:
    """The table in a sheet. None if the sheet is empty."""
    rows = [Row(number, cells) for number, cells in enumerate(grid.rows, 1)]
    rows = [row for row in rows if row.filled]
    if not rows:
        return None
    notes = list(grid.notes)
    start, has_header = _find_header(rows)
    header = rows[start].cells if has_header else []
    body = rows[start + 1 :] if has_header else rows[start:]
    _note_left_out(notes, rows[:start], "above the table")
    if not has_header:
        notes.append("No header was found, so the columns are numbered.")
    _note_left_out(notes, [row for row in body if row.cells == header], "repeating the header")
    body = [row for row in body if row.cells != header]
    if header and _is_second_header(body):
        _note_left_out(notes, body[:1], "as units or more headings")
        body = body[1:]
    body = _without_footnotes(body, notes)
    wide = [row for row in body if any(row.cells[len(header) :])]
    if header and wide:
        notes.append(
            f"There are more cells than the header has in {_listed(wide)}. Those values may be in "
            "the wrong columns."
        )
    body = _without_totals(body, notes)
    return Table(_columns(header, body, grid.delimiter, notes), notes)


def _find_header(rows: list[Row]) -> tuple[int, bool]:
    """Where the table starts, and whether that row is a header."""
    widths = Counter(len(row.filled) for row in rows[: 10 * HEADER_WITHIN])
    usual = max(widths, key=lambda width: (width > 1, widths[width] > 1, widths[width], width))
    if widths[usual] * 4 < widths[1] and len(rows[0].filled) == 1:
        usual = 1

    def is_wide(row: Row) -> bool:
        # The first column often has no heading.
        unnamed = 1 if usual > 2 and row.cells[0] == "" else 0
        return len(row.filled) + unnamed >= usual

    def is_heading(row: Row) -> bool:
        is_label = str(row.filled[0]).endswith(":") or str(row.filled[0]).startswith("# ")
        return not is_label and all(_is_year(cell) or not is_figure(cell) for cell in row.filled)

    top = rows[:HEADER_WITHIN]
    wide = [at for at, row in enumerate(top) if is_wide(row)] or [0]
    for at in wide[:4]:
        if is_heading(top[at]):
            return at, True
    first = wide[0]
    above = top[first - 1] if first else None
    if above and len(above.filled) * 2 > usual and is_heading(above):
        return first - 1, True  # Some of its columns have no heading.
    # Headings may be dates, over columns of numbers.
    below = rows[first + 1].cells if first + 1 < len(rows) else []
    pairs = zip(top[first].cells, below, strict=False)
    return first, any(_number(under) is not None and _is_word(over) for over, under in pairs)


def _is_second_header(body: list[Row]) -> bool:
    """Whether the first row has no figure, and words over most columns of figures."""
    if len(body) < 3 or any(map(is_figure, body[0].filled)):
        return False
    pairs = zip(body[0].cells, body[1].cells, strict=False)
    over_figures = [_is_word(over) for over, under in pairs if _number(under) is not None]
    return sum(over_figures) * 2 > len(over_figures) or (
        body[0].cells[0] == "" and any(over_figures)
    )


def _is_year(cell: Cell) -> bool:
    return re.fullmatch(r"(19|20)\d\d", str(cell)) is not None


def _is_word(cell: Cell) -> bool:
    return _number(cell) is None and not values.is_missing(str(cell))


def _number(cell: Cell, way: int = 0) -> Decimal | None:
    if not isinstance(cell, str):
        return cell if isinstance(cell, Decimal) else None
    readings = values.numbers_in(cell)
    return readings[1 - way] if readings[way] is None else readings[way]


def _without_footnotes(body: list[Row], notes: list[str]) -> list[Row]:
    """Drop the lone lines of text that follow a table after a gap."""
    end = len(body)
    while end and len(body[end - 1].filled) == 1 and not is_figure(body[end - 1].filled[0]):
        end -= 1
    if not end or end == len(body) or len(body[end - 1].filled) == 1:
        return body
    has_gap = body[end].number > body[end - 1].number + 1
    if not has_gap and len(body[end].cells) > 1:
        return body
    _note_left_out(notes, body[end:], "below the table")
    return body[:end]


def _without_totals(body: list[Row], notes: list[str]) -> list[Row]:
    """Drop the rows that add up other rows, since a sum would count them again."""
    kept: list[Row] = []
    totals = []
    doubtful: list[Row] = []
    whole = _Sums()
    group = _Sums()
    unsummed: list[Row] = []
    for row in body:
        labels = [cell for cell in row.filled[:3] if isinstance(cell, str)]
        is_last = row is body[-1]
        is_called_total = any(map(TOTAL.fullmatch, labels))
        is_unlabelled = is_last and len(body) > 3 and row.cells[0] == ""
        if is_unlabelled or any(map(NAMED_TOTAL.search, labels)):
            whole.add(unsummed)
            group.add(unsummed)
            unsummed = []
            # "Total Wine" may be a shop, whose figure happens to be that of the one row above.
            is_sparser = bool(kept) and len(row.filled) < len(kept[-1].filled)
            may_be_total = is_called_total or is_sparser or group.rows != 1
            adds_up = group.are_in(row) or whole.are_in(row)
            if (may_be_total and adds_up) or (is_last and is_called_total and not doubtful):
                totals.append(row)
                group = _Sums()
                continue
            if is_called_total:
                doubtful.append(row)
        kept.append(row)
        unsummed.append(row)
    _note_left_out(notes, totals, "holding totals")
    if doubtful:
        notes.append(
            f"Kept, since they are not the sum of the rows above: {_listed(doubtful)}. If they are "
            "totals, leave them out with WHERE."
        )
    return kept


class _Sums:
    """The sum of each column of some rows, in both ways of writing numbers."""

    def __init__(self) -> None:
        self.rows = 0
        self._sums: defaultdict[tuple[int, int], Decimal] = defaultdict(Decimal)

    def add(self, rows: list[Row]) -> None:
        self.rows += len(rows)
        for row in rows:
            for key, number in _numbers_by_place(row):
                self._sums[key] += number

    def are_in(self, row: Row) -> bool:
        """Whether one of a row's numbers is the sum of its column, give or take rounding."""
        return any(abs(self._sums[key] - number) <= CENT for key, number in _numbers_by_place(row))


def _numbers_by_place(row: Row) -> Iterator[tuple[tuple[int, int], Decimal]]:
    """Yield each number but zero, under its column and the way that it was read."""
    for at, cell in enumerate(row.cells):
        for way in (0, 1):
            if number := _number(cell, way):
                yield (at, way), number


def _columns(header: list[Cell], body: list[Row], delimiter: str, notes: list[str]) -> list[Column]:
    sources = []
    taken: Counter[str] = Counter()
    for at in range(max(len(row) for row in (header, *(row.cells for row in body)))):
        heading = " ".join(str(header[at]).split()) if at < len(header) else ""
        cells = [row.cells[at] if at < len(row.cells) else "" for row in body]
        if heading or any(cell != "" for cell in cells):
            name = heading or f"column_{at + 1}"
            taken[name.casefold()] += 1
            repeat = taken[name.casefold()]
            sources.append(Source(name if repeat == 1 else f"{name}_{repeat}", cells))
    # One column shows how the others are written. Where commas part the cells, points are decimal.
    ways = {
        kind: {way for source in sources if source.kind is kind for way in source.ways_shown}
        for kind in (NUMBERS, DATES, None)
    }
    if delimiter == "," and not ways[NUMBERS]:
        ways[NUMBERS] = {0}
    numbers = [row.number for row in body]
    return [column for each in sources for column in typed(each, ways[each.kind], numbers, notes)]


def _note_left_out(notes: list[str], rows: list[Row], why: str) -> None:
    if rows:
        notes.append(f"Left out, {why}: {_listed(rows)}.")


def _listed(rows: list[Row]) -> str:
    shown = (
        f"row {row.number} ({shorten(' '.join(map(str, row.filled)), 60)})" for row in rows[:3]
    )
    return ", ".join(shown) + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")
