"""Makes an .xlsx or .csv file from Markdown tables or a query's result, through `sandbox.run`.

Text stays text: no cell is ever written as a formula. A `Refusal` here is a whole sentence.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from io import BytesIO, StringIO
from itertools import zip_longest
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.base.documents.writing.markdown import check_tables
from bot.base.refusal import Refusal
from bot.base.sheets import grids
from bot.base.sheets.formats import Measure
from bot.base.sheets.grids import Cell
from bot.features.documents.tables import columns
from bot.features.documents.tables.database import NUMERIC, Outcome

SUFFIXES = (".xlsx", ".csv", ".tsv")
LONGEST_CELL = 32_767
EXACT_DIGITS = 15
"""A spreadsheet rounds a number with more digits than this."""
WIDEST = 60
_STARTS_FORMULA = re.compile(r"\s*[=+@＝＋－＠-]")
_NEGATIVE = re.compile(r"\s*-[\d.,]*\d(?:[eE][+-]?\d+)?%?")


@dataclass
class Sheet:
    name: str
    rows: list[list[Cell]]
    """The first is the header."""
    bold: set[tuple[int, int]] = field(default_factory=set)


def from_text(text: str, suffix: str) -> bytes:
    """Each Markdown table is a sheet, named by the heading above it. CSV is taken too."""
    sheets, prose = _markdown(text)
    if not sheets and suffix != ".xlsx":
        return _guarded_copy(text)
    if not sheets:
        sheets, prose = [Sheet("", grids.read(text.encode(errors="replace"))[0].rows)], []
        if len(sheets[0].rows) < 2 or len(sheets[0].rows[0]) < 2:
            raise Refusal("`content` has no table. Give a Markdown table with its |---| line.")
    for sheet in sheets:
        header, *body = sheet.rows
        typed = [_typed(cells) for cells in zip_longest(header, *body, fillvalue="")]
        sheet.rows = [list(row) for row in zip(*typed, strict=True)]
    if prose:
        sheets.append(Sheet("Notes", [[line] for line in ("Notes", *prose)]))
    return _file(sheets, suffix)


def from_result(result: Outcome, name: str, suffix: str) -> bytes:
    body = [list(map(_from_sql, row, result.types)) for row in result.rows]
    return _file([Sheet(name, [list(result.columns), *body])], suffix)


def _from_sql(text: str | None, type: str) -> Cell:
    if text and NUMERIC.fullmatch(type) and Decimal(text).is_finite():
        return Decimal(text)
    with suppress(ValueError):  # Such as the date `infinity`.
        if text and type == "DATE":
            return date.fromisoformat(text)
        if text and type.startswith("TIMESTAMP"):
            moment = datetime.fromisoformat(text).replace(tzinfo=None)
            return moment if moment.hour or moment.minute or moment.second else moment.date()
    return text or ""


def _markdown(text: str) -> tuple[list[Sheet], list[str]]:
    """The tables, and the paragraphs that are in none."""
    sheets: list[Sheet] = []
    prose = []
    heading = ""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(text)
    check_tables(text, tokens)
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "table_open":
            sheets.append(Sheet(heading, []))
            heading = ""
        elif token.type == "tr_open":
            sheets[-1].rows.append([])
        elif token.type in ("fence", "code_block"):
            prose.append(token.content.strip())
        elif token.type == "inline" and before:
            if before.type in ("th_open", "td_open"):
                rows = sheets[-1].rows
                if re.fullmatch(r"\*\*.+\*\*", token.content):
                    sheets[-1].bold.add((len(rows) - 1, len(rows[-1])))
                rows[-1].append(_plain(token))
            elif before.type == "heading_open":
                heading = _plain(token)
            else:
                prose.append(_plain(token))
    return sheets, prose


def _plain(inline: Token) -> str:
    """Text without its Markdown. The stars in `2*3*4` are not emphasis."""
    if re.search(r"\w\*\w", inline.content):
        return inline.content
    text, link = "", ""
    for token in inline.children or ():
        if token.type == "link_open":
            link = str(token.attrs["href"])
        elif token.type == "link_close" and not text.endswith(link.removeprefix("mailto:")):
            text += f" ({link})"
        text += "\n" if token.type.endswith("break") else token.content
    return re.sub(r"<br ?/?>", "\n", text)


def _typed(column: Sequence[Cell]) -> list[Cell]:
    """A heading and its cells, as numbers or dates wherever those are beyond doubt."""
    source = columns.Source(str(column[0]), column[1:])
    if source.kind is None or columns.dotted_code(source):
        return list(column)
    ways = source.ways_shown or ({0} if source.kind is columns.NUMBERS else {0, 1})

    def typed(cell: Cell) -> Cell:
        value, *others = {source.read(way, cell) for way in ways}
        if value is None or others or re.fullmatch(r"\+[\d ]{7,}", str(cell)):
            return cell
        unit = "%" if str(cell).endswith("%") else columns.unit_of(cell)
        return Measure(value, unit) if unit and isinstance(value, Decimal) else value

    return [column[0], *map(typed, column[1:])]


def _file(sheets: list[Sheet], suffix: str) -> bytes:
    if suffix == ".xlsx":
        return _workbook(sheets)
    if len(sheets) > 1:
        raise Refusal(f"A {suffix} file holds one table and no other text. Cut it, or make .xlsx.")
    rows = [[f"{c:f}" if isinstance(c, Decimal) else str(c) for c in r] for r in sheets[0].rows]
    return _delimited(rows, "\t" if suffix == ".tsv" else ",")


def _guarded(cell: str, breaks: str) -> str:
    """CSV has no types, so an apostrophe tells a spreadsheet that this is text.

    A program that expects another delimiter starts a new cell at any of `breaks` inside this one.
    """

    def inner(found: re.Match[str]) -> str:
        return found[0] if _NEGATIVE.fullmatch(found[0]) else f"'{found[0]}"

    is_formula = _STARTS_FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell)
    cell = re.sub(rf'(?<=[{breaks}])"*[=+@-][^{breaks}]+', inner, cell)
    return f"'{cell}" if is_formula else cell


def _guarded_rows(rows: list[list[str]], delimiter: str) -> list[list[str]]:
    named = re.match(r"sep=(.)", delimiter.join(rows[0])) if rows else None
    breaks = re.escape(f"\t;,\r\n{named[1] if named else ''}".replace(delimiter, ""))
    return [[_guarded(cell, breaks) for cell in row] for row in rows]


def _guarded_copy(text: str) -> bytes:
    """CSV as it was given, unless a cell of it would be a formula."""
    csv.field_size_limit(2**31 - 1)
    delimiter = grids.delimiter_of(text) if re.search(r"[\t;,]", text) else ","
    rows = list(csv.reader(StringIO(text.removeprefix("\ufeff"), newline=""), delimiter=delimiter))
    if _guarded_rows(rows, delimiter) != rows:
        return _delimited(rows, delimiter)
    return _encoded(text.removeprefix("\ufeff"))


def _delimited(rows: list[list[str]], delimiter: str) -> bytes:
    text = StringIO()
    csv.writer(text, delimiter=delimiter).writerows(_guarded_rows(rows, delimiter))
    return _encoded(text.getvalue())


def _encoded(text: str) -> bytes:
    """Excel reads UTF-8 only after a byte order mark."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", errors="replace")


def _workbook(sheets: list[Sheet]) -> bytes:
    from xlsxwriter import Workbook

    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as book:

        @cache
        def style(code: str, **more: Any) -> Any:
            return book.add_format({"num_format": code, "valign": "top", **more})

        for sheet, name in zip(sheets, _names(sheets), strict=True):
            _fill(book.add_worksheet(name), sheet, style)
    return file.getvalue()


def _fill(page: Any, sheet: Sheet, style: Callable[..., Any]) -> None:
    from wcwidth import wcswidth

    lines: dict[int, int] = {}
    for at, (heading, *cells) in enumerate(zip(*sheet.rows, strict=True)):
        has_figures = any(not isinstance(cell, str) for cell in cells)
        side = {"align": "right"} if has_figures else {"align": "left", "indent": 1}
        look = style("@", bold=True, bottom=1, bg_color="#E8EDF2", **side)
        page.write_string(0, at, str(heading), look)
        width = wcswidth(str(heading)) + 1  # Bold letters are wider.
        for row, cell in enumerate(cells, 1):
            if cell == "":
                continue
            value, code = _stored(cell)
            if isinstance(value, str):
                sizes = [max(wcswidth(line), len(line)) for line in value.split("\n")]
                write, height = page.write_string, sum(size // WIDEST + 1 for size in sizes)
            else:  # With room for the commas between thousands.
                sizes = [min(len(str(cell)) * 4 // 3, 20)]
                write, height = page.write, 1
            width = max(width, *sizes)
            if height > 1:
                lines[row] = max(height, lines.get(row, 0))
            bold = (row, at) in sheet.bold
            write(row, at, value, style(code, bold=bold, text_wrap=height > 1, **side))
        page.set_column(at, at, min(width, WIDEST) + 4)
    for row, height in lines.items():
        page.set_row(row, min(15 * height, 409))
    page.freeze_panes(1, 0)
    page.repeat_rows(0)
    page.fit_to_pages(1, 0)


def _stored(cell: Cell) -> tuple[Any, str]:
    """What to write for a cell, and its number format."""
    if isinstance(cell, str):
        if len(cell) > LONGEST_CELL:
            raise Refusal(f"A cell can hold {LONGEST_CELL:,} characters. Cut it, or make .csv.")
        return cell, "@" if _STARTS_FORMULA.match(cell) else "General"
    if isinstance(cell, date):
        if cell.year < 1900:
            return str(cell), "General"
        return cell, "yyyy-mm-dd hh:mm:ss" if isinstance(cell, datetime) else "yyyy-mm-dd"
    number, unit = (cell.number, cell.unit) if isinstance(cell, Measure) else (cell, "")
    decimals = max(0, -int(number.as_tuple().exponent) - 2 * (unit == "%"))
    if not decimals and len(number.as_tuple().digits) > EXACT_DIGITS:
        return str(cell), "General"
    if decimals > 8:  # The result of a division. It is stored whole, and shown to six digits.
        decimals = min(max(2, 5 - number.adjusted()), 20)
    fraction = "." + "0" * decimals if decimals else ""
    if unit == "%":
        return number, f"0{fraction}%"
    if unit:
        return number, f'#,##0{fraction} "{unit}"' if unit.isalpha() else f'"{unit}"#,##0{fraction}'
    # A whole number may be a year or an ID, so its thousands are not grouped.
    return number, f"#,##0{fraction}" if decimals else "0"


def _names(sheets: list[Sheet]) -> Iterator[str]:
    """A name for each sheet that Excel takes: short, unique and without certain signs."""
    taken = {"history"}
    for number, sheet in enumerate(sheets, 1):
        plain = " ".join(re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", sheet.name).split())
        name = plain = plain[:31].strip("' ") or f"Sheet{number}"
        repeat = 1
        while name.casefold() in taken:
            name = f"{plain[:26]} {(repeat := repeat + 1)}"
        taken.add(name.casefold())
        yield name
