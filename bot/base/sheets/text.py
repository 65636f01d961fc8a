"""A workbook as text for the model: each sheet as CSV, under what the CSV cannot show."""

import csv
from collections.abc import Iterator
from io import StringIO

from bot.base.documents import Document, gaps, joined
from bot.base.sheets import grids
from bot.base.sheets.formats import UNNAMED_CURRENCY
from bot.base.sheets.grids import Grid, listed
from bot.base.sheets.marks import column_letters, name_of

MOST_LISTED = 20
MOST_CELLS = 700_000
"""About as many as fill a document's text. A query reads them all."""


def read(data: bytes) -> Document:
    """Read an .xlsx, .xlsm, .xlsb, .xls or .ods file."""
    return Document(joined(map(_section, grids.read(data, MOST_CELLS))))


def _section(grid: Grid) -> str:
    hidden = ", hidden" if grid.is_hidden else ""
    heading = f"## Sheet {grid.sheet} (rows: {len(grid.rows) + grid.unread_rows:,}{hidden})"
    return "\n\n".join(filter(None, [heading, "\n".join(_about(grid)), _as_csv(grid)]))


def _about(grid: Grid) -> Iterator[str]:
    marks = grid.marks
    yield from grid.doubts
    if grid.unread_rows:
        yield gaps.mark(gaps.Gap.REST, f"rows after {len(grid.rows):,}")
    if marks.uncalculated:
        yield gaps.mark(gaps.Gap.UNCALCULATED, listed(row + 1 for row, _ in marks.uncalculated))
    if marks.unsure_rows:
        yield gaps.mark(gaps.Gap.FORMATTING, listed(row + 1 for row in marks.unsure_rows))
    if zeros := [row + 1 for row, _ in marks.doubtful_zeros]:
        yield f"Formulas that show 0 may never have been calculated: {listed(zeros)}."
    if any(UNNAMED_CURRENCY in code for code in set(marks.formats.values())):
        yield f"{UNNAMED_CURRENCY} is a currency that the file does not name."
    yield from map(gaps.mark, marks.unseen)
    width = max(map(len, grid.rows), default=0)
    if columns := sorted(at for at in marks.hidden_columns if at < width):
        yield f"Hidden columns: {', '.join(map(column_letters, columns))}."
    if rows := [at + 1 for at in marks.hidden_rows if at < len(grid.rows)]:
        yield f"Hidden: {listed(rows)}. Say whether you count what is hidden."
    totals = [
        f"{name_of(place)} ={formula}"
        for place, (formula, origin) in marks.formulas.items()
        if place == origin and formula.startswith(("SUM(", "SUBTOTAL("))
    ]
    if totals:
        more = f" and {len(totals) - MOST_LISTED:,} more" if totals[MOST_LISTED:] else ""
        yield f"Sums, not to be added again: {'; '.join(totals[:MOST_LISTED])}{more}."


def _as_csv(grid: Grid) -> str:
    """A comment follows its cell, and a hidden row is marked at its end."""
    rows = [list(map(str, row)) for row in grid.rows]
    for row, column in grid.marks.struck:
        whole = f"~~{rows[row][column]}~~"
        rows[row][column] = grid.marks.partly_struck.get((row, column), whole)
    for row, column in grid.marks.invisible:
        rows[row][column] += " (hidden)"
    for (row, column), words in grid.marks.comments.items():
        rows += ([] for _ in range(row + 1 - len(rows)))
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = f"{rows[row][column]} (Comment: {' '.join(words.split())})".lstrip()
    for row in grid.marks.hidden_rows:
        if row < len(rows) and any(rows[row]):
            rows[row].append("(hidden row)")
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().rstrip("\n")
