"""A PDF as text, with its scanned pages as images."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bot.base.documents import NEEDS_PASSWORD, Document, joined, photos
from bot.base.refusal import Refusal

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage

MAX_SCANS = 10
SCAN_TEXT = 100
"""A pictured page with fewer characters than this is a scan: they are a stamp or a page number."""


def is_pdf(data: bytes) -> bool:
    return data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n\0").startswith(b"%PDF-")


def read(data: bytes, max_scans: int = MAX_SCANS) -> Document:
    """Read every page's text, and draw up to `max_scans` scanned pages."""
    import pypdfium2

    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Refusal(NEEDS_PASSWORD) from None
        raise Refusal("it is a damaged PDF. Save it again, and send that copy") from None
    images: list[tuple[int, bytes]] = []
    text = joined(_pages(pdf, images, max_scans))
    return Document(text, tuple(images))


def _pages(pdf: PdfDocument, images: list[tuple[int, bytes]], max_scans: int) -> Iterator[str]:
    """Yield each page's section, and add the scans to `images`."""
    for number, page in enumerate(pdf, 1):
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").strip()
        if _is_scan(page, text):
            if len(images) < max_scans:
                scale = photos.LONGEST_SIDE / max(page.get_size())
                images.append((number, photos.as_jpeg(page.render(scale=scale).to_pil())))
                text += "\n(This page is a scan or a picture, and is attached as an image.)"
            else:
                text += "\n(This page is a scan or a picture, and could not be included.)"
        yield f"## Page {number}\n\n{text.strip()}"
        page.close()


def _is_scan(page: PdfPage, text: str) -> bool:
    """Whether the page shows something that its text leaves out."""
    import pypdfium2

    if len(text) >= SCAN_TEXT:
        return False
    if not text:
        return any(page.get_objects())
    return any(page.get_objects(filter=[pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
