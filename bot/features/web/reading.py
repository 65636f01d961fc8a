"""Turns a download into text and images. All of it runs in a child process."""

from dataclasses import dataclass, replace
from io import BytesIO
from urllib.parse import urlsplit

from bot.base.documents import Document, html, office, pdf, photos, plain

SHORT = 5_000
"""A main text of fewer characters may have missed the point of its page, as with an index."""


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    document: Document
    main_end: int = 0
    """If the whole page follows its main text, where that begins."""
    guessed_encoding: str | None = None


def read(url: str, media_type: str, charset: str | None, data: bytes) -> Page:
    """Read a page, a PDF, an Office file, an image or text. Anything else is a `Refusal`."""
    if pdf.is_pdf(data):
        return Page(url, "", pdf.read(data))
    # An address that ends in .docx often gives a page about the file, so only the bytes count.
    if office.may_be_office(data) and (document := office.read(data, urlsplit(url).path)):
        return Page(url, "", document)
    if media_type.startswith("image/") and not media_type.endswith("+xml"):
        return Page(url, "", Document("(An image.)", ((1, _as_jpeg(data)),)))
    is_html = media_type in ("text/html", "application/xhtml+xml")
    # Some servers name a charset for every file, text or not.
    named = html.charset_of(data, charset) if is_html or media_type.startswith("text/") else None
    decoded = plain.decode(data, named)
    page = _read_html(url, decoded.text) if is_html else Page(url, "", plain.read(decoded))
    return page if decoded.guess == named else replace(page, guessed_encoding=decoded.guess)


def _read_html(url: str, markup: str) -> Page:
    """Give the page's main text, and after it the whole page if that leaves most of it out."""
    import trafilatura

    main = trafilatura.extract(markup, url=url, output_format="markdown", include_links=True)
    title = trafilatura.extract_metadata(markup).title or ""
    if not main:
        return Page(url, title, html.read(markup, url))
    if len(main) < SHORT and len(whole := html.read(markup, url).text) > 2 * len(main):
        return Page(url, title, Document(main + whole), len(main))
    return Page(url, title, Document(main))


def _as_jpeg(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    return photos.as_jpeg(ImageOps.exif_transpose(Image.open(BytesIO(data))))
