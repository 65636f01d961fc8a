"""HTML as Markdown."""

from contextlib import suppress
from urllib.parse import urljoin

from bot.base.documents import Document, joined

NOT_CONTENT = "head, nav, script, style, template, [hidden]"


def charset_of(data: bytes, header: str | None = None) -> str | None:
    """The encoding that a page's header names, or else the page itself.

    The name is read as a browser reads it, so iso-8859-1 stands for windows-1252.
    """
    import webencodings
    from bs4.dammit import EncodingDetector

    label = header or EncodingDetector.find_declared_encoding(data, is_html=True)
    known = webencodings.lookup(label or "")
    return str(known.codec_info.name) if known else None


def read(page: str, url: str = "") -> Document:
    """Convert a whole page, which is at `url`."""
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    # Python's own parser nests every unclosed <p> or <li>, until the converter runs out of stack.
    soup = BeautifulSoup(page, "lxml")
    for element in soup.select(NOT_CONTENT):
        element.extract()
    # A picture may be inline as base64, so only its description is kept.
    for picture in soup.select("img"):
        picture.replace_with(f"(Picture: {picture.get('alt') or 'not shown'})")
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        heading_style=ATX, table_infer_header=True, escape_underscores=False
    )
    return Document(joined([converter.convert_soup(soup).strip()]))
