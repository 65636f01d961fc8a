"""Markdown as a Word file, with Word's own styles, lists and tables."""

from __future__ import annotations

from datetime import UTC, datetime
from io import BytesIO
from typing import Any

from bot.base.documents.writing import markdown
from bot.base.documents.writing.markdown import Node

INDENT = 360
"""Of each level of a list, in twentieths of a point."""
BULLETS = "•◦▪"
CODE_FONT = "Courier New"


def write(text: str) -> bytes:
    import docx
    from docx.shared import Inches

    document = docx.Document()
    about = document.core_properties
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    page = document.sections[0]
    page.left_margin = page.right_margin = Inches(1)
    for block in markdown.blocks(text):
        _add_block(document, block)
    document.save(file := BytesIO())
    return file.getvalue()


def _add_block(document: Any, block: Node, depth: int = 0, style: str | None = None) -> None:
    """Add a block that stands inside `depth` lists."""
    from docx.shared import Pt, Twips

    match block.type:
        case "heading":
            _fill(document.add_heading(level=int(block.tag[1])), block)
        case "paragraph":
            paragraph = _fill(document.add_paragraph(style=style), block)
            if indent := depth + bool(style):
                paragraph.paragraph_format.left_indent = Twips(INDENT * indent)
        case "bullet_list" | "ordered_list":
            _add_list(document, block, depth)
        case "blockquote":
            for inner in block.children:
                _add_block(document, inner, depth, "Quote")
        case "table":
            _add_table(document, markdown.rows_of(block))
        case "fence" | "code_block":
            paragraph = document.add_paragraph()
            paragraph.paragraph_format.left_indent = Twips(INDENT * depth)
            font = paragraph.add_run(block.content.rstrip("\n")).font
            font.name, font.size = CODE_FONT, Pt(9)
        case "hr":
            rule = _xml("pBdr", '<w:bottom w:val="single" w:sz="6" w:color="BBBBBB"/>')
            document.add_paragraph().paragraph_format.element.get_or_add_pPr().append(rule)


def _add_list(document: Any, block: Node, depth: int) -> None:
    is_ordered = block.type == "ordered_list"
    level = min(depth, 8)
    numbering = _new_numbering(document, level, is_ordered, int(block.attrs.get("start", 1)))
    for item in block.children:
        paragraph = document.add_paragraph(style="List Paragraph")
        number = paragraph.paragraph_format.element.get_or_add_pPr().get_or_add_numPr()
        number.get_or_add_ilvl().val = level
        number.get_or_add_numId().val = numbering
        rest = list(item.children)
        if rest and rest[0].type == "paragraph":
            _fill(paragraph, rest.pop(0))
        for inner in rest:
            _add_block(document, inner, depth + 1)


def _new_numbering(document: Any, level: int, is_ordered: bool, start: int) -> int:
    """Give a list its own counter. With the style's, it would count on from the list before."""
    definitions = document.part.numbering_part.element
    id = 100 + len(definitions)
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{"decimal" if is_ordered else "bullet"}"/>'
        f'<w:lvlText w:val="{f"%{n + 1}." if is_ordered else BULLETS[n % 3]}"/>'
        f'<w:pPr><w:ind w:left="{INDENT * (n + 1)}" w:hanging="{INDENT}"/></w:pPr></w:lvl>'
        for n in range(level + 1)
    )
    definitions.insert(0, _xml("abstractNum", levels, f'w:abstractNumId="{id}"'))
    return int(definitions.add_num(id).numId)


def _add_table(document: Any, rows: list[list[Node]]) -> None:
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Inches, Pt

    table = document.add_table(0, len(rows[0]), "Light List Accent 1")
    for column, share in zip(table.columns, markdown.shares_of(rows), strict=True):
        column.width = Inches(6.5 * share)
    for row in rows:
        for cell, source in zip(table.add_row().cells, row, strict=True):
            paragraph = _fill(cell.paragraphs[0], source)
            paragraph.alignment = getattr(WD_ALIGN_PARAGRAPH, markdown.alignment_of(source).upper())
    (header,) = document.element.xpath("w:body/w:tbl[last()]/w:tr[1]")
    header.get_or_add_trPr().append(_xml("tblHeader"))
    # The style would make the first column bold.
    (look,) = document.element.xpath("w:body/w:tbl[last()]/w:tblPr/w:tblLook")
    look.getparent().replace(look, _xml("tblLook", "", 'w:val="0420" w:firstRow="1"'))
    document.add_paragraph().paragraph_format.space_after = Pt(0)


def _fill(paragraph: Any, block: Node) -> Any:
    from docx.opc.constants import RELATIONSHIP_TYPE
    from docx.shared import RGBColor

    for span in markdown.spans(block):
        font = paragraph.add_run(span.text).font
        font.bold, font.italic = span.bold or None, span.italic or None
        font.strike = span.struck or None
        if span.code:
            font.name = CODE_FONT
        if span.link:
            font.underline, font.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)
            id = paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
            link = _xml("hyperlink", "", f'r:id="{id}"')
            font.element.addprevious(link)
            link.append(font.element)
    return paragraph


def _xml(tag: str, content: str = "", attributes: str = "") -> Any:
    """An element that python-docx has no method for. It takes none of the document's text."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    return parse_xml(f"<w:{tag} {nsdecls('w', 'r')} {attributes}>{content}</w:{tag}>")
