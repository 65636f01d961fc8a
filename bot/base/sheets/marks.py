"""What a workbook knows besides its values: formats, formulas, comments and hidden rows.

calamine, which reads the values, gives none of this. openpyxl does, but takes ten times as long,
and tells of hidden rows only with the whole sheet in memory. So each format has a reader here.
"""

import re
from dataclasses import dataclass, field
from enum import Flag, auto

from bot.base.documents.gaps import Gap

Place = tuple[int, int]
"""A row and a column, from 0."""
Area = tuple[range, range]
"""Some rows and some columns."""
WHITE, BLACK = "ffffff", "000000"
_LAST_CELL = 1_048_575, 16_383


class Look(Flag):
    """What a cell's style tells a reader."""

    PLAIN = 0
    STRUCK = auto()
    INVISIBLE = auto()
    """Its format shows nothing, or its text has the colour of its background."""
    BOLD = auto()
    LINE_ABOVE = auto()
    LINE_BELOW = auto()

    def when(self, is_so: object) -> "Look":
        return self if is_so else Look.PLAIN


@dataclass(frozen=True)
class Rule:
    """Conditional formatting, which gives a look to the cells for which a formula is true."""

    areas: list[Area]
    formula: str
    """Empty for a rule that has none, such as "the top ten"."""
    origin: Place
    """The cell that the formula was written for."""
    look: Look
    stops: bool
    """Whether later rules pass over the cells that this one takes."""


@dataclass
class Marks:
    """Those of one sheet."""

    formats: dict[Place, str] = field(default_factory=dict)
    formulas: dict[Place, tuple[str, Place]] = field(default_factory=dict)
    """Each formula in Excel's notation, and the cell that it was written for and copied from."""
    uncalculated: set[Place] = field(default_factory=set)
    doubtful_zeros: set[Place] = field(default_factory=set)
    """Formulas that a script saved as 0, among others that it gave a value."""
    struck: set[Place] = field(default_factory=set)
    partly_struck: dict[Place, str] = field(default_factory=dict)
    """The text of each cell that has `~~` around some of its words."""
    invisible: set[Place] = field(default_factory=set)
    bold_rows: set[int] = field(default_factory=set)
    ruled_rows: set[int] = field(default_factory=set)
    """Those with a number in bold, and those with a line over one."""
    rules: list[Rule] = field(default_factory=list)
    """In the order in which they apply."""
    unsure_rows: set[int] = field(default_factory=set)
    """Those that a rule may strike out or hide, if it cannot be worked out."""
    errors: dict[Place, str] = field(default_factory=dict)
    comments: dict[Place, str] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    duration_columns: set[int] = field(default_factory=set)
    """Only of an .ods file, whose values do not tell a duration from a time of day."""
    unseen: list[Gap] = field(default_factory=list)
    """The pictures, charts and text boxes that lie on it."""

    def add_look(self, place: Place, look: Look, *, is_number: bool = False) -> None:
        if Look.STRUCK in look:
            self.struck.add(place)
        if Look.INVISIBLE in look:
            self.invisible.add(place)
        if is_number:
            if Look.BOLD in look:
                self.bold_rows.add(place[0])
            if Look.LINE_ABOVE in look:
                self.ruled_rows.add(place[0])
            if Look.LINE_BELOW in look:
                self.ruled_rows.add(place[0] + 1)


def with_strokes(runs: list[tuple[str, bool]]) -> str:
    """Join the pieces of a text, each with whether it is struck. Empty if none is."""
    text = "".join(f"~~{words}~~" if is_struck else words for words, is_struck in runs if words)
    return text.replace("~~~~", "") if any(map(all, runs)) else ""


def column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1


def column_letters(number: int) -> str:
    before, last = divmod(number, 26)
    return (column_letters(before - 1) if before else "") + chr(ord("A") + last)


def place_of(reference: str) -> Place:
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, column_number(letters)


def area_of(reference: str) -> Area:
    """Read `B2`, `B2:D9`, `B:D` or `2:9`."""
    ends = reference.replace("$", "").split(":")
    (top, left), (bottom, right) = _corner(ends[0], (0, 0)), _corner(ends[-1], _LAST_CELL)
    return range(top, bottom + 1), range(left, right + 1)


def _corner(reference: str, edge: Place) -> Place:
    letters, digits = re.sub(r"[^A-Z]", "", reference), re.sub(r"\D", "", reference)
    return int(digits) - 1 if digits else edge[0], column_number(letters) if letters else edge[1]


def name_of(place: Place) -> str:
    return f"{column_letters(place[1])}{place[0] + 1}"
