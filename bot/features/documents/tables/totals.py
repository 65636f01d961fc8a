"""Decides which rows of a table are totals, which a sum would count a second time.

A formula or the arithmetic decides, and a label only bears them out. Unless two of the three
agree, the row is named as a doubt. A total that was typed and has gone stale has none of the three,
and is known by how it stands out.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import IntEnum
from functools import reduce
from typing import NamedTuple

from bot.base.sheets.formulas import CELL, moved
from bot.base.sheets.marks import Marks, Place
from bot.features.documents.tables import columns
from bot.features.documents.tables.rows import Notes, Row, quoted
from bot.features.documents.tables.sums import Chain, Figures, Sum, best_chain

_WORDS = (
    r"(?:grand |sub[- ]?)?total[esit]?|sum|summe|zwischensumme|gesamt(?:summe|ergebnis)?|somme"
    r"|totaal|summ?a|razem|итого|всего|合计|总计|小计|合計|小計|総計|합계"
)
TOTAL = re.compile(rf"(?i)(?:{_WORDS}):?")
NAMED_TOTAL = re.compile(rf"(?i)(?<!\w)(?:{_WORDS})(?!\w)")
_ELSEWHERE = re.compile(r""""[^"]*"|(?:'[^']*'|[\w.$]*)![$\w]+(?::[$\w]+)?""")
_REFERENCE = re.compile(rf"(?<![\w.]){CELL}(?::{CELL})?(?![\w(])")
_TABLE_TOTAL = re.compile(r"SUBTOTAL\(\d+,\w*\[[^@#]+\]\)")
Values = Sequence[float | None]
CENT = 0.011
NEARLY = 0.05
"""How far off a row that is called a total may be, and still be taken for one."""
ALMOST = 0.02
"""How far off a last row with no such name may be, and still be named as a doubt."""
ROUGHLY = 0.2
"""The same, for one that is also over twice the size of any row above."""
APART = 3
"""So few rows under a table's only gap are more likely a remark on it than a part of it."""


class Verdict(IntEnum):
    DATA = 0
    POSSIBLE = 1
    """Counted, and named as a doubt."""
    LIKELY = 2
    """Left out, and named as a doubt."""
    SURE = 3


def mark(body: Sequence[Row], marks: Marks, notes: Notes) -> None:
    """Give the totals among these rows their role, and note them."""
    evidence = _Evidence(body, marks)
    verdicts = evidence.verdicts()

    def rows(verdict: Verdict) -> str:
        return quoted([body[at] for at in sorted(verdicts) if verdicts[at] is verdict])

    for at, verdict in verdicts.items():
        if verdict >= Verdict.LIKELY:
            body[at].role = "total"
    if sure := rows(Verdict.SURE):
        notes.facts.append(f"Left out, holding totals: {sure}.")
    if likely := rows(Verdict.LIKELY):
        notes.doubt(f"Taken for totals of other rows, and not counted: {likely}.")
    if possible := rows(Verdict.POSSIBLE):
        notes.doubt(f"Counted, but perhaps totals of other rows: {possible}.")
    if trailing := quoted([body[at] for at in evidence.trailing(verdicts)]):
        notes.doubt(f"Counted, though below a total or a gap that ends the table: {trailing}.")
    elif cancelling := quoted([body[at] for at in evidence.cancelling(verdicts)]):
        notes.doubt(f"Counted, though it cancels all the rows above it: {cancelling}.")


class _Evidence:
    """What speaks for each row being a total. Rows go by their position in the table."""

    def __init__(self, body: Sequence[Row], marks: Marks) -> None:
        self.body = body
        self.known = _by_formula(body, marks)
        self.named = {at for at, row in enumerate(body) if _is_called(row, NAMED_TOTAL)}
        readings = list(_numeric_columns(body))
        amounts = {column for column, _, _ in readings}
        self.bare = _without_label(body, amounts)
        gaps = {at for at in range(1, len(body)) if body[at].number > body[at - 1].number + 1}
        gaps = gaps if len(gaps) * 2 < len(body) else set()
        self.gaps = gaps
        hinted = self.named | self.bare
        self.chains = [
            (column, values, best_chain(Figures(values, unit, hinted, self.known, gaps)))
            for column, values, unit in readings
        ]
        self.outstanding = _outstanding(body, marks, amounts)
        self.adding_up = {(at, each.at) for at, _, chain in self.chains for each in chain.sums}

    def verdicts(self) -> dict[int, Verdict]:
        found = dict.fromkeys(self.known, Verdict.LIKELY)
        for _, values, chain in self.chains:
            for at, verdict in self._of_chain(chain, values):
                found[at] = max(verdict, found.get(at, Verdict.DATA))
        totals = {at for at, verdict in found.items() if verdict >= Verdict.LIKELY}
        # From the end, where the total is if hundreds of rows only have the word in their name.
        for at in sorted(self.named - totals)[-50:]:
            found[at] = max(self._of_name(at, totals), found.get(at, Verdict.DATA))
        for at in self._stale(totals):
            found[at] = max(Verdict.POSSIBLE, found.get(at, Verdict.DATA))
        if not totals and self._closes_the_table():
            last = len(self.body) - 1
            found[last] = max(Verdict.POSSIBLE, found.get(last, Verdict.DATA))
        return found

    def trailing(self, verdicts: dict[int, Verdict]) -> list[int]:
        """The rows with figures after the table seems to have ended, such as "Paid" or "Max"."""
        totals = [at for at, verdict in verdicts.items() if verdict >= Verdict.LIKELY]
        end = len(self.body)
        if totals and min(totals) > 0:  # Totals that start a table stand above their rows.
            end = max(totals) + 1
        elif not totals and len(self.gaps) == 1 and min(self.gaps) >= max(APART, end - APART):
            end = min(self.gaps)
        return [
            at
            for at in range(end, len(self.body))
            if not verdicts.get(at) and any(values[at] is not None for _, values, _ in self.chains)
        ]

    def cancelling(self, verdicts: dict[int, Verdict]) -> set[int]:
        """The last row of data, if it brings a column to 0 as the payment of a bill does."""
        data = [at for at in range(len(self.body)) if verdicts.get(at, 0) < Verdict.LIKELY]
        columns = ([values[at] for at in data] for _, values, _ in self.chains)
        return {data[-1]} if data and any(map(_ends_cancelled, columns)) else set()

    def _stale(self, totals: set[int]) -> set[int]:
        """The rows that stand out, and whose figures are of a size with a sum of their neighbours.

        Any row may be in bold or lack its label. So in the middle of a table it takes a figure
        that dwarfs the others, or a pattern of such rows that reaches the table's end.
        """
        found: set[int] = set()
        for rows in self.outstanding:
            for order in (range(len(self.body)), range(len(self.body))[::-1]):
                alike, dwarfing = set(), set()
                for _, values, _ in self.chains:
                    for at, run in _runs(values, order, rows | totals):
                        if at not in totals and run.resembles(values[at] or 0):
                            alike.add(at)
                            dwarfing |= {at} if run.is_dwarfed_by(values[at] or 0) else set()
                end = order[-1]
                is_pattern = end in alike | totals and len(alike) * 2 > len(rows - totals)
                found |= alike if is_pattern else dwarfing | (alike & {end})
        return found

    def _closes_the_table(self) -> bool:
        """Whether each number of the last row is almost the sum of those above, or their mean."""
        columns = [values for _, values, _ in self.chains if values[-1] is not None]
        return bool(columns) and all(map(_sums_up, columns))

    def _is_proven(self, total: Sum) -> bool:
        """Whether a formula or a label bears a sum out.

        "Total Wine" may be a shop, whose figure happens to be that of the one row above.
        """
        is_called = total.at in self.named and (total.rows > 1 or total.at in self.bare)
        return total.at in self.known or is_called or _is_called(self.body[total.at], TOTAL)

    def _of_chain(self, chain: Chain, values: Values) -> Iterator[tuple[int, Verdict]]:
        proven = max((n for n, each in enumerate(chain.sums) if self._is_proven(each)), default=0)
        is_borne_out = chain.is_whole or all(each.rows > 1 for each in chain.sums[:proven])
        is_pattern = chain.is_whole and sum(each.rows > 1 for each in chain.sums) > 1
        is_varied = len(set(values) - {None}) > 1
        for number, each in enumerate(chain.sums):
            at, value = each.at, values[each.at] or 0
            is_striking = _digits(value) > 2 and each.rows > 1
            is_last = chain.is_whole and chain.is_below and (is_striking or each.rows > 2)
            # Among thousands of rows with gaps, a lone match of a few is to be expected.
            is_rare = len(values) < 1000 or len(chain.sums) > 1 or each.rows > 4
            is_notable = each.rows > 2 and _digits(value) > 1 and len(values) < 100
            if self._is_proven(each):
                is_exact = each.error < CENT or at in self.known
                yield at, Verdict.SURE if is_exact else Verdict.LIKELY
            elif number < proven:
                yield at, Verdict.LIKELY if is_borne_out else Verdict.POSSIBLE
            elif not is_striking and self._is_contradicted(at):
                if is_pattern and abs(value) >= 20:
                    yield at, Verdict.POSSIBLE
            elif is_pattern or is_last or (at in self.bare and each.rows > 1):
                yield at, Verdict.LIKELY
            elif (chain.is_whole and is_varied) or (is_striking and is_rare) or is_notable:
                yield at, Verdict.POSSIBLE

    def _is_contradicted(self, at: int) -> bool:
        """Whether a row has a number that does not add up."""
        return any(
            values[at] is not None and (column, at) not in self.adding_up
            for column, values, _ in self.chains
        )

    def _of_name(self, at: int, totals: set[int]) -> Verdict:
        """Judge a row that has the word "total" in it, and does not add up."""
        numbers = [values for _, values, _ in self.chains if values[at] is not None]
        is_plain, is_last = _is_called(self.body[at], TOTAL), at == len(self.body) - 1
        is_one_off = is_plain and is_last and len(self.named - totals) == 1
        if is_one_off or any(_nearly_adds_up(values, at, totals) for values in numbers):
            return Verdict.LIKELY
        stands_out = is_plain or is_last or at in self.bare or len(self.named - totals) == 1
        return Verdict.POSSIBLE if numbers and stands_out else Verdict.DATA


class _Run(NamedTuple):
    """The figures of some rows that a total may cover."""

    rows: int = 0
    sum: float = 0
    largest: float = 0

    def plus(self, value: float) -> "_Run":
        return _Run(self.rows + 1, self.sum + value, max(self.largest, abs(value)))

    def resembles(self, figure: float) -> bool:
        """A figure that is no larger than one of the rows must be close to their sum."""
        if self.rows < 2 or not self.sum:
            return False
        share = figure / self.sum
        return share >= 0.5 if abs(figure) > self.largest else abs(share - 1) <= 2 * ROUGHLY

    def is_dwarfed_by(self, figure: float) -> bool:
        return abs(figure) > 2 * self.largest and abs(self.sum - figure) <= ROUGHLY * abs(figure)


def _runs(values: Values, order: range, ends: set[int]) -> Iterator[tuple[int, _Run]]:
    """Pair each of `ends` with the rows since the one before, and with all rows so far."""
    section = whole = _Run()
    for at in order:
        if (value := values[at]) is None:
            continue
        if at in ends:
            yield from ((at, section), (at, whole))
            section = _Run()
        else:
            section, whole = section.plus(value), whole.plus(value)


def _outstanding(body: Sequence[Row], marks: Marks, amounts: set[int]) -> list[set[int]]:
    """The rows with no key, with no label at all, in bold, or under a line, if most are not."""
    numbers = {row.number - 1: at for at, row in enumerate(body)}
    labels = [at for at in range(max((len(r.cells) for r in body), default=0)) if at not in amounts]
    keys = [at for at in range(3) if sum(row.at(at) != "" for row in body) * 2 > len(body)][:1]
    kinds = [
        {at for at, row in enumerate(body) for key in keys if row.at(key) == ""},
        {at for at, row in enumerate(body) if all(row.at(column) == "" for column in labels)},
        {numbers[row] for row in marks.bold_rows if row in numbers},
        {numbers[row] for row in marks.ruled_rows if row in numbers} - {0},  # The header's line.
    ]
    return [rows for rows in kinds if 0 < len(rows) * 2 < len(body)]


def _digits(value: float) -> int:
    return len(f"{value:.10g}".replace(".", "").strip("-0"))


def _nearly_adds_up(values: Values, at: int, totals: set[int]) -> bool:
    """Whether a number is close to the sum of all rows above, or of those since the last total."""
    for start in {0, max((each + 1 for each in totals if each < at), default=0)}:
        above = [value for i in range(start, at) if i not in totals and (value := values[i])]
        if len(above) > 1 and abs(sum(above) - (values[at] or 0)) <= NEARLY * abs(sum(above)):
            return True
    return False


def _sums_up(values: Values) -> bool:
    *above, last = (value for value in values if value is not None)
    if len(above) < 3 or len(set(above)) == 1:
        return False
    is_mean = _digits(last) > 2 and abs(sum(above) / len(above) - last) < CENT / 2
    is_close = _digits(last) > 1 and abs(sum(above) - last) <= ALMOST * abs(last)
    return is_mean or is_close or reduce(_Run.plus, above, _Run()).is_dwarfed_by(last)


def _ends_cancelled(values: Values) -> bool:
    """Books that balance also come to 0, but have many rows of each sign."""
    last, above = values[-1], [value for value in values[:-1] if value]
    if not last or len(above) < (2 if _digits(last) > 1 else 3):
        return False
    is_one_sided = sum(value * last > 0 for value in above) * 4 < len(above)
    return is_one_sided and abs(sum(above) + last) < min(CENT / 2, abs(last) / 1000)


def _is_called(row: Row, name: re.Pattern[str]) -> bool:
    find = name.fullmatch if name is TOTAL else name.search
    return any(isinstance(cell, str) and find(cell) for cell in row.filled[:3])


def _numeric_columns(body: Sequence[Row]) -> Iterator[tuple[int, list[float | None], float]]:
    """Yield each column of amounts with its last decimal's worth, once for each way to read it."""
    for column in range(max((len(row.cells) for row in body), default=0)):
        source = columns.Source("", [row.at(column) for row in body])
        if source.kind is not columns.NUMBERS:
            continue
        ways = source.ways_shown if len(source.ways_shown) == 1 else {0, 1}
        read = [source.read_as(way) for way in ways]
        for numbers in read[:1] if read[0] == read[-1] else read:
            present = {number for number in numbers if isinstance(number, Decimal)}
            if not all(map(columns.is_year, present)):
                unit = 10.0 ** min(int(number.as_tuple().exponent) for number in present)
                floats = [float(each) if isinstance(each, Decimal) else None for each in numbers]
                yield column, floats, min(unit, 1)


def _without_label(body: Sequence[Row], numeric: set[int]) -> set[int]:
    """The rows that leave blank one of the first columns of text, which most rows fill."""
    bare: set[int] = set()
    for column in range(min(max(numeric, default=0), 4)):
        blank = {at for at, row in enumerate(body) if row.at(column) == ""}
        if column not in numeric and len(blank) * 2 < len(body):
            bare |= blank
    return bare


def _by_formula(body: Sequence[Row], marks: Marks) -> set[int]:
    """The rows with a formula that gathers other rows of its own column."""
    positions = {row.number - 1: at for at, row in enumerate(body)}
    table = range(min(positions, default=0), max(positions, default=0) + 1)
    return {
        positions[row]
        for (row, column), (formula, origin) in marks.formulas.items()
        if row in positions
        and body[positions[row]].at(column) != ""
        and _gathers(formula, origin, (row, column), table)
    }


def _gathers(formula: str, origin: Place, place: Place, table: range) -> bool:
    """A running balance also reads its own row, and a forecast reads one other. Neither counts."""
    if _TABLE_TOTAL.fullmatch(formula):
        return True
    row, column = place
    gathered = 0
    for found in _REFERENCE.finditer(_ELSEWHERE.sub("", formula)):
        top, left = moved(found.groups()[:4], origin, place)
        bottom, right = moved(found.groups()[4:], origin, place) if found[6] else (top, left)
        if top <= row <= bottom:
            return False
        if left <= column <= right and top < table.stop and bottom >= table.start:
            gathered += 2 if found[6] or formula.startswith(("SUM(", "SUBTOTAL(")) else 1
    is_step = not re.match(r"\+?[A-Z]+\(", formula) and re.search(r"[*/^]", formula)
    return gathered > 1 and not is_step
