"""HTML as Markdown."""

from contextlib import suppress
from urllib.parse import urljoin

from bot.base.documents import Document, joined

NOT_CONTENT = "head, nav, script, style, template, [hidden]"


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
