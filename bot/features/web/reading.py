"""Turns a download into text and images. All of it runs in a child process."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from io import BytesIO
from urllib.parse import urlsplit

from bot.base.documents import Document, formats, gaps, html, joined, photos, plain
from bot.base.documents.gaps import Gap

NEARLY_EMPTY = 200
"""A page with a script and fewer characters than this is probably filled in by the script."""
NO_SCRIPTS = "Roost runs none, and this page seems to be filled in by it"
HUGE = 2_000_000
"""Longer markup takes too long to turn into Markdown, so its whole text comes plain."""
_LINK = re.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_WAITING = re.compile(r"^\W{0,9}loading\b.{0,20}(?:…|\.\.\.)\W{0,9}$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Page:
    url: str
    title: str
    document: Document
    main_end: int = 0
    """If the whole page follows its main text, where that begins."""
    guessed_encoding: str | None = None


def read(url: str, media_type: str, charset: str | None, data: bytes) -> Page:
    """Read a page, a document, an image or text. Anything else is a `Refusal`."""
    # An address that ends in .docx often gives a page about the file, so only the bytes count.
    name = "" if media_type == "text/html" else urlsplit(url).path
    if document := formats.read(data, name, media_type):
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
    """Give the page's main text, and after it the whole page if that says more."""
    import trafilatura

    markup = html.with_powers(markup)
    main = trafilatura.extract(markup, url=url, output_format="markdown", include_links=True) or ""
    title = trafilatura.extract_metadata(markup).title or ""
    if len(markup) > HUGE:
        whole = joined([trafilatura.html2txt(markup, clean=False)])
    else:
        whole = html.read(markup, url).text
    is_unfinished = len(_LINK.sub(r"\1", whole)) < NEARLY_EMPTY or _WAITING.search(whole)
    if is_unfinished and "<script" in markup.lower():
        # Some pages hold their article as data, where only the extractor finds it.
        text = max(whole, main, key=len)
        return Page(
            url, title, Document(f"{gaps.mark(Gap.SCRIPTED, NO_SCRIPTS)}\n\n{text}".strip())
        )
    # In a forum's thread, what the extractor takes for the main text is one post.
    if not main or 2 * _amount_of_prose(main) < _amount_of_prose(whole):
        return Page(url, title, Document(whole))
    if _words(whole) - _words(main):
        return Page(url, title, Document(main + whole), len(main))
    return Page(url, title, Document(main))


def _amount_of_prose(markdown: str) -> int:
    """Count words, but for those of links and of lines that repeat."""
    return sum(_words(line).total() for line in {*_LINK.sub("", markdown).splitlines()})


def _words(markdown: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", markdown))


def _as_jpeg(data: bytes) -> bytes:
    from PIL import Image, ImageOps

    return photos.as_jpeg(ImageOps.exif_transpose(Image.open(BytesIO(data))))
