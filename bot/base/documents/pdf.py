"""A PDF as text, with its scanned pages as images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bot.base.documents import NEEDS_PASSWORD, Document, gaps, joined, photos
from bot.base.documents.gaps import Gap
from bot.base.documents.pdf_layout import Layout
from bot.base.documents.pdf_page import Page
from bot.base.refusal import Refusal

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage

MAX_SCANS = 10
ATTACHED = "(This page is a scan or a picture, and is attached as an image.)"
SCAN_TEXT = 100
"""A pictured page with fewer characters than this is a scan: they are a stamp or a page number."""


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n\0").startswith(b"%PDF-")


def read(data: bytes, max_scans: int = MAX_SCANS) -> Document:
    """Read every page's text, and draw up to `max_scans` scanned pages."""
    images: list[tuple[int, bytes]] = []
    text = joined(_pages(_open(data), images, max_scans))
    return Document(text, tuple(images))


def draw(data: bytes, numbers: Sequence[int]) -> list[tuple[int, bytes]]:
    """The JPEG of each of these pages, which count from 1."""
    if not is_pdf(data):
        raise Refusal("it is not a PDF, so it has no pages to show")
    pdf = _open(data)
    if not all(1 <= number <= len(pdf) for number in numbers):
        raise Refusal(f"its pages are 1 to {len(pdf)}")
    return [(number, _jpeg_of(pdf[number - 1])) for number in numbers]


def _open(data: bytes) -> PdfDocument:
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Refusal(NEEDS_PASSWORD) from None
        raise Refusal("it is a damaged PDF. Save it again, and send that copy") from None
    # Without this, a form is blank, in its text and in its picture.
    pdf.init_forms()
    return pdf


def _jpeg_of(page: PdfPage) -> bytes:
    scale = photos.LONGEST_SIDE / max(page.get_size())
    return photos.as_jpeg(page.render(scale=scale).to_pil())


def _pages(pdf: PdfDocument, images: list[tuple[int, bytes]], max_scans: int) -> Iterator[str]:
    """Yield each page's section, and add the scans to `images`."""
    from pypdfium2 import raw

    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield gaps.mark(Gap.XFA, "print it to a PDF from there")
    for index in range(pdf.count_attachments()):
        yield gaps.mark(Gap.FILE, pdf.get_attachment(index).get_name())
    layout = Layout()
    for number, page in enumerate(pdf, 1):
        content = Page(page)
        text = layout.text_of([*content.phrases(), *content.fields(pdf.formenv)])
        notes = list(content.notes(number))
        if not _is_scan(page, content.letters.strip()):
            unseen = content.figures(number)
        elif len(images) < max_scans:
            images.append((number, _jpeg_of(page)))
            unseen = [ATTACHED]
            notes = [note for note in notes if not gaps.has_pages_to_see(note)]
        else:
            unseen = [gaps.mark(Gap.SCAN, page=number)]
        yield "\n\n".join(filter(None, [f"## Page {number}", text, *notes, *unseen]))
        page.close()


def _is_scan(page: PdfPage, text: str) -> bool:
    """Whether the page shows something that its text leaves out."""
    import pypdfium2

    if len(text) >= SCAN_TEXT:
        return False
    if not text:
        return any(page.get_objects())
    return any(page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
