"""Chooses the reader for a file, wherever it came from."""

from bot.base.documents import Document, gaps, html, mail, office, pdf, plain
from bot.base.sheets import text as workbook


def is_document(data: bytes, name: str, media_type: str = "") -> bool:
    """Whether `read` is worth a child process. It takes no time."""
    return pdf.is_pdf(data) or office.may_be_office(data) or mail.is_mail(name, media_type)


def read(
    data: bytes, name: str, media_type: str = "", max_scans: int = pdf.MAX_SCANS
) -> Document | None:
    """Read a PDF, an Office file or a mail. Return None for any other file."""
    if pdf.is_pdf(data):
        return pdf.read(data, max_scans)
    if office.may_be_office(data):
        return workbook.read(data) if office.is_workbook(data) else office.read(data, name)
    return mail.read(data, text_of) if mail.is_mail(name, media_type) else None


def text_of(data: bytes, name: str) -> str:
    """The text of a document, a web page or a text file."""
    if document := read(data, name, max_scans=0):
        return document.text
    is_html = name.lower().endswith((".html", ".htm"))
    named = html.charset_of(data) if is_html else None
    decoded = plain.decode(data, named)
    text = (html.read(decoded.text) if is_html else plain.read(decoded)).text
    return (
        f"{gaps.guessed(decoded.encoding)}\n\n{text}"
        if decoded.guess not in (None, named)
        else text
    )
