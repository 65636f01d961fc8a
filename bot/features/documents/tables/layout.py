"""Finds the tables in a sheet as people lay them out: under titles, with gaps and footnotes.

Every row gets a role, and whatever is left out or in doubt is named in its table's notes.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bot.base.sheets.grids import UNCALCULATED, Cell, Grid, listed
from bot.base.sheets.marks import name_of
from bot.features.documents.tables import totals, values
from bot.features.documents.tables.columns import (
    DATES,
    NUMBERS,
    Column,
    Source,
    is_figure,
    is_number,
    is_year,
    note_missing,
    typed,
)
from bot.features.documents.tables.rows import Notes, Role, Row, quoted
from platforms.parts import shorten

HEADER_WITHIN = 30
MOST_STACKED = 6
"""More tables than this with one header are the pages or the groups of a single report."""
ABOUT_ROWS = ("_row", "_role", "_hidden", "_struck", "_text", "_comment")
"""The columns that Roost adds: a row's number, its role, whether it is hidden, whether any of it
is struck out, its text if it is not data, and the comments on its cells."""


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    """With the values of the rows of data."""
    rows: list[Row]
    """Every row, in any role."""
    hidden: set[int]
    struck: set[int]
    comments: dict[int, str]
    """All three by a row's number."""
    notes: Notes


def tables_of(grid: Grid) -> list[Table]:
    """The tables in a sheet, the main one first."""
    rows = [Row(number, cells) for number, cells in enumerate(grid.rows, 1) if any(map(str, cells))]
    if not rows:
        return []
    stacked = list(_stacked(rows, cuts_at_repeats=True))
    if len(stacked) > MOST_STACKED:
        stacked = list(_stacked(rows, cuts_at_repeats=False))
    blocks = [part for block in stacked for part in _side_by_side(block)]
    tables = [_table(block, grid) for block in blocks]
    if len(tables) > 1:
        first, second = tables[:2]
        if len(first.rows) < 10 and len(first.columns) < len(second.columns) > 2:
            tables[:2] = second, first  # The first is a box of details, as on an invoice.
        for table in tables:
            extent = listed(range(table.rows[0].number, table.rows[-1].number + 1))
            names = shorten(", ".join(column.name for column in table.columns), 60)
            table.notes.doubt(f"The sheet holds {len(tables)} tables. This is {extent} ({names}).")
    return tables


def _stacked(rows: list[Row], *, cuts_at_repeats: bool) -> Iterator[list[Row]]:
    """Cut the rows wherever a new header follows a gap or a title."""
    start = 0
    for at in range(1, len(rows) - 1):
        above = rows[at - 1]
        has_title = len(above.filled) == 1 and not is_figure(above.filled[0])
        if not (has_title or rows[at].number > above.number + 1):
            continue
        if not _heads(rows[at], rows[at + 1]):
            continue
        cut = at - has_title
        block = rows[start:cut]
        figures = sum(any(map(is_number, row.cells)) for row in block[:HEADER_WITHIN])
        is_repeated = any(row.cells == rows[at].cells for row in block[:HEADER_WITHIN])
        if (cuts_at_repeats and has_title and figures) if is_repeated else figures > 1:
            yield block
            start = cut
    yield rows[start:]


def _heads(row: Row, below: Row) -> bool:
    """Whether a row is a header over the figures in the next."""
    over = [row.at(at) for at, cell in enumerate(below.cells) if is_number(cell)]
    has_words = any(map(_is_word, over)) or sum(map(is_year, over)) > 1
    return len(row.filled) > 1 and has_words and _is_heading(row)


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """Cut at an empty column, if what follows has a header and is not the same rows going on."""
    start, has_header = _find_header(rows)
    header, body = rows[start], rows[start + 1 :]
    for gap in range(2, len(header.cells) - 2) if has_header and body else ():
        left, right = header.cells[:gap], header.cells[gap + 1 :]
        if right[0] == "" or any(row.at(gap) != "" for row in rows[start:]):
            continue
        ends = [
            max((row.number for row in body if any(map(str, row.cells[side]))), default=0)
            for side in (slice(gap), slice(gap, None))
        ]
        is_apart = ends[0] != ends[1] or (set(left) & set(right)) - {""}
        has_both = all(any(map(is_number, side)) for side in _halves(body[0], gap))
        if is_apart and has_both and _is_word(body[0].at(gap + 1)):
            for side in zip(*(_halves(row, gap) for row in rows), strict=True):
                parts = [Row(row.number, cells) for row, cells in zip(rows, side, strict=True)]
                yield from _side_by_side([row for row in parts if row.filled])
            return
    yield rows


def _halves(row: Row, gap: int) -> tuple[list[Cell], list[Cell]]:
    """The cells on each side of a column. All keep their places, which formulas refer to."""
    blank: list[Cell] = [""] * gap
    return row.cells[:gap], blank + row.cells[gap:]


def _table(rows: list[Row], grid: Grid) -> Table:
    notes = Notes(doubts=[(doubt, "") for doubt in grid.doubts])
    start, has_header = _find_header(rows)
    header = rows[start].cells if has_header else []
    body = rows[start + has_header :]
    _leave_out(rows[:start], "note", "above the table", notes)
    if has_header:
        rows[start].role = "header"
    else:
        notes.facts.append("No header was found, so the columns are numbered.")
    _leave_out(
        [row for row in body if row.cells == header], "header", "repeating the header", notes
    )
    parted = [
        row
        for above, row in pairwise(body)
        if row.role == "header" and (row.number > above.number + 1 or len(above.filled) == 1)
    ]
    if parted:
        notes.doubt(
            f"The header comes again in {listed(r.number for r in parted)}. All is counted."
        )
    if header and _is_second_header(body := _data(body)):
        _leave_out(body[:1], "header", "as units or more headings", notes)
        if body[0].at(0) != "":  # It may be a row of data, with "pending" for its amount.
            notes.doubt(f"Taken for units or more headings, and not counted: {quoted(body[:1])}.")
    _leave_out(_footnotes(_data(body)), "note", "below the table", notes)
    body = _data(body)
    if header and (wide := [row for row in body if any(row.cells[len(header) :])]):
        notes.doubt(
            f"There are more cells than the header has in {quoted(wide)}. Those values may be in "
            "the wrong columns."
        )
    totals.mark(body, grid.marks, notes)
    headings = _headings(grid, rows[start]) if header else []
    columns = _columns(headings, _data(body), grid.delimiter, notes)
    return _with_marks(Table(columns, rows, set(), set(), {}, notes), grid)


def _with_marks(table: Table, grid: Grid) -> Table:
    """Add what is hidden, struck out, commented on or never calculated."""
    marks, notes = grid.marks, table.notes
    numbers = {row.number for row in table.rows}
    data = {row.number for row in _data(table.rows)}
    names = {column.at: column.name for column in reversed(table.columns)}
    if grid.is_hidden:
        notes.doubt("This sheet is hidden.")
    table.hidden.update(row + 1 for row in marks.hidden_rows if row + 1 in numbers)
    if hidden := table.hidden & data:
        notes.doubt(
            f"Hidden in the sheet, and counted unless the reply says not: {listed(hidden)}."
        )
    cells = {row.number: row for row in table.rows} if marks.struck else {}
    table.struck.update(
        row + 1 for row, at in marks.struck if row + 1 in cells and cells[row + 1].at(at) != ""
    )
    if struck := table.struck & data:
        notes.doubt(
            f"Struck out, all or part, and counted unless the reply says not: {listed(struck)}."
        )
    if unsure := data & {row + 1 for row in marks.unsure_rows}:
        notes.doubt(
            "Counted, though conditional formatting that Roost cannot work out may strike out or "
            f"hide some: {listed(unsure)}."
        )
    if unseen := [name for at, name in names.items() if at in marks.hidden_columns]:
        notes.facts.append(f"Hidden columns: {', '.join(reversed(unseen))}.")
    # A sheet often hides zeros and repeated labels, which change no total.
    amounts = [at for at in marks.invisible if is_number(grid.at(*at)) and grid.at(*at) != 0]
    for at, name in names.items():
        if blank := data & {row + 1 for row, column in amounts if column == at}:
            notes.doubt(
                f'Counted, though "{name}" is formatted not to show: {listed(blank)}.', name
            )
        if unknown := data & {row + 1 for row, column in marks.uncalculated if column == at}:
            never = f'The formulas in "{name}" were never calculated: {listed(unknown)}.'
            notes.doubt(f"{never} {UNCALCULATED}", name)
        if zeros := data & {row + 1 for row, column in marks.doubtful_zeros if column == at}:
            maybe = f'Formulas in "{name}" show 0, and may never have been calculated'
            notes.doubt(f"{maybe}: {listed(zeros)}. {UNCALCULATED}", name)
    for (row, column), words in sorted(marks.comments.items()):
        if row + 1 in numbers:
            comment = f"{name_of((row, column))}: {' '.join(words.split())}"
            table.comments[row + 1] = f"{table.comments.get(row + 1, '')} {comment}".strip()
    if said := [shorten(comment, 200) for comment in table.comments.values()]:
        notes.facts.append(f"Comments ({len(said):,} rows have some): {'; '.join(said[:5])}")
    return table


def _data(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.role == "data"]


def _leave_out(rows: Sequence[Row], role: Role, why: str, notes: Notes) -> None:
    for row in rows:
        row.role = role
    if rows:
        notes.facts.append(f"Left out, {why}: {quoted(rows)}.")


def _find_header(rows: list[Row]) -> tuple[int, bool]:
    """Where the table starts, and whether that row is a header."""
    widths = Counter(len(row.filled) for row in rows[: 10 * HEADER_WITHIN])
    usual = max(widths, key=lambda width: (width > 1, widths[width] > 1, widths[width], width))
    if widths[usual] * 4 < widths[1] and len(rows[0].filled) == 1:
        usual = 1

    def is_wide(row: Row) -> bool:
        # The first column often has no heading.
        unnamed = 1 if usual > 2 and row.cells[0] == "" else 0
        return len(row.filled) + unnamed >= usual

    top = rows[:HEADER_WITHIN]
    wide = [at for at, row in enumerate(top) if is_wide(row)] or [0]
    for at in wide[:4]:
        if _is_heading(top[at]):
            return at, True
    first = wide[0]
    above = top[first - 1] if first else None
    if above and len(above.filled) * 2 > usual and _is_heading(above):
        return first - 1, True  # Some of its columns have no heading.
    # Headings may be dates, over columns of numbers.
    below = rows[first + 1].cells if first + 1 < len(rows) else []
    pairs = zip(top[first].cells, below, strict=False)
    return first, any(is_number(under) and _is_word(over) for over, under in pairs)


def _is_second_header(body: list[Row]) -> bool:
    """Whether the first row has no figure, and words over most columns of figures."""
    if len(body) < 3 or any(map(is_figure, body[0].filled)):
        return False
    pairs = zip(body[0].cells, body[1].cells, strict=False)
    over_figures = [_is_word(over) for over, under in pairs if is_number(under)]
    return sum(over_figures) * 2 > len(over_figures) or (body[0].at(0) == "" and any(over_figures))


def _is_heading(row: Row) -> bool:
    is_label = str(row.filled[0]).endswith(":") or str(row.filled[0]).startswith("# ")
    return not is_label and all(is_year(cell) or not is_figure(cell) for cell in row.filled)


def _is_word(cell: Cell) -> bool:
    text = str(cell)
    return not (is_number(cell) or values.is_missing(text) or text.startswith(("=", "#")))


def _footnotes(body: list[Row]) -> list[Row]:
    """The lone lines of text that follow a table after a gap."""
    end = len(body)
    while end and len(body[end - 1].filled) == 1 and not is_figure(body[end - 1].filled[0]):
        end -= 1
    if not end or end == len(body) or len(body[end - 1].filled) == 1:
        return []
    has_gap = body[end].number > body[end - 1].number + 1
    return body[end:] if has_gap or len(body[end].cells) == 1 else []


def _headings(grid: Grid, header: Row) -> list[str]:
    """Each column's heading, such as "Q1 plan" for one of several "plan" under a merged "Q1"."""
    headings = [" ".join(str(cell).split()) for cell in header.cells]
    first = next(at for at, heading in enumerate(headings) if heading)
    groups = {at: width for (row, at), width in grid.spans.items() if row == header.number - 2}
    names = list(filter(None, headings))
    if len(set(names)) < len(names) and list(groups) != [first]:  # A lone one is a title.
        for left, width in groups.items():
            for at in range(left, min(left + width, len(headings))):
                if headings[at]:
                    headings[at] = f"{grid.at(header.number - 2, left)} {headings[at]}".strip()
    return headings


def _columns(headings: list[str], body: list[Row], delimiter: str, notes: Notes) -> list[Column]:
    sources = []
    taken = Counter(ABOUT_ROWS)
    for at in range(max([len(headings), *(len(row.cells) for row in body)])):
        heading = headings[at] if at < len(headings) else ""
        cells = [row.at(at) for row in body]
        if heading or any(cell != "" for cell in cells):
            name = heading or f"column_{at + 1}"
            taken[name.casefold()] += 1
            repeat = taken[name.casefold()]
            sources.append(Source(name if repeat == 1 else f"{name}_{repeat}", cells, at))
    # One column shows how the others are written. Where commas part the cells, points are decimal.
    ways = {
        kind: {way for source in sources if source.kind is kind for way in source.ways_shown}
        for kind in (NUMBERS, DATES, None)
    }
    if delimiter == "," and not ways[NUMBERS]:
        ways[NUMBERS] = {0}
    note_missing(sources, body, notes)
    numbers = [row.number for row in body]
    return [column for each in sources for column in typed(each, ways[each.kind], numbers, notes)]
