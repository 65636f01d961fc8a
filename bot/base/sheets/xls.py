"""Reads the marks of an .xls file.

xlrd passes over the records of formulas, conditional formatting and drawings, so those are read
here, as [MS-XLS] lays them out. It can still spell a formula out.
"""

from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from itertools import pairwise, product
from struct import iter_unpack, unpack_from
from typing import Any

from bot.base.documents.gaps import Gap
from bot.base.sheets.formats import shows_nothing
from bot.base.sheets.formulas import COMPARISONS, comparison
from bot.base.sheets.marks import Look, Marks, Place, Rule, name_of, with_strokes

Records = list[tuple[int, bytes]]
_FORMULA, _END, _OBJECT, _SHEET, _SHARED, _START = 0x06, 0x0A, 0x5D, 0x85, 0x4BC, 0x809
_RULES, _RULE = 0x1B0, 0x1B1
_SEE_SHARED = b"\x01"
_DRAWN = {5: Gap.DIAGRAM, 6: Gap.DIAGRAM, 8: Gap.PICTURE}
"""Charts, text boxes and pictures, by their type of object."""
_DOUBLE_LINE = 6
_WHITE = 255, 255, 255


def read(data: bytes) -> Iterator[tuple[str, Marks]]:
    import xlrd

    try:
        book = xlrd.open_workbook(file_contents=data, formatting_info=True, logfile=StringIO())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError):  # It is stricter than calamine.
        return
    codes = [book.format_map[style.format_key].format_str for style in book.xf_list]
    looks = [_look(book, *each) for each in zip(book.xf_list, codes, strict=True)]
    all_records = dict(enumerate(_records_of_sheets(data, book)))
    for sheet in book.sheets():
        records = all_records.get(sheet.number, [])
        objects = (unpack_from("<H", body, 4)[0] for kind, body in records if kind == _OBJECT)
        marks = Marks(
            formulas={at: (text, at) for at, text in _formulas(records, book)},
            rules=list(_rules(records, book)),
            unseen=[_DRAWN[kind] for kind in objects if kind in _DRAWN],
            comments={place: note.text for place, note in sheet.cell_note_map.items()},
            hidden_rows={at for at, row in sheet.rowinfo_map.items() if row.hidden},
            hidden_columns={at for at, column in sheet.colinfo_map.items() if column.hidden},
        )
        for place in product(range(sheet.nrows), range(sheet.ncols)):
            cell = sheet.cell(*place)
            is_number = cell.ctype == xlrd.XL_CELL_NUMBER
            if cell.ctype != xlrd.XL_CELL_EMPTY and (look := looks[cell.xf_index]):
                marks.add_look(place, look, is_number=is_number)
            if is_number and codes[cell.xf_index]:
                marks.formats[place] = codes[cell.xf_index]
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                marks.errors[place] = xlrd.error_text_from_code[cell.value]
        for place, starts in sheet.rich_text_runlist_map.items():
            cell = sheet.cell(*place)
            fonts = [(0, book.xf_list[cell.xf_index].font_index), *starts, (None, 0)]
            runs = [
                (cell.value[start:end], book.font_list[font].struck_out)
                for (start, font), (end, _) in pairwise(fonts)
            ]
            if text := with_strokes(runs):
                marks.partly_struck[place] = text
        yield sheet.name, marks


def _look(book: Any, style: Any, code: str) -> Look:
    font, fill, border = book.font_list[style.font_index], style.background, style.border
    paper = book.colour_map.get(fill.pattern_colour_index) if fill.fill_pattern else _WHITE
    is_blended = paper and book.colour_map.get(font.colour_index) == paper
    return (
        Look.STRUCK.when(font.struck_out)
        | Look.INVISIBLE.when(is_blended or shows_nothing(code or ""))
        | Look.BOLD.when(font.weight > 500)
        | Look.LINE_ABOVE.when(border.top_line_style or border.bottom_line_style == _DOUBLE_LINE)
        | Look.LINE_BELOW.when(border.bottom_line_style not in (0, _DOUBLE_LINE))
    )


def _records_of_sheets(data: bytes, book: Any) -> Iterator[Records]:
    from xlrd.compdoc import CompDoc

    if book.biff_version >= 80:  # Excel 97 or later.
        stream = CompDoc(data, logfile=StringIO()).get_named_stream("Workbook") or b""
        for kind, body in _records(stream, 0):
            if kind == _SHEET and body[5] == 0:
                yield list(_records(stream, unpack_from("<I", body)[0]))


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of the workbook or of one sheet, without those of the charts on it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        depth += (kind == _START) - (kind == _END)
        if not depth:
            return
        if depth == 1:
            yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _formulas(records: Records, book: Any) -> Iterator[tuple[Place, str]]:
    cells: dict[Place, bytes] = {}
    shared: dict[tuple[int, ...], bytes] = {}
    for kind, body in records:
        if kind == _FORMULA:
            row, column = unpack_from("<HH", body)
            cells[row, column] = body[22 : 22 + unpack_from("<H", body, 20)[0]]
        elif kind == _SHARED and cells:  # It follows the first cell that uses it.
            shared[next(reversed(cells))] = body[10 : 10 + unpack_from("<H", body, 8)[0]]
    for place, own in cells.items():
        is_shared = own.startswith(_SEE_SHARED)
        tokens = shared.get(unpack_from("<HH", own, 1), b"") if is_shared else own
        if text := _spelled(book, tokens, place, is_shared=is_shared):
            yield place, text


def _spelled(book: Any, tokens: bytes, place: Place, *, is_shared: bool) -> str:
    """A formula's text, or nothing. xlrd raises anything at one that it does not know."""
    from xlrd.formula import FMLA_TYPE_CELL, FMLA_TYPE_NAME, FMLA_TYPE_SHARED, decompile_formula

    form, text = FMLA_TYPE_SHARED if is_shared else FMLA_TYPE_CELL, None
    with suppress(Exception):
        try:
            text = decompile_formula(book, tokens, len(tokens), form, *place)
        except TypeError:  # It fails at `Costs!B2:B4`, except in a name defined at A1.
            text = decompile_formula(book, tokens, len(tokens), FMLA_TYPE_NAME, 0, 0)
    return text or ""


def _rules(records: Records, book: Any) -> Iterator[Rule]:
    areas = []
    for kind, body in records:
        if kind == _RULES:
            areas = [
                (range(top, bottom + 1), range(left, right + 1))
                for top, bottom, left, right in iter_unpack("<4H", body[14:])
            ]
        elif kind == _RULE and areas:
            origin = areas[0][0].start, areas[0][1].start
            _, operator, first, second = unpack_from("<BBHH", body)
            tokens = body[len(body) - first - second :]
            texts = [
                _spelled(book, each, origin, is_shared=True)
                for each in (tokens[:first], tokens[first:])
                if each
            ]
            formula = "".join(texts)
            if operator:
                formula = comparison(name_of(origin), list(COMPARISONS)[operator - 1], texts)
            yield Rule(areas, formula, origin, _look_of_rule(book, body[6:]), stops=True)


def _look_of_rule(book: Any, change: bytes) -> Look:
    """Read a DXFN structure, whose flags say which of its blocks follow."""
    flags, more = unpack_from("<IH", change)
    has_format, has_font, has_alignment, has_border, has_fill = (
        flags >> n & 1 for n in range(25, 30)
    )
    at, code = 6, ""
    if has_format:
        size = unpack_from("<H", change, at)[0] if more & 1 else 2
        code = change[at + 5 : at + size].replace(b"\0", b"").decode("latin-1")
        at += size
    if not has_font:
        return Look.INVISIBLE.when(shows_nothing(code))
    effects, ink, unchanged = unpack_from("<68xI8xI4xI", change, at)
    at += 118 + 8 * has_alignment + 8 * has_border
    paper = book.colour_map.get(unpack_from("<2xH", change, at)[0] >> 7 & 127) if has_fill else None
    is_blended = book.colour_map.get(ink) == (paper or _WHITE)
    is_struck = effects & ~unchanged & 0x80
    return Look.STRUCK.when(is_struck) | Look.INVISIBLE.when(is_blended or shows_nothing(code))
