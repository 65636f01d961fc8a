"""Word and PowerPoint files as text, and what all Office files have in common."""

from collections.abc import Iterator
from io import BytesIO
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


def is_workbook(data: bytes) -> bool:
    """Whether this is an .xlsx, .xlsm, .xlsb, .xls or .ods file."""
    if data.startswith(COMPOUND_FILE):
        # A Word file or a mail may have a workbook inside it.
        has = {name: name.encode("utf-16-le") in data for name in ("Workbook\0", "__substg1.0")}
        return has["Workbook\0"] and not has["__substg1.0"] and not kinds.advice(data)
    members = _members(data)
    is_ods = "content.xml" in members and b"opendocument.spreadsheet" in data[:200]
    return is_ods or any(member.startswith("xl/workbook") for member in members)


def read(data: bytes, name: str) -> Document | None:
    """Read a .docx or .pptx file, whatever it is named. Return None for any other file."""
    parsers = {"word/document": _word, "ppt/presentation": _powerpoint}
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
