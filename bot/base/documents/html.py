"""HTML as Markdown."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bot.base.documents import Document, joined, markup

NOT_CONTENT = "head, nav, script, style, template, [hidden]"
_RAISED = re.compile(r"<sup\b[^<>]{0,200}>([-−+0-9]{1,9})</sup>", re.IGNORECASE)


def charset_of(data: bytes, header: str | None = None) -> str | None:
    """The encoding that a page's header names, or else the page itself.

    The name is read as a browser reads it, so iso-8859-1 stands for windows-1252.
    """
    import webencodings
    from bs4.dammit import EncodingDetector

    label = header or EncodingDetector.find_declared_encoding(data, is_html=True)
    known = webencodings.lookup(label or "")
    return str(known.codec_info.name) if known else None


def with_powers(page: str) -> str:
    """Write raised figures as such. Converters would turn 10<sup>6</sup> into 106."""
    return _RAISED.sub(lambda found: markup.raised(found[1]), page)


def read(page: str, url: str = "") -> Document:
    """Convert a whole page, which is at `url`."""
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    # Python's own parser nests every unclosed <p> or <li>, until the converter runs out of stack.
    soup = BeautifulSoup(with_powers(page), "lxml")
    for element in soup.select(NOT_CONTENT):
        element.extract()
    # A picture may be inline as base64, so only its description is kept.
    for picture in soup.select("img"):
        picture.replace_with(f"(Picture: {picture.get('alt') or 'not shown'})")
    for box in soup.select("input[type=checkbox i], input[type=radio i]"):
        box.replace_with(markup.box(box.has_attr("checked")))
    for link in soup.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(
        heading_style=ATX, table_infer_header=True, escape_underscores=False
    )
    return Document(joined([converter.convert_soup(soup).strip()]))
