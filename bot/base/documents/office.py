"""Word, Excel and PowerPoint files as text."""

import csv
from collections.abc import Iterable, Iterator
from io import BytesIO, StringIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from bot.base.documents import NEEDS_PASSWORD, Document, html, joined
from bot.base.refusal import Refusal

MAX_UNPACKED = 200_000_000
SUFFIXES = (".docx", ".xlsx", ".pptx")
ZIP = b"PK\x03\x04"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""The start of an encrypted Office file, and of one in the formats from before 2007."""


def may_be_office(data: bytes) -> bool:
    return data.startswith((ZIP, COMPOUND_FILE))


def read(data: bytes, name: str) -> Document | None:
    """Read a .docx, .xlsx or .pptx file, whatever it is named. Return None for any other file."""
    parsers = {"word/document": _word, "xl/workbook": _excel, "ppt/presentation": _powerpoint}
    members = _members(data)
    for main_part, parser in parsers.items():
        if any(member.startswith(main_part) for member in members):
            check_archive(data)
            return Document(joined(parser(BytesIO(data))))
    if name.lower().endswith(SUFFIXES):
        raise Refusal("it is damaged. Save it again, and send that copy")
    return None


def check_archive(data: bytes) -> None:
    """Refuse an Office file that needs a password, or that unpacks to too much."""
    if sum(_members(data).values()) > MAX_UNPACKED:
        raise Refusal(f"it unpacks to over {MAX_UNPACKED // 1_000_000} MB. Send a part of it")


def _members(data: bytes) -> dict[str, int]:
    """The unpacked size of each file in an archive. Empty if the data is no archive."""
    if data.startswith(COMPOUND_FILE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise Refusal(NEEDS_PASSWORD)
    try:
        with ZipFile(BytesIO(data)) as archive:
            return {member.filename: member.file_size for member in archive.infolist()}
    except BadZipFile:
        return {}


def _word(file: BytesIO) -> Iterator[str]:
    import mammoth

    without_data = mammoth.images.img_element(lambda image: {})
    yield html.read(mammoth.convert_to_html(file, convert_image=without_data).value).text


def _excel(file: BytesIO) -> Iterator[str]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    workbook = CalamineWorkbook.from_filelike(file)
    for sheet in workbook.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet:
            continue
        rows = workbook.get_sheet_by_name(sheet.name).to_python()
        hidden = "" if sheet.visible == SheetVisibleEnum.Visible else ", hidden"
        yield f"## Sheet {sheet.name} (rows: {len(rows):,}{hidden})\n\n{_as_csv(rows)}"


def _as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
    return text.getvalue().rstrip("\n")


def _as_shown(cell: object) -> object:
    """Write a number with Excel's own 15 digits, so that a whole one has no decimal point."""
    return f"{cell:.15g}" if isinstance(cell, float) else cell


def _powerpoint(file: BytesIO) -> Iterator[str]:
    from pptx import Presentation

    for number, slide in enumerate(Presentation(file).slides, 1):
        parts = [f"## Slide {number}", *_shapes(slide.shapes)]
        notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
        if notes is not None and notes.text:
            parts.append(f"Speaker's notes: {notes.text}")
        yield "\n\n".join(filter(None, parts))


def _shapes(shapes: Iterable[Any]) -> Iterator[str]:
    """Yield the text of a slide's shapes, and of those inside groups."""
    from pptx.shapes.graphfrm import GraphicFrame
    from pptx.shapes.group import GroupShape
    from pptx.shapes.picture import Picture

    for shape in shapes:
        if isinstance(shape, GroupShape):
            yield from _shapes(shape.shapes)
        elif isinstance(shape, GraphicFrame) and shape.has_table:
            yield _as_csv([cell.text for cell in row.cells] for row in shape.table.rows)
        elif isinstance(shape, GraphicFrame | Picture):
            yield "(A picture, chart or diagram, not shown.)"
        elif shape.has_text_frame:
            yield shape.text_frame.text.replace("\v", "\n")
