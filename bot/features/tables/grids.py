"""Reads a spreadsheet or a CSV file as rows of cells, before any meaning is given to them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from io import BytesIO, StringIO
from itertools import islice

from bot.base.documents import office, plain
from bot.base.refusal import Refusal

Cell = str | Decimal | date
"""An empty cell is an empty string."""

DELIMITERS = "\t;|,"
"""In the order that breaks a tie: commas also turn up inside numbers and sentences."""
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Grid:
    sheet: str
    rows: list[list[Cell]]
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)


def read(data: bytes) -> list[Grid]:
    """Read each sheet of a workbook, or the one of a text file. The bytes say which it is."""
    return list(_sheets(data)) if office.may_be_office(data) else [_delimited(data)]


def _sheets(data: bytes) -> Iterator[Grid]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    office.check_archive(data)
    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    for about in workbook.sheets_metadata:
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        sheet = workbook.get_sheet_by_name(about.name)
        rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
        # A label that is merged down a column belongs to each row. A number counts only once.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top + 1 : bottom + 1]:
                if left < len(row) and not isinstance(rows[top][left], Decimal):
                    row[left] = rows[top][left]
        is_hidden = about.visible != SheetVisibleEnum.Visible
        yield Grid(about.name, rows, notes=["This sheet is hidden."] if is_hidden else [])


def _cell(value: object) -> Cell:
    if isinstance(value, date):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(f"{value:.15g}")  # The digits that a spreadsheet shows.
    return unicodedata.normalize("NFC", str(value)).strip()


def _delimited(data: bytes) -> Grid:
    if not (decoded := plain.decode(data)).is_text:
        raise Refusal("it is neither text nor a workbook. Save it as .xlsx or as UTF-8 CSV")
    text = decoded.text
    csv.field_size_limit(2**31 - 1)
    notes = [decoded.doubt] if decoded.guess else []
    if named := re.match(r"sep=(.)(?=[\r\n])", text):  # Excel's own way to name the delimiter.
        delimiter = named[1]
        text = text[named.end() :]
    else:
        delimiter = _delimiter_of(text)
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[list[Cell]] = [list(map(_cell, row)) for row in reader]
    for number, row in enumerate(rows, 1):
        if any(_holds_rows(str(cell), delimiter) for cell in row):
            notes.append(f"Row {number} may hold further rows, behind a quotation mark left open.")
            break
    return Grid("", rows, delimiter, notes)


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Whether each of a cell's further lines looks like a row of figures."""
    lines = cell.splitlines()[1:]
    return bool(lines) and all(delimiter in line and re.search(r"\d", line) for line in lines)


def _delimiter_of(text: str) -> str:
    """The delimiter under which the most rows have one and the same number of cells."""
    lines = [line for line in text[:100_000].splitlines() if line.strip()][:SAMPLE_ROWS]
    if len(lines) > 1 and not set(DELIMITERS) & set(lines[0]):
        is_one_column = all(re.fullmatch(r"-?[\d.]+(,\d+)?", line.strip()) for line in lines[1:])
        if is_one_column:
            return ";"

    def agreeing_rows(delimiter: str) -> int:
        rows = csv.reader(StringIO(text[:100_000], newline=""), delimiter=delimiter)
        widths = Counter(len(row) for row in islice(rows, SAMPLE_ROWS) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(DELIMITERS, key=agreeing_rows)
