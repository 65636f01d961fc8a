"""Markdown as a PowerPoint deck. A heading or a rule starts a slide, and a full one runs on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from io import BytesIO
from math import ceil
from typing import Any

from bot.base.documents.writing import markdown
from bot.base.documents.writing.markdown import Node, Span

COVER, TITLE_AND_TEXT, TITLE_ONLY = 0, 1, 5
"""Layouts of python-pptx's template."""
# Lengths are in points.
WIDTH, HEIGHT = 960, 540
LEFT, TOP, BOTTOM = 48, 120, 510
ROOM = WIDTH - 2 * LEFT
TEXT_SIZE, TABLE_SIZE, INDENT = 22, 15, 28
MAX_START = 32_767
_NOTES = re.compile(r"(?:speaker(?:'s)? )?notes: ?", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    """A paragraph of a slide."""

    spans: Sequence[Span]
    depth: int = 0
    """How many lists it stands in."""
    bullet: bool = False
    number: int | None = None

    @property
    def size(self) -> int:
        is_code = all(span.code for span in self.spans)
        return TABLE_SIZE if is_code else TEXT_SIZE - 3 * (self.depth > 1)

    @property
    def height(self) -> float:
        return _height(self.spans, self.size, ROOM - INDENT * self.depth) + self.size * 0.2


@dataclass(frozen=True)
class Table:
    rows: list[list[Node]]
    shares: list[float]

    def height_of(self, row: list[Node]) -> float:
        cells = zip(map(markdown.spans, row), self.shares, strict=True)
        return 10 + max(_height(spans, TABLE_SIZE, ROOM * share) for spans, share in cells)

    @property
    def height(self) -> float:
        return sum(map(self.height_of, self.rows))


@dataclass
class Slide:
    title: str = ""
    lines: list[Line] = field(default_factory=list)
    table: Table | None = None
    """It stands below the lines."""
    notes: list[str] = field(default_factory=list)
    may_be_cover: bool = False

    @property
    def room(self) -> float:
        return BOTTOM - TOP - sum(line.height for line in self.lines)


def write(text: str) -> bytes:
    from pptx import Presentation
    from pptx.util import Pt

    deck = Presentation()
    about = deck.core_properties
    about.author = about.last_modified_by = about.comments = about.title = ""
    about.created = about.modified = datetime.now(UTC)
    _widen(deck)
    deck.slide_width, deck.slide_height = Pt(WIDTH), Pt(HEIGHT)
    for slide in _plan(markdown.blocks(text)):
        _draw(deck, slide)
    deck.save(file := BytesIO())
    return file.getvalue()


def _plan(blocks: list[Node]) -> list[Slide]:
    """Share the blocks out among slides. The two highest levels of heading are their titles."""
    tags = [block.tag for block in blocks if block.type == "heading"]
    has_cover = bool(tags) and tags.count(min(tags)) == 1 and tags[0] == min(tags)
    titles = {"h1", "h2", *sorted(set(tags))[: 1 + has_cover]}
    slides = [Slide()]
    for block in blocks:
        if block.type == "hr":
            slides.append(Slide())
        elif block.type == "heading" and block.tag in titles:
            slides.append(Slide(markdown.text_of(block), may_be_cover=block.tag == min(tags)))
            slides[-1].may_be_cover &= has_cover
        elif block.type == "paragraph" and _NOTES.match(text := markdown.text_of(block)):
            slides[-1].notes.append(_NOTES.sub("", text, count=1))
        else:
            for piece in _pieces(block):
                _place(slides, piece)
    return [each for each in slides if each.title or each.lines or each.table or each.notes]


def _pieces(block: Node, depth: int = 0) -> Iterator[Line | Table]:
    match block.type:
        case "heading":
            yield Line([replace(span, bold=True) for span in markdown.spans(block)], depth)
        case "paragraph":
            yield Line(markdown.spans(block), depth)
        case "fence" | "code_block":
            for line in block.content.splitlines():
                yield Line([Span(line, code=True)], depth)
        case "table":
            rows = markdown.rows_of(block)
            yield Table(rows, markdown.shares_of(rows))
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(block.children, int(block.attrs.get("start", 1))):
                for index, piece in enumerate(_pieces(item, depth + 1)):
                    if index or isinstance(piece, Table):
                        yield piece
                    elif block.type == "ordered_list":
                        yield replace(piece, number=number)
                    else:
                        yield replace(piece, bullet=True)
        case _:
            for inner in block.children:
                yield from _pieces(inner, depth)


def _place(slides: list[Slide], piece: Line | Table) -> None:
    """Put a piece on the last slide, and what does not fit on more slides with the same title."""

    def with_room(height: float) -> Slide:
        last = slides[-1]
        if last.table or (last.lines and height > last.room):
            slides.append(Slide(last.title))
        return slides[-1]

    if isinstance(piece, Line):
        for part in _cut_to_fit(piece):
            with_room(part.height).lines.append(part)
        return
    header, *rows = piece.rows
    table = with_room(replace(piece, rows=piece.rows[:3]).height).table = replace(
        piece, rows=[header]
    )
    for row in rows:
        if len(table.rows) > 1 and table.height + table.height_of(row) > slides[-1].room:
            table = with_room(0).table = replace(piece, rows=[header])
        table.rows.append(row)


def _cut_to_fit(line: Line) -> Iterator[Line]:
    """Cut a paragraph that is taller than a slide, between words."""
    if line.height <= BOTTOM - TOP:
        yield line
        return
    part = replace(line, spans=[])
    for span in line.spans:
        for word in re.findall(r"\S{1,40}\s*|\s+", span.text):
            longer = replace(part, spans=[*part.spans, replace(span, text=word)])
            if longer.height > BOTTOM - TOP:
                yield part
                longer = Line(longer.spans[-1:], line.depth)
            part = longer
    yield part


def _height(spans: Sequence[Span], size: int, width: float) -> float:
    """Estimate how tall a text is once it wraps. A letter is about half as wide as it is tall."""
    from wcwidth import wcswidth

    letters = max(1, (width - 15) / (size * 0.55))
    lines = "".join(span.text for span in spans).expandtabs().split("\n")
    return sum(max(1, ceil(wcswidth(line) / letters)) for line in lines) * size * 1.2


def _widen(deck: Any) -> None:
    """Stretch the template's layouts, which are 4:3, to 16:9."""
    for layout in (deck.slide_master, *deck.slide_layouts):
        for offset in layout.element.xpath("p:cSld//p:spPr/a:xfrm/a:off"):
            offset.x = offset.x * 4 // 3
        for extent in layout.element.xpath("p:cSld//p:spPr/a:xfrm/a:ext"):
            extent.cx = extent.cx * 4 // 3


def _draw(deck: Any, slide: Slide) -> None:
    from pptx.enum.text import PP_ALIGN
    from pptx.util import Pt

    is_short = slide.room > BOTTOM - TOP - 110 and not any(line.depth for line in slide.lines)
    is_cover = slide.may_be_cover and is_short and not slide.table
    layout = COVER if is_cover else TITLE_AND_TEXT if slide.lines else TITLE_ONLY
    drawn = deck.slides.add_slide(deck.slide_layouts[layout])
    title = drawn.shapes.title.text_frame.paragraphs[0]
    size = 24 if len(slide.title) > 50 else 44 if is_cover else 32
    _fill(title, [Span(slide.title, bold=True)], size)
    if not is_cover:
        title.alignment = PP_ALIGN.LEFT
    if slide.lines:
        body = drawn.placeholders[1]
        if not is_cover:
            body.left, body.top, body.width = Pt(LEFT), Pt(TOP), Pt(ROOM)
            body.height = Pt(BOTTOM - TOP - (slide.room - 8 if slide.table else 0))
        _draw_lines(body.text_frame, slide.lines)
    if slide.table:
        _draw_table(drawn, slide.table, BOTTOM - slide.room + 12 * bool(slide.lines))
    if slide.notes:
        drawn.notes_slide.notes_text_frame.text = "\n".join(slide.notes)


def _draw_lines(frame: Any, lines: list[Line]) -> None:
    from pptx.oxml import parse_xml
    from pptx.oxml.ns import nsdecls
    from pptx.util import Pt

    # The first and the latest number of the list at each depth.
    counters: dict[int, tuple[int, int]] = {}
    for index, line in enumerate(lines):
        paragraph = frame.add_paragraph() if index else frame.paragraphs[0]
        paragraph.level = min(8, max(0, line.depth - 1))
        properties = frame.part.slide.placeholders[1].element.xpath(".//a:p[last()]/a:pPr")[0]
        properties.set("marL", str(Pt(INDENT * line.depth)))
        properties.set("indent", str(-Pt(INDENT) if line.bullet or line.number else 0))
        counters = {n: each for n, each in counters.items() if n <= paragraph.level + 1}
        spans, marker = line.spans, "buNone"
        if line.number:
            start, last = counters.get(line.depth, (line.number, line.number - 1))
            if line.number == last + 1 and start <= MAX_START:
                counters[line.depth] = start, line.number
                marker = f'buAutoNum type="arabicPeriod" startAt="{start}"'
            else:
                spans = [Span(f"{line.number}.\t"), *spans]
        if marker == "buNone" and paragraph.level + 1 in counters:
            # After a break, PowerPoint counts anew and LibreOffice counts on, so numbers are typed.
            counters[paragraph.level + 1] = 0, -1
        if not line.bullet:
            properties.append(parse_xml(f"<a:{marker} {nsdecls('a')}/>"))
        _fill(paragraph, spans, line.size)


def _draw_table(drawn: Any, table: Table, top: float) -> None:
    from pptx.enum.text import PP_ALIGN
    from pptx.util import Pt

    place = Pt(LEFT), Pt(top), Pt(ROOM), Pt(table.height)
    grid = drawn.shapes.add_table(len(table.rows), len(table.shares), *place).table
    for column, share in zip(grid.columns, table.shares, strict=True):
        column.width = Pt(ROOM * share)
    for row, sources in zip(grid.rows, table.rows, strict=True):
        row.height = Pt(table.height_of(sources))
        for cell, source in zip(row.cells, sources, strict=True):
            paragraph = cell.text_frame.paragraphs[0]
            paragraph.alignment = getattr(PP_ALIGN, markdown.alignment_of(source).upper())
            paragraph.font.size = Pt(TABLE_SIZE)
            _fill(paragraph, markdown.spans(source), TABLE_SIZE)


def _fill(paragraph: Any, spans: Sequence[Span], size: int) -> None:
    from pptx.util import Pt

    for span in spans:
        for index, text in enumerate(span.text.split("\n")):
            if index:
                paragraph.add_line_break()
            run = paragraph.add_run()
            run.text = text
            run.font.size = Pt(size)
            run.font.bold, run.font.italic = span.bold or None, span.italic or None
            if span.code:
                run.font.name = "Courier New"
            if span.link:
                run.hyperlink.address = span.link
            if span.struck:
                # python-pptx cannot strike text through, and it must not read as if it stood.
                run.text = "".join(f"{letter}\u0336" for letter in text)
