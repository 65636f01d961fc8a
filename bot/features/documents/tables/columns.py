"""Decides whether a column holds numbers, dates or text, and says where that is in doubt."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property, partial

from bot.base.sheets.formats import CURRENCY, UNNAMED_CURRENCY, Duration, Measure, Quantity
from bot.base.sheets.grids import Cell, listed
from bot.features.documents.tables import values
from bot.features.documents.tables.rows import Notes, Row
from platforms.parts import shorten

Value = str | Decimal | date | None
SAMPLE = 200
MOST_DECIMALS = 12
_CODE = re.compile(r"0\d+|\d{19,}|\d+[eE]\d+")
_DOTTED = re.compile(r"\d+\.\d+")
_NAMES_CODES = re.compile(
    r"(?i)(?:^|[\W_])(?:account|acct|id|code|no|nr|ref|sku|version|release|section|clause|wbs)\W*$"
)


@dataclass(frozen=True)
class Kind:
    """Numbers or dates, with the two ways to read them."""

    noun: str
    type: type
    read: Callable[[str], tuple[Value, Value]]
    ways: tuple[str, str]


NUMBERS = Kind("numbers", Decimal, values.numbers_in, ("decimal_point", "decimal_comma"))
DATES = Kind("dates", date, values.dates_in, ("day_first", "month_first"))


@dataclass
class Column:
    name: str
    at: int
    """Its place in the sheet."""
    read: Callable[[Cell], Value]
    values: Sequence[Value]

    @property
    def sql_type(self) -> str:
        """Numbers are exact decimals wherever they can be, so that their totals are exact."""
        present = [value for value in self.values if value is not None]
        numbers = [value for value in present if isinstance(value, Decimal)]
        if numbers:
            decimals = max(-int(number.as_tuple().exponent) for number in numbers)
            if decimals > MOST_DECIMALS or max(map(abs, numbers)) >= 10**18:
                return "DOUBLE"
            return f"DECIMAL(38,{decimals})" if decimals > 0 else "BIGINT"
        if any(isinstance(value, datetime) for value in present):
            return "TIMESTAMP"
        return "DATE" if present and isinstance(present[0], date) else "VARCHAR"


@dataclass
class Source:
    """One column as the sheet has it, with each value's two readings if it is not text."""

    name: str
    cells: Sequence[Cell]
    at: int = 0
    kind: Kind | None = field(init=False)
    readings: dict[Cell, tuple[Value, Value]] = field(init=False)

    def __post_init__(self) -> None:
        self.kind = _kind_of(self.cells)
        distinct = set(self.cells)
        self.readings = {cell: _read(self.kind, cell) for cell in distinct} if self.kind else {}

    @cached_property
    def ways_shown(self) -> set[int]:
        """The ways of writing that some value can only have been written in."""
        one_way = (pair for pair in self.readings.values() if pair.count(None) == 1)
        return {0 if second is None else 1 for _, second in one_way}

    def read(self, way: int, cell: Cell) -> Value:
        """A value read this way, or else in the only way that it can be."""
        pair = self.readings.get(cell) or _read(self.kind or NUMBERS, cell)
        return pair[1 - way] if pair[way] is None else pair[way]

    def read_as(self, way: int) -> list[Value]:
        return [self.read(way, cell) for cell in self.cells]

    def column(self, suffix: str, read: Callable[[Cell], Value]) -> Column:
        return Column(self.name + suffix, self.at, read, list(map(read, self.cells)))


def typed(
    source: Source, sheets_ways: set[int], row_numbers: Sequence[int], notes: Notes
) -> list[Column]:
    """Make a source's columns, and add to `notes` what a reader of them must know.

    Values that can be read in two ways stay text, beside a column for each way. So no total comes
    out before someone has chosen.
    """
    name, kind = source.name, source.kind
    if kind is None:
        notes.doubts += ((twins, name) for twins in _near_twins(source))
        labels = set(map(str, source.cells)) - {""}
        if len(labels) > 1 and all(map(CURRENCY.fullmatch, labels)):
            signs = ", ".join(sorted(labels))
            notes.doubt(f'"{name}" has several currencies, which cannot be added up: {signs}.')
        return [source.column("", _as_text)]
    ways = source.ways_shown or sheets_ways
    chosen = source.column("", partial(source.read, 1 if ways == {1} else 0))
    if kind is NUMBERS and (code := dotted_code(source)):
        notes.facts.append(
            f'"{name}" is kept as text, since {code} may be a code. "{name}_as_number" has numbers.'
        )
        return [source.column("", _as_text), source.column("_as_number", chosen.read)]
    more = _losses(source, kind, chosen.values, row_numbers, notes)
    notes.facts += _cautions(source, chosen.values)
    first = chosen.values
    if len(ways) == 1 or first == (second := source.read_as(1)):
        return [chosen, *more]
    at = next(at for at, value in enumerate(first) if value != second[at])
    each_way = [
        source.column(f"_if_{way}", partial(source.read, number))
        for number, way in enumerate(kind.ways)
    ]
    notes.doubt(
        f'"{name}" is ambiguous: {source.cells[at]} in row {row_numbers[at]} may be {first[at]} or '
        f"{second[at]}.",
        name,
    )
    notes.facts.append(
        f'"{name}" is kept as text. Ask which is meant, then use "{each_way[0].name}" or '
        f'"{each_way[1].name}".'
    )
    return [source.column("", _as_text), *each_way, *more]


def _as_text(cell: Cell) -> str | None:
    return str(cell) or None


def unit_of(cell: Cell) -> str | None:
    if isinstance(cell, Measure):
        return None if cell.unit == "%" else cell.unit
    found = CURRENCY.search(cell) if isinstance(cell, str) else None
    return found[0] if found else None


def is_year(cell: Cell) -> bool:
    """A format may add to a year, as in 2027E for an estimate."""
    year = cell.number if isinstance(cell, Quantity) else cell
    return re.fullmatch(r"(19|20)\d\d", str(year)) is not None


def is_number(cell: Cell) -> bool:
    return _read(NUMBERS, cell) != (None, None)


def is_figure(cell: Cell) -> bool:
    return any(_read(kind, cell) != (None, None) for kind in (NUMBERS, DATES))


def _read(kind: Kind, cell: Cell) -> tuple[Value, Value]:
    if isinstance(cell, str):
        return kind.read(cell)
    value = cell.number if isinstance(cell, Measure) else cell
    return (value, value) if isinstance(value, kind.type) else (None, None)


def _kind_of(cells: Sequence[Cell]) -> Kind | None:
    """The kind of most of a column's values. One with codes such as `007` or `12E3` is text."""
    present = [cell for cell in cells if not _is_missing(cell)]
    if any(isinstance(cell, str) and _CODE.fullmatch(cell) for cell in present):
        return None
    sample = present[:: len(present) // SAMPLE + 1]
    for kind in (NUMBERS, DATES):
        if sum(_read(kind, cell) != (None, None) for cell in sample) > len(sample) / 2:
            return kind
    return None


def _is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and values.is_missing(cell)


def dotted_code(source: Source) -> str | None:
    """A value such as `4.10`, if `4.1` is there too or the heading speaks of codes."""
    texts = sorted(c for c in source.readings if isinstance(c, str) and _DOTTED.fullmatch(c))
    is_named = _NAMES_CODES.search(source.name)
    if is_named and len({len(text.partition(".")[2]) for text in texts}) > 1:
        return max(texts, key=len)
    # A spreadsheet program turns a typed 4.1 into a number, and leaves '4.10 as text.
    written = {str(cell) for cell in source.readings} if texts else set()
    twins = (text for text in texts if text.endswith("0") and text[:-1] in written)
    return next(twins, None)


def _near_twins(source: Source) -> list[str]:
    """A remark on labels that differ only in form, which GROUP BY would count apart."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(map(str, source.cells)):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if key and (twin := spellings.setdefault(key, label)) != label:
            pair = f"{shorten(twin, 40)!r} and {shorten(label, 40)!r}"
            return [f'"{source.name}" spells some values in several ways, such as {pair}.']
    return []


def _losses(
    source: Source, kind: Kind, read: Sequence[Value], row_numbers: Sequence[int], notes: Notes
) -> list[Column]:
    """Note what is lost in reading a column, and return further columns that keep it."""
    name = source.name
    more = []
    unread = [
        at for at, cell in enumerate(source.cells) if read[at] is None and not _is_missing(cell)
    ]
    has_zones = kind is DATES and len(values.zones_in(map(str, source.readings))) > 1
    if has_zones:
        notes.doubt(f'"{name}" has times in several zones, each taken as its clock shows.', name)
    if unread:
        examples = ", ".join(
            f"{shorten(str(source.cells[at]), 40)!r} in row {row_numbers[at]}" for at in unread[:3]
        )
        rest = f", and {listed(row_numbers[at] for at in unread[3:])}" if unread[3:] else ""
        notes.doubt(f'Not {kind.noun}, so left out of "{name}": {examples}{rest}.', name)
    if unread or has_zones:
        more.append(source.column("_as_written", _as_text))
    more += _units(source, read, row_numbers, notes)
    shares = {cell for cell in source.readings if str(cell).endswith("%")}
    if shares and any(pair[0] for cell, pair in source.readings.items() if cell not in shares):
        rows = (n for cell, n in zip(source.cells, row_numbers, strict=True) if cell in shares)
        notes.doubt(f'"{name}" has percentages among other numbers: {listed(rows)}.', name)
    return more


def _units(
    source: Source, read: Sequence[Value], row_numbers: Sequence[int], notes: Notes
) -> list[Column]:
    """Note a column's currency or unit. If it has several, return a column that names each."""
    name = source.name
    units: dict[str, list[int]] = {}
    bare = []
    for cell, value, number in zip(source.cells, read, row_numbers, strict=True):
        if value is not None and (unit := unit_of(cell)):
            spoken = "an unnamed currency" if unit == UNNAMED_CURRENCY else unit
            units.setdefault(spoken, []).append(number)
        elif value:
            bare.append(number)
    if bare and any(isinstance(cell, Duration) for cell in source.readings):
        notes.doubt(
            f'"{name}" has plain numbers among durations, taken for hours: {listed(bare)}.', name
        )
    if len({re.sub(r"(?<=\w\w)s?\.?$", "", unit) for unit in units}) < 2:  # "lb" is "lbs".
        notes.facts += [f'"{name}" is in {unit}.' for unit in units][:1]
        return []
    is_money = not any(isinstance(cell, Quantity) for cell in source.readings)
    mixed, suffix = ("currencies", "_currency") if is_money else ("units", "_unit")
    each = "; ".join(f"{unit} in {listed(rows, 2)}" for unit, rows in units.items())
    notes.doubt(f'"{name}" mixes {mixed}, which cannot be added up: {each}.', name)
    return [source.column(suffix, unit_of)]


def note_missing(sources: Sequence[Source], body: Sequence[Row], notes: Notes) -> None:
    """Name the rows that lack a number, since a total passes over them.

    A blank is as meant in a column that is mostly blank, in a heading between rows, and in a pair
    such as "Paid out" and "Paid in". A word such as `n/a` never is.
    """
    empty = [
        (source, {at for at, cell in enumerate(source.cells) if _is_missing(cell)})
        for source in sources
        if source.kind is NUMBERS
    ]
    for source, places in empty:
        is_paired = any(len(places | other) == len(body) > len(other) for _, other in empty)
        is_meant = is_paired or len(places) * 2 > len(body)
        lacking = [
            body[at].number
            for at in places
            if str(source.cells[at]).strip("-–—")
            or not (is_meant or len(body[at].filled) == 1 < len(sources) - 1)
        ]
        if lacking:
            notes.doubt(f'"{source.name}" has no number in {listed(lacking)}.', source.name)


def _cautions(source: Source, read: Sequence[Value]) -> list[str]:
    """What a total of a column of numbers would hide."""
    name = source.name
    numbers = [value for value in read if isinstance(value, Decimal)]
    cautions = []
    if numbers and (empty := sum(map(_is_missing, source.cells))):
        cautions.append(f'"{name}" has no value in {empty:,} of {len(read):,} rows.')
    if any(str(cell).endswith("%") for cell in source.readings):
        cautions.append(f'In "{name}", 50% is 0.5.')
    if any(isinstance(cell, Duration) for cell in source.readings):
        cautions.append(f'In "{name}", 1:30:00 is 1.5.')
    if numbers and "date" in name.casefold() and all(20_000 < each < 80_000 for each in numbers):
        cautions.append(f'"{name}" may count days from 1899-12-30, as Excel\'s dates do.')
    return cautions
