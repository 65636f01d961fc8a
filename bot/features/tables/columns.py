"""Decides whether a column holds numbers, dates or text, and says where that is in doubt."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal

from bot.features.tables import values
from bot.features.tables.grids import Cell
from platforms.parts import shorten

Value = Cell | None
SAMPLE = 200
MOST_DECIMALS = 12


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
    kind: Kind | None = field(init=False)
    readings: dict[Cell, tuple[Value, Value]] = field(init=False)

    def __post_init__(self) -> None:
        self.kind = _kind_of(self.cells)
        distinct = set(self.cells)
        self.readings = {cell: _read(self.kind, cell) for cell in distinct} if self.kind else {}

    @property
    def ways_shown(self) -> set[int]:
        """The ways of writing that some value can only have been written in."""
        one_way = (pair for pair in self.readings.values() if pair.count(None) == 1)
        return {0 if second is None else 1 for _, second in one_way}

    def read_as(self, way: int) -> list[Value]:
        """Each value read this way, or else in the only way that it can be."""
        pairs = (self.readings[cell] for cell in self.cells)
        return [pair[1 - way] if pair[way] is None else pair[way] for pair in pairs]

    def as_text(self) -> list[Value]:
        return [str(cell) or None for cell in self.cells]


def typed(
    source: Source, sheets_ways: set[int], row_numbers: Sequence[int], notes: list[str]
) -> list[Column]:
    """Make a source's columns, and add to `notes` what a reader of them must know.

    Values that can be read in two ways stay text, beside a column for each way. So no total comes
    out before someone has chosen.
    """
    name, kind = source.name, source.kind
    if kind is None:
        notes += _near_twins(source)
        return [Column(name, source.as_text())]
    ways = source.ways_shown or sheets_ways
    first, second = source.read_as(0), source.read_as(1)
    remarks = _remarks(source, kind, first, row_numbers)
    notes += remarks + _cautions(source, first)
    as_written = [Column(f"{name}_as_written", source.as_text())] if remarks else []
    if len(ways) == 1 or first == second:
        return [Column(name, second if ways == {1} else first), *as_written]
    at = next(at for at, value in enumerate(first) if value != second[at])
    names = [f"{name}_if_{way}" for way in kind.ways]
    notes.append(
        f'"{name}" is ambiguous: {source.cells[at]} in row {row_numbers[at]} may be {first[at]} or '
        f'{second[at]}. It is kept as text. Ask which is meant, then use "{names[0]}" or '
        f'"{names[1]}".'
    )
    each_way = [Column(names[0], first), Column(names[1], second)]
    return [Column(name, source.as_text()), *each_way, *as_written]


def is_figure(cell: Cell) -> bool:
    return any(_read(kind, cell) != (None, None) for kind in (NUMBERS, DATES))


def _read(kind: Kind, cell: Cell) -> tuple[Value, Value]:
    if isinstance(cell, str):
        return kind.read(cell)
    return (cell, cell) if isinstance(cell, kind.type) else (None, None)


def _kind_of(cells: Sequence[Cell]) -> Kind | None:
    """The kind of most of a column's values. A column with codes such as `007` is text."""
    present = [cell for cell in cells if not values.is_missing(str(cell))]
    if any(isinstance(cell, str) and _is_code(cell) for cell in present):
        return None
    sample = present[:: len(present) // SAMPLE + 1]
    for kind in (NUMBERS, DATES):
        if sum(_read(kind, cell) != (None, None) for cell in sample) > len(sample) / 2:
            return kind
    return None


def _is_code(text: str) -> bool:
    return text.isdecimal() and len(text) > 1 and (text.startswith("0") or len(text) > 18)


def _near_twins(source: Source) -> list[str]:
    """A remark on labels that differ only in form, which GROUP BY would count apart."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(map(str, source.cells)):
        key = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        if key and (twin := spellings.setdefault(key, label)) != label:
            pair = f"{shorten(twin, 40)!r} and {shorten(label, 40)!r}"
            return [f'"{source.name}" spells some values in several ways, such as {pair}.']
    return []


def _unread(source: Source, read: Sequence[Value]) -> list[int]:
    return [
        at
        for at, cell in enumerate(source.cells)
        if read[at] is None and not values.is_missing(str(cell))
    ]


def _remarks(
    source: Source, kind: Kind, read: Sequence[Value], row_numbers: Sequence[int]
) -> list[str]:
    """What was lost in reading a column, for which it is also kept as written."""
    name = source.name
    remarks = []
    if unread := _unread(source, read):
        examples = ", ".join(
            f"{shorten(str(source.cells[at]), 40)!r} in row {row_numbers[at]}" for at in unread[:3]
        )
        remarks.append(
            f'Values in "{name}" that are not {kind.noun} are NULL, and in no total '
            f'({len(unread):,} in all, such as {examples}). "{name}_as_written" has them.'
        )
    texts = [cell for cell, pair in source.readings.items() if pair != (None, None)]
    currencies = {each for text in texts for each in values.CURRENCY.findall(str(text))}
    if len(currencies) > 1:
        remarks.append(
            f'"{name}" mixes currencies: {", ".join(sorted(currencies))}. See "{name}_as_written".'
        )
    return remarks


def _cautions(source: Source, read: Sequence[Value]) -> list[str]:
    """What a total of a column of numbers would hide."""
    name = source.name
    numbers = [value for value in read if isinstance(value, Decimal)]
    cautions = []
    if numbers and (empty := sum(values.is_missing(str(cell)) for cell in source.cells)):
        cautions.append(f'"{name}" has no value in {empty:,} of {len(read):,} rows.')
    if any(str(cell).endswith("%") for cell in source.readings):
        cautions.append(f'In "{name}", 50% is 0.5.')
    if numbers and "date" in name.casefold() and all(20_000 < each < 80_000 for each in numbers):
        cautions.append(f'"{name}" may count days from 1899-12-30, as Excel\'s dates do.')
    return cautions
