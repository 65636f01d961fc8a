"""HTML as Markdown."""

from bot.base.documents import Document, joined

NOT_CONTENT = "head, nav, script, style, template, [hidden]"


def read(page: bytes | str) -> Document:
    """Convert a whole page. Bytes are decoded as the page itself declares."""
    from bs4 import BeautifulSoup
    from markdownify import ATX, MarkdownConverter

    soup = BeautifulSoup(page, "html.parser")
    for element in soup.select(NOT_CONTENT):
        element.extract()
    # A picture may be inline as base64, so only its description is kept.
    for picture in soup.select("img"):
        picture.replace_with(f"(Picture: {picture.get('alt') or 'not shown'})")
    converter = MarkdownConverter(
        heading_style=ATX, table_infer_header=True, escape_underscores=False
    )
    return Document(joined([converter.convert_soup(soup).strip()]))
