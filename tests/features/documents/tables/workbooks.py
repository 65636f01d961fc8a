"""Small workbooks for tests."""

from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from xlsxwriter import Workbook

STRIKE = {"font_strikeout": True}


class Formula(NamedTuple):
    text: str
    saved: object = 0


class Shown(NamedTuple):
    number: float
    format: str | int
    """A code, or the number of a built-in format."""


class Struck(NamedTuple):
    value: object


class Styled(NamedTuple):
    value: object
    style: dict


class PartlyStruck(NamedTuple):
    struck: str
    rest: str


def xlsx(rows, hidden=(), comments=None, merged=None, name=None, rules=()):
    """Each of `rules` is a range, a condition as XlsxWriter takes it, and a style."""
    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet(name)
        for at, row in enumerate(rows):
            for column, cell in enumerate(row):
                if isinstance(cell, Formula):
                    sheet.write_formula(at, column, cell.text, None, cell.saved)
                elif isinstance(cell, Shown):
                    style = book.add_format({"num_format": cell.format})
                    sheet.write(at, column, cell.number, style)
                elif isinstance(cell, Struck):
                    sheet.write(at, column, cell.value, book.add_format({"font_strikeout": True}))
                elif isinstance(cell, Styled):
                    sheet.write(at, column, cell.value, book.add_format(cell.style))
                elif isinstance(cell, PartlyStruck):
                    sheet.write_rich_string(at, column, book.add_format(STRIKE), *cell)
                else:
                    sheet.write(at, column, cell)
        for cells, condition, style in rules:
            sheet.conditional_format(cells, condition | {"format": book.add_format(style)})
        for at in hidden:
            sheet.set_row(at, options={"hidden": True})
        for cell, words in (comments or {}).items():
            sheet.write_comment(cell, words)
        for cells, text in (merged or {}).items():
            sheet.merge_range(cells, text)
    return file.getvalue()


def marked(kind):
    """One of every mark. The .xls and the .ods are this .xlsx as LibreOffice saves it."""
    if kind != "xlsx":
        return Path(__file__).with_name(f"marked.{kind}").read_bytes()
    rows = [
        ["zip", "share", "amount"],
        [Shown(2134, "00000"), Shown(0.25, "0%"), Shown(30, "[$$-409]#,##0.00")],
        [Shown(501, "00000"), Shown(0.5, "0%"), Shown(40, "[$€-407]#,##0.00")],
        [Shown(90210, "00000"), Shown(0.1, "0%"), 900],
        [None, None, Formula("SUM(C2:C4)", 970)],
    ]
    return xlsx(rows, hidden=[3], comments={"C3": "Disputed"})
