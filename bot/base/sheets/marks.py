"""Reads what a workbook knows besides its values: formats, formulas, comments and hidden rows.

calamine, which reads the values, gives none of this. openpyxl does, but takes ten times as long,
and tells of hidden rows only with the whole sheet in memory.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from io import BytesIO, StringIO
from itertools import product
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile, is_zipfile

from bot.base.documents.gaps import Gap
from bot.base.documents.ooxml.package import Part
from bot.base.sheets import xls_formulas
from bot.base.sheets.formats import CURRENCY, UNNAMED_CURRENCY

Place = tuple[int, int]
"""A row and a column, from 0."""

_BUILT_IN = {"2": "0.00", "4": "0.00", "9": "0%", "10": "0%", "39": "0.00", "40": "0.00"}
_BUILT_IN |= dict.fromkeys(("5", "6", "42"), f"[${UNNAMED_CURRENCY}]0")
_BUILT_IN |= dict.fromkeys(("7", "8", "44"), f"[${UNNAMED_CURRENCY}]0.00")
_NUMBER = "{urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_DRAWN = {"pic": Gap.PICTURE, "graphicFrame": Gap.DIAGRAM, "txBody": Gap.DIAGRAM}
_MOST_REPEATS = 100_000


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
    """The cells whose font is struck through, which may be empty."""
    errors: dict[Place, str] = field(default_factory=dict)
    comments: dict[Place, str] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    duration_columns: set[int] = field(default_factory=set)
    """Only of an .ods file, whose values do not tell a duration from a time of day."""
    unseen: list[Gap] = field(default_factory=list)
    """The pictures, charts and text boxes that lie on it."""


def read(data: bytes, cuts: Mapping[str, int]) -> dict[str, Marks]:
    """Each sheet's marks, by its name. A format whose marks cannot be read has no entries.

    `cuts` has the number of rows of each sheet that need not be read to its end.
    """
    if not data.startswith(b"PK") or not is_zipfile(BytesIO(data)):
        return dict(_xls(data))
    with ZipFile(BytesIO(data)) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return dict(_xlsx(Part(archive, "xl/workbook.xml"), cuts))
        return dict(_ods(archive)) if "content.xml" in archive.namelist() else {}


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


def _is_set(element: Element, attribute: str) -> bool:
    return element.get(attribute) in ("1", "true")


def _xlsx(book: Part, cuts: Mapping[str, int]) -> Iterator[tuple[str, Marks]]:
    formats, struck = _formats(book), _struck_styles(book)
    is_stale = any(_is_set(each, "fullCalcOnLoad") for each in book.root.iterfind("{*}calcPr"))
    for sheet in book.root.iterfind("{*}sheets/{*}sheet"):
        name = sheet.get("name")
        if part := book.linked(next(id for key, id in sheet.items() if key.endswith("}id"))):
            marks = _xlsx_sheet(part, formats, struck, is_stale, cuts.get(name))
            # A thread is also saved as an old-style note, under a paragraph of boilerplate.
            marks.comments = _comments(part.items("comments", "comment"))
            marks.comments |= _comments(part.items("threadedComment", "threadedComment"))
            marks.unseen = [gap for tag, gap in _DRAWN.items() for _ in part.items("drawing", tag)]
            yield name, marks


def _formats(book: Part) -> dict[str | None, str]:
    """The number format of each style that has one."""
    if not (styles := book.of_kind("styles")):
        return {}
    own = styles.root.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {each.get("numFmtId"): each.get("formatCode") for each in own}
    used = (codes.get(each.get("numFmtId")) for each in styles.root.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): code for style, code in enumerate(used) if code and code != "General"}


def _struck_styles(book: Part) -> set[str]:
    if not (styles := book.of_kind("styles")):
        return set()
    fonts = {
        str(number)
        for number, font in enumerate(styles.root.iterfind("{*}fonts/{*}font"))
        if any(line.get("val") not in ("0", "false") for line in font.iterfind("{*}strike"))
    }
    used = enumerate(styles.root.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in used if style.get("fontId") in fonts}


def _comments(comments: list[Element]) -> dict[Place, str]:
    said: dict[Place, list[str]] = {}
    for comment in comments:
        words = "".join(text for each in comment.iterfind("{*}text") for text in each.itertext())
        said.setdefault(place_of(comment.attrib["ref"]), []).append(words)
    return {place: " / ".join(words) for place, words in said.items()}


def _xlsx_sheet(
    part: Part, formats: dict[str | None, str], struck: set[str], is_stale: bool, cut: int | None
) -> Marks:
    marks = Marks()
    shared: dict[str | None, tuple[str, Place]] = {}
    calculated_columns, zeros = set(), set()
    row = -1
    with part.archive.open(part.path) as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}col") and _is_set(element, "hidden"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                marks.hidden_columns.update(range(first - 1, min(last, 16_384)))
            if not element.tag.endswith("}row"):
                continue
            row = int(element.get("r", row + 2)) - 1
            if cut is not None and row >= cut:
                break
            if _is_set(element, "hidden"):
                marks.hidden_rows.add(row)
            space = element.tag.removesuffix("row")
            for position, cell in enumerate(element):
                code, formula = formats.get(cell.get("s")), cell.find(f"{space}f")
                is_struck = cell.get("s") in struck
                if not code and not is_struck and formula is None and cell.get("t") != "e":
                    continue
                place = place_of(cell.attrib["r"]) if "r" in cell.attrib else (row, position)
                value = cell.findtext(f"{space}v")
                if code:
                    marks.formats[place] = code
                if is_struck:
                    marks.struck.add(place)
                if value and cell.get("t") == "e":
                    marks.errors[place] = value
                if formula is None:
                    continue
                if formula.text:
                    shared[formula.get("si")] = formula.text, place
                marks.formulas[place] = shared.get(formula.get("si"), ("", place))
                if not value and cell.get("t") not in ("str", "inlineStr"):
                    marks.uncalculated.add(place)
                elif value != "0":
                    calculated_columns.add(place[1])
                elif cell.get("t") != "b":
                    zeros.add(place)
            element.clear()
    if is_stale:  # Some scripts save 0 for every formula, and ask Excel to calculate on opening.
        marks.uncalculated.update(at for at in marks.formulas if at[1] not in calculated_columns)
        marks.doubtful_zeros = zeros - marks.uncalculated
    return marks


def _xls(data: bytes) -> Iterator[tuple[str, Marks]]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError):  # It is stricter than calamine.
        return
    codes = [book.format_map[style.format_key].format_str for style in book.xf_list]
    struck_fonts = {number for number, font in enumerate(book.font_list) if font.struck_out}
    is_struck = [style.font_index in struck_fonts for style in book.xf_list]
    formulas = xls_formulas.read(data, book)
    for sheet in book.sheets():
        marks = Marks(
            formulas={at: (text, at) for at, text in formulas.get(sheet.number, {}).items()},
            comments={place: note.text for place, note in sheet.cell_note_map.items()},
            hidden_rows={at for at, row in sheet.rowinfo_map.items() if row.hidden},
            hidden_columns={at for at, column in sheet.colinfo_map.items() if column.hidden},
        )
        for place in product(range(sheet.nrows), range(sheet.ncols)):
            cell = sheet.cell(*place)
            if cell.ctype != xlrd.XL_CELL_EMPTY and is_struck[cell.xf_index]:
                marks.struck.add(place)
            if cell.ctype == xlrd.XL_CELL_NUMBER and codes[cell.xf_index]:
                marks.formats[place] = codes[cell.xf_index]
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                marks.errors[place] = xlrd.error_text_from_code[cell.value]
        yield sheet.name, marks


def _ods(archive: ZipFile) -> Iterator[tuple[str, Marks]]:
    marks, row, column = Marks(), 0, 0
    struck_styles, duration_styles = _ods_styles(archive)
    column_styles: dict[int, str | None] = {}
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
            default_style = element.get(f"{_TABLE}default-cell-style-name")
            if element.tag == f"{_TABLE}table-column":
                columns = _repeated(element, "columns", column)
                column_styles |= dict.fromkeys(range(16_384)[column : columns.stop], default_style)
                marks.hidden_columns.update(columns[:_MOST_REPEATS] if is_hidden else ())
                column = columns.stop
            elif element.tag == f"{_TABLE}table-row":
                rows = _repeated(element, "rows", row)
                marks.hidden_rows.update(rows[:_MOST_REPEATS] if is_hidden else ())
                cells = range(0)
                for cell in element:
                    cells = _repeated(cell, "columns", cells.stop)
                    if len(cell) or f"{_TABLE}formula" in cell.attrib:
                        own_style = cell.get(f"{_TABLE}style-name", default_style)
                        for place in product(rows, cells):
                            style = own_style or column_styles.get(place[1]) or ""
                            if style in duration_styles:
                                marks.duration_columns.add(place[1])
                            if style in struck_styles:
                                marks.struck.add(place)
                            _mark_ods_cell(marks, place, cell)
                row = rows.stop
                element.clear()
            elif element.tag == f"{_TABLE}table":
                yield element.get(f"{_TABLE}name", ""), marks
                column_styles.clear()
                marks, row, column = Marks(), 0, 0


def _ods_styles(archive: ZipFile) -> tuple[set[str], set[str]]:
    """The names of the styles that strike through, and of those that show a duration."""
    struck: set[str] = set()
    durations: set[str] = set()
    for path in filter(archive.namelist().__contains__, ("styles.xml", "content.xml")):
        with archive.open(path) as file:
            for _, style in iterparse(file):
                if style.tag == f"{_TABLE}table-row":  # The styles all come before.
                    break
                if not (name := style.get(f"{_STYLE}name")):
                    continue
                parent = style.get(f"{_STYLE}parent-style-name")
                lines = {each.get(f"{_STYLE}text-line-through-style") for each in style} - {None}
                if lines - {"none"} or (not lines and parent in struck):
                    struck.add(name)
                runs_on = style.get(f"{_NUMBER}truncate-on-overflow") == "false"
                if runs_on or style.get(f"{_STYLE}data-style-name", parent) in durations:
                    durations.add(name)
    return struck, durations


def _repeated(element: Element, what: str, start: int) -> range:
    return range(start, start + int(element.get(f"{_TABLE}number-{what}-repeated", 1)))


def _unit_in(shown: str, value: str) -> str:
    """What follows a number, unless it stands for digits, as in `1.2M` and `1.2E+06`."""
    parts = re.fullmatch(r"-?([\d\s.,']+)(?!E[+-])([^\d\s.,'].*)", shown)
    whole = value.lstrip("-").partition(".")[0]
    return parts[2] if parts and sum(map(str.isdigit, parts[1])) >= len(whole) else ""


def _mark_ods_cell(marks: Marks, place: Place, cell: Element) -> None:
    """A cell here holds its text as shown, which stands in for its format."""
    shown = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
    kind = cell.get(f"{_OFFICE}value-type")
    if kind == "percentage":
        marks.formats[place] = "0%"
    elif kind == "float" and re.fullmatch(r"0\d[\d -]*", shown):
        marks.formats[place] = re.sub(r"\d", "0", shown)
    elif kind in ("float", "currency"):
        unit = re.sub(r"[\d\s.,()+-]", "", shown) or cell.get(f"{_OFFICE}currency", "")
        if kind == "float" and not CURRENCY.search(unit):
            unit = _unit_in(shown, cell.get(f"{_OFFICE}value", ""))
        marks.formats[place] = f"[${unit}]0" if kind == "currency" else f'0"{unit}"'
    if formula := cell.get(f"{_TABLE}formula"):
        plain = re.sub(r"(?<=[\[:])\.", "", formula.partition("=")[2])
        marks.formulas[place] = re.sub(r"[\[\]]", "", re.sub(r"\.(?=\$?[A-Z])", "!", plain)), place
        if shown.startswith("#"):
            marks.errors[place] = shown
        elif not kind and cell.find("{*}p") is None:
            marks.uncalculated.add(place)
    if lines := cell.findall(f"{_OFFICE}annotation/{{*}}p"):
        marks.comments[place] = " ".join("".join(line.itertext()) for line in lines)
