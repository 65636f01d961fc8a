"""Reads a spreadsheet or a CSV file as rows of cells, before any meaning is given to them."""

import csv
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from io import BytesIO, StringIO
from itertools import groupby, islice, product
from zipfile import ZipFile, is_zipfile

from bot.base.documents import office, plain
from bot.base.documents.gaps import Gap
from bot.base.documents.ooxml.package import Part
from bot.base.refusal import Refusal
from bot.base.sheets import formats, formulas, ods, xls, xlsx
from bot.base.sheets.formats import Duration, Measure
from bot.base.sheets.marks import Marks, Place

Cell = str | Decimal | Measure | date
"""An empty cell is an empty string."""

DELIMITERS = "\t;|,"
"""In the order that breaks a tie: commas also turn up inside numbers and sentences."""
SAMPLE_ROWS = 200
UNCALCULATED = "Open the file in a spreadsheet program, save it and send it again."
_DAY_ZERO = date(1899, 12, 30)
_CLOCK = re.compile(r"(-?)(?:PT)?(\d{1,7})[:H](\d\d)[:M](\d\d(?:\.\d+)?)S?")
"""`07:30:00`, or `PT36H00M00S` as an .ods file has it."""


@dataclass
class Grid:
    sheet: str
    rows: list[list[Cell]]
    delimiter: str = ""
    doubts: list[str] = field(default_factory=list)
    """What may have been misread, in words for the file's sender."""
    is_hidden: bool = False
    unread_rows: int = 0
    marks: Marks = field(default_factory=Marks)
    spans: dict[Place, int] = field(default_factory=dict)
    """The width of each cell that is merged across columns."""

    def at(self, row: int, column: int) -> Cell:
        is_there = row < len(self.rows) and column < len(self.rows[row])
        return self.rows[row][column] if is_there else ""

    def value(self, place: Place) -> formulas.Content:
        """A cell as a formula sees it."""
        marks = self.marks
        if min(place) < 0 or place in marks.uncalculated or place in marks.doubtful_zeros:
            raise formulas.Unknown
        match cell := self.at(*place):
            case _ if place in marks.errors:
                return ArithmeticError(cell)
            case Duration():
                return cell.number / 24
            case Measure():
                return cell.number
            case date():
                return Decimal(cell.toordinal() - _DAY_ZERO.toordinal())
            case str():
                return {"": None, "True": True, "False": False}.get(cell, cell)
        return cell


def read(data: bytes, most_cells: int = sys.maxsize) -> list[Grid]:
    """Read each sheet of a workbook, or the one of a text file. The bytes say which it is.

    Of a workbook with more than `most_cells`, only the top of each long sheet is read.
    """
    from python_calamine import CalamineError

    try:
        return list(_sheets(data, most_cells)) if office.may_be_office(data) else [_delimited(data)]
    except CalamineError:
        raise Refusal("it is damaged, or is not a spreadsheet") from None


def _sheets(data: bytes, most_cells: int) -> Iterator[Grid]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    office.check_archive(data)
    workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    wanted = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    sheets = {each.name: workbook.get_sheet_by_name(each.name) for each in wanted}
    sizes = {name: sheet.height * sheet.width for name, sheet in sheets.items()}
    cuts = {}
    for done, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        share = most_cells // (len(sizes) - done)
        if sizes[name] > share:
            cuts[name] = share // sheets[name].width
        most_cells -= min(share, sizes[name])
    all_marks = _marks(data, cuts)
    for about in wanted:
        sheet = sheets.pop(about.name)
        top_rows = sheet.to_python(skip_empty_area=False, nrows=cuts.get(about.name))
        rows = [list(map(_cell, row)) for row in top_rows]
        grid = Grid(about.name, rows, is_hidden=about.visible != SheetVisibleEnum.Visible)
        grid.unread_rows = sheet.total_height + 1 - len(rows) if about.name in cuts else 0
        if about.name in all_marks:
            grid.marks = all_marks[about.name]
            _apply_marks(grid)
        else:
            grid.doubts.append("Its hidden rows and number formats cannot be read. Send an .xlsx.")
            grid.marks.unseen.append(Gap.FORMATTING)
        _times_as_durations(grid)
        for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
            _merge(grid, range(top, bottom + 1), range(left, right + 1))
        yield grid


def _marks(data: bytes, cuts: Mapping[str, int]) -> dict[str, Marks]:
    """Each sheet's marks, by its name. A format whose marks cannot be read has no entries."""
    if not data.startswith(b"PK") or not is_zipfile(BytesIO(data)):
        return dict(xls.read(data))
    with ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return dict(xlsx.read(Part(archive, "xl/workbook.xml"), cuts))
        return dict(ods.read(archive)) if "content.xml" in archive.namelist() else {}


def _apply_marks(grid: Grid) -> None:
    """Give numbers their formats, and put errors and formulas where there is no value."""
    rows, known = grid.rows, grid.marks
    for (row, column), code in known.formats.items():
        if isinstance(number := grid.at(row, column), Decimal):
            rows[row][column] = formats.applied(number, code)
    unknown = {place: f"={known.formulas[place][0]}" for place in known.uncalculated}
    for (row, column), text in (known.errors | unknown).items():
        rows += ([] for _ in range(row + 1 - len(rows)))
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = text
    for place, (formula, origin) in known.formulas.items():
        known.formulas[place] = formulas.without_sheet(formula, grid.sheet), origin
    known.doubtful_zeros -= set(_true_zeros(grid))
    _apply_rules(grid)
    known.struck = {at for at in {*known.struck, *known.partly_struck} if grid.at(*at) != ""}
    known.invisible = {at for at in known.invisible if grid.at(*at) != ""}
    for row in {row for row, _ in known.invisible}:
        if all(cell == "" or (row, at) in known.invisible for at, cell in enumerate(rows[row])):
            known.hidden_rows.add(row)
    known.invisible = {at for at in known.invisible if at[0] not in known.hidden_rows}


def _true_zeros(grid: Grid) -> Iterator[Place]:
    """The doubtful zeros that the cells bear out, such as a price times a quantity of 0."""
    for place in grid.marks.doubtful_zeros:
        with suppress(formulas.Unknown):
            if formulas.value_of(*grid.marks.formulas[place], place, grid.value) == 0:
                yield place


def _apply_rules(grid: Grid) -> None:
    """Find the cells that conditional formatting strikes out or hides."""
    marks, width = grid.marks, max(map(len, grid.rows), default=0)
    rules = list(marks.rules)
    while rules and not rules[-1].look:
        rules.pop()
    taken: set[Place] = set()
    for rule in rules:
        formula = formulas.without_sheet(rule.formula, grid.sheet)
        for rows, columns in rule.areas if rule.look or rule.stops else ():
            within = range(len(grid.rows))[rows.start : rows.stop]
            for place in product(within, range(width)[columns.start : columns.stop]):
                if place in taken or grid.at(*place) == "":
                    continue
                try:
                    result = formulas.value_of(formula, rule.origin, place, grid.value)
                    if result and not isinstance(result, str):
                        marks.add_look(place, rule.look)
                        taken.update([place] if rule.stops else ())
                except formulas.Unknown:
                    marks.unsure_rows.update([place[0]] if rule.look else ())


def _times_as_durations(grid: Grid) -> None:
    """In a column with a duration, such as a timesheet's total, `7:30` is one too."""
    columns = {at for row in grid.rows for at, cell in enumerate(row) if type(cell) is Duration}
    for column in columns | grid.marks.duration_columns:
        for row in grid.rows:
            if column < len(row) and (parts := _CLOCK.fullmatch(str(row[column]))):
                hours, minutes, seconds = map(float, parts.group(2, 3, 4))
                span = timedelta(hours=hours, minutes=minutes, seconds=seconds)
                row[column] = Duration.of(-span if parts[1] else span)


def _merge(grid: Grid, rows: range, columns: range) -> None:
    """A label that is merged down a column belongs to each row. A number counts only once."""
    value = grid.at(rows[0], columns[0])
    if len(columns) > 1:
        grid.spans[rows[0], columns[0]] = len(columns)
    if not isinstance(value, Decimal | Measure):
        for row in grid.rows[rows[0] + 1 : rows.stop]:
            if columns[0] < len(row):
                row[columns[0]] = value


def _cell(value: object) -> Cell:
    if isinstance(value, date):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Decimal(f"{value:.15g}")  # The digits that a spreadsheet shows.
    if isinstance(value, timedelta):
        return Duration.of(value)
    return unicodedata.normalize("NFC", str(value)).strip()


def _delimited(data: bytes) -> Grid:
    if not (decoded := plain.decode(data)).is_text:
        raise Refusal("it is neither text nor a workbook. Save it as .xlsx or as UTF-8 CSV")
    text = decoded.text
    csv.field_size_limit(2**31 - 1)
    doubts = [decoded.doubt] if decoded.guess else []
    if named := re.match(r"sep=(.)(?=[\r\n])", text):  # Excel's own way to name the delimiter.
        delimiter = named[1]
        text = text[named.end() :]
    else:
        delimiter = delimiter_of(text)
    reader = csv.reader(StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[list[Cell]] = [list(map(_cell, row)) for row in reader]
    for number, row in enumerate(rows, 1):
        if any(_holds_rows(str(cell), delimiter) for cell in row):
            doubts.append(f"Row {number} may hold more rows, behind a quotation mark left open.")
            break
    return Grid("", rows, delimiter, doubts)


def _holds_rows(cell: str, delimiter: str) -> bool:
    """Whether each of a cell's further lines looks like a row of figures."""
    lines = cell.splitlines()[1:]
    return bool(lines) and all(delimiter in line and re.search(r"\d", line) for line in lines)


def delimiter_of(text: str) -> str:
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


def listed(numbers: Iterable[int], most: int = 6) -> str:
    """Rows by their numbers, with each run of them as a range."""
    ordered = sorted(set(numbers))
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    ]
    shown = ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else f"{run[0]}" for run in runs[:most])
    more = f" and {sum(map(len, runs[most:])):,} more" if runs[most:] else ""
    return f"{'rows' if ordered[1:] else 'row'} {shown}{more}"
