"""Puts a PDF page's words into lines and tables. A PDF knows only where each letter is drawn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from bot.base.documents import markup

LINES_BETWEEN_ROWS = 3
"""A table goes on past so many lines that have one phrase, such as those of a wrapped cell."""
_AMOUNT = re.compile(r"\W{0,3}\d[\d.,' ]*\W{0,3}")
_LIST_MARKER = re.compile(r"[^\w☐☒]|\(?\w{1,3}[.)]")


@dataclass(slots=True)
class Phrase:
    """Words on one line with no wide gap between them. Up and right are positive."""

    text: str
    left: float
    right: float
    bottom: float
    top: float

    @property
    def is_prose(self) -> bool:
        """Whether it is long enough to be a line of a newspaper's column."""
        return len(self.text) > 30 or self.text.count(" ") > 2

    def is_level_with(self, other: "Phrase") -> bool:
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return shared > 0.5 * min(self.top - self.bottom, other.top - other.bottom)


@dataclass
class Column:
    left: float
    right: float

    def holds(self, phrase: Phrase) -> bool:
        return phrase.left < self.right and self.left < phrase.right


Line = list[Phrase]


class Layout:
    """Lays out a document's pages in turn, since a table may run on without its header."""

    def __init__(self) -> None:
        self._columns: list[Column] = []

    def text_of(self, phrases: list[Phrase]) -> str:
        """`phrases` are in the order in which the page draws them."""
        lines = _lines(sorted(phrases, key=lambda phrase: -phrase.top - phrase.bottom))
        if _has_columns_of_prose(lines, phrases):
            lines = _lines(phrases)
        if all(len(line) == 1 for line in lines):
            self._columns = []
        blocks = _blocks([_with_marker_joined(line) for line in lines])
        return "\n".join(map(self._text_of_block, blocks)).replace("\n\n\n", "\n\n").strip()

    def _text_of_block(self, block: list[Line]) -> str:
        rows = [line for line in block if len(line) > 1]
        if not (rows and all(_fits(row, self._columns) for row in rows)):
            columns = _columns_of(rows)
            if not _is_table(rows, columns):
                return "\n".join("  ".join(phrase.text for phrase in line) for line in block)
            self._columns = columns
        return f"\n{markup.table([_cells(line, self._columns) for line in block])}\n"


def _lines(phrases: list[Phrase]) -> list[Line]:
    lines: list[Line] = []
    for phrase in phrases:
        if lines and phrase.is_level_with(lines[-1][0]):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=lambda phrase: phrase.left) for line in lines]


def _has_columns_of_prose(lines: list[Line], drawn: list[Phrase]) -> bool:
    """Whether long phrases stand side by side that were drawn far apart, a column at a time."""
    order = {id(phrase): index for index, phrase in enumerate(drawn)}
    pairs = sum(
        one.is_prose and other.is_prose and abs(order[id(one)] - order[id(other)]) > 3
        for line in lines
        for one, other in pairwise(line)
    )
    return pairs > 2


def _with_marker_joined(line: Line) -> Line:
    """A list is no table, though its bullets stand apart."""
    if len(line) != 2 or not _LIST_MARKER.fullmatch(line[0].text):
        return line
    marker, item = line
    return [Phrase(f"{marker.text} {item.text}", marker.left, item.right, item.bottom, item.top)]


def _blocks(lines: list[Line]) -> Iterator[list[Line]]:
    """Yield each run of lines that may be a table, and each other line by itself."""
    start = 0
    while start < len(lines):
        end = start + 1
        at = end
        while len(lines[start]) > 1 and at < min(len(lines), end + LINES_BETWEEN_ROWS + 1):
            line, above = lines[at], lines[at - 1][0]
            is_far = above.bottom - line[0].top > 4.5 * (above.top - above.bottom)
            is_across = len(line) == 1 and sum(_overlap(line[0], p) for p in lines[end - 1]) > 1
            if is_far or is_across:
                break
            at += 1
            if len(line) > 1:
                end = at
        yield lines[start:end]
        start = end


def _overlap(one: Phrase, other: Phrase) -> bool:
    return one.left < other.right and other.left < one.right


def _fits(row: Line, columns: list[Column]) -> bool:
    """Whether each phrase stands in a column of its own."""
    homes = [[n for n, column in enumerate(columns) if column.holds(phrase)] for phrase in row]
    return all(len(each) == 1 for each in homes) and len({*map(min, homes)}) == len(row)


def _is_table(rows: list[Line], columns: list[Column]) -> bool:
    """The wide spaces of justified prose do not line up. Amounts always keep their columns."""
    if len(rows) < 2:
        return False
    has_amounts = any(_AMOUNT.fullmatch(phrase.text) for row in rows for phrase in row)
    return has_amounts or 2 * sum(_fits(row, columns) for row in rows) > len(rows)


def _columns_of(rows: list[Line]) -> list[Column]:
    """Find the columns, trusting the fullest rows first, as a heading may span several."""
    columns: list[Column] = []
    for row in sorted(rows, key=len, reverse=True):
        for phrase in row:
            homes = [column for column in columns if column.holds(phrase)]
            if not homes:
                columns.append(Column(phrase.left, phrase.right))
            elif len(homes) == 1:
                home = homes[0]
                home.left, home.right = min(home.left, phrase.left), max(home.right, phrase.right)
    columns.sort(key=lambda column: column.left)
    # A heading at the left of its column may not reach the numbers at the right.
    used = [{n for n, row in enumerate(rows) if any(map(each.holds, row))} for each in columns]
    for at in reversed(range(len(columns) - 1)):
        if len(used[at]) == 1 and max(used[at]) < min(used[at + 1]):
            columns[at].right = columns.pop(at + 1).right
            used[at] |= used.pop(at + 1)
    return columns


def _cells(line: Line, columns: list[Column]) -> list[str]:
    cells = [""] * len(columns)
    for phrase in line:
        at = next((n for n, column in enumerate(columns) if phrase.left < column.right), -1)
        cells[at] = f"{cells[at]}  {phrase.text}".strip()
    return cells
