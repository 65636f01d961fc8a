"""A PDF as text, with its scanned pages as images."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from bot.base.documents import NEEDS_PASSWORD, Document, joined, photos
from bot.base.refusal import Refusal

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument, PdfPage

MAX_SCANS = 10
LEFT_OUT = "(This page is a scan or a picture, and could not be included.)"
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
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Refusal(NEEDS_PASSWORD) from None
        raise Refusal("it is a damaged PDF. Save it again, and send that copy") from None


def _jpeg_of(page: PdfPage) -> bytes:
    scale = photos.LONGEST_SIDE / max(page.get_size())
    return photos.as_jpeg(page.render(scale=scale).to_pil())


def _pages(pdf: PdfDocument, images: list[tuple[int, bytes]], max_scans: int) -> Iterator[str]:
    """Yield each page's section, and add the scans to `images`."""
    for number, page in enumerate(pdf, 1):
        text = page.get_textpage().get_text_range().replace("\r\n", "\n").strip()
        if _is_scan(page, text):
            if len(images) < max_scans:
                images.append((number, _jpeg_of(page)))
                text += "\n(This page is a scan or a picture, and is attached as an image.)"
            else:
                text += f"\n{LEFT_OUT}"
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
