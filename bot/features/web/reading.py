"""Turns a download into text and images. All of it runs in a child process."""

import codecs
from dataclasses import dataclass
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


def read(url: str, media_type: str, charset: str | None, data: bytes) -> Page:
    """Read a page, a PDF, an Office file, an image or text. Anything else is a `Refusal`."""
    if pdf.is_pdf(data):
        return Page(url, "", pdf.read(data))
    # An address that ends in .docx often gives a page about the file, so only the bytes count.
    if office.may_be_office(data) and (document := office.read(data, urlsplit(url).path)):
        return Page(url, "", document)
    if media_type.startswith("image/") and not media_type.endswith("+xml"):
        return Page(url, "", Document("(An image.)", ((1, _as_jpeg(data)),)))
    charset = _if_known(charset)
    if media_type not in ("text/html", "application/xhtml+xml"):
        # Some servers name a charset for every file, text or not.
        return Page(url, "", plain.read(data, charset if media_type.startswith("text/") else None))
    # A charset in the header outranks the page's own, which the parser finds by itself.
    return _read_html(url, data.decode(charset, errors="replace") if charset else data)


def _if_known(charset: str | None) -> str | None:
    try:
        return codecs.lookup(charset).name if charset else None
    except LookupError:
        return None


def _read_html(url: str, markup: str | bytes) -> Page:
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
