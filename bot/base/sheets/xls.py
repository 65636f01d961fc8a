"""Finds the formulas in an .xls file. xlrd can spell one out, but passes over those of cells."""

from collections.abc import Iterator
from contextlib import suppress
from io import StringIO
from struct import unpack_from
from typing import Any

_FORMULA, _END, _SHEET, _SHARED = 0x06, 0x0A, 0x85, 0x4BC
"""The kinds of record, as [MS-XLS] numbers them."""
_SEE_SHARED = b"\x01"


def read(data: bytes, book: Any) -> dict[int, dict[tuple[int, int], str]]:
    """Each worksheet's formulas by row and column. `book` is the same file, opened by xlrd."""
    from xlrd.compdoc import CompDoc

    if book.biff_version < 80:  # Older than Excel 97.
        return {}
    stream = CompDoc(data, logfile=StringIO()).get_named_stream("Workbook") or b""
    sheets = [body for kind, body in _records(stream, 0) if kind == _SHEET and body[5] == 0]
    return {
        number: dict(_formulas(stream, unpack_from("<I", sheet)[0], book))
        for number, sheet in enumerate(sheets)
    }


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of the workbook or of one sheet, up to its end or its first chart's."""
    while at + 4 <= len(stream):
        kind, size = unpack_from("<HH", stream, at)
        if kind == _END:
            return
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _formulas(stream: bytes, start: int, book: Any) -> Iterator[tuple[tuple[int, int], str]]:
    from xlrd.formula import FMLA_TYPE_CELL, FMLA_TYPE_NAME, FMLA_TYPE_SHARED, decompile_formula

    cells: dict[tuple[int, int], bytes] = {}
    shared: dict[tuple[int, ...], bytes] = {}
    for kind, body in _records(stream, start):
        if kind == _FORMULA:
            row, column = unpack_from("<HH", body)
            cells[row, column] = body[22 : 22 + unpack_from("<H", body, 20)[0]]
        elif kind == _SHARED and cells:  # It follows the first cell that uses it.
            shared[next(reversed(cells))] = body[10 : 10 + unpack_from("<H", body, 8)[0]]
    for (row, column), own in cells.items():
        tokens, form = own, FMLA_TYPE_CELL
        # xlrd raises anything at a formula that it does not know. Arithmetic then judges the row.
        with suppress(Exception):
            if own.startswith(_SEE_SHARED):
                tokens, form = shared[unpack_from("<HH", own, 1)], FMLA_TYPE_SHARED
            try:
                text = decompile_formula(book, tokens, len(tokens), form, row, column)
            except TypeError:  # It fails at `Costs!B2:B4`, except in a name defined at A1.
                text = decompile_formula(book, tokens, len(tokens), FMLA_TYPE_NAME, 0, 0)
            if text:
                yield (row, column), text
