"""Word, Excel and PowerPoint files as text."""

import csv
from collections.abc import Iterable, Iterator
from io import BytesIO, StringIO
from zipfile import BadZipFile, ZipFile

from bot.base.documents import NEEDS_PASSWORD, Document, joined, kinds
from bot.base.documents.kinds import COMPOUND_FILE, ZIP
from bot.base.documents.ooxml import slides, word
from bot.base.documents.ooxml.package import Part
from bot.base.refusal import Refusal

MAX_UNPACKED = 200_000_000
SUFFIXES = (".docx", ".xlsx", ".pptx")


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
        raise Refusal(kinds.advice(data) or "it is damaged. Save it again, and send that copy")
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
    return word.read(_main_part(file, "word/document.xml"))


def _powerpoint(file: BytesIO) -> Iterator[str]:
    return slides.read(_main_part(file, "ppt/presentation.xml"))


def _main_part(file: BytesIO, usual: str) -> Part:
    archive = ZipFile(file)
    return Part(archive).of_kind("officeDocument") or Part(archive, usual)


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
