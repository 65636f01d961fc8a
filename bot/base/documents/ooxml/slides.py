"""A PowerPoint deck as Markdown: each slide's text, tables, charts, notes and comments."""

from collections.abc import Iterator

from bot.base.documents import markup
from bot.base.documents.ooxml import figures
from bot.base.documents.ooxml.package import Element, Part, attribute, find, name_of, words_in

YES, NO = ("1", "true"), ("0", "false")


def read(main: Part) -> Iterator[str]:
    people = main.items("commentAuthors", "cmAuthor") + main.items("authors", "author")
    names = {person.get("id"): person.get("name") for person in people}
    for number, listed in enumerate(main.root.iterfind("{*}sldIdLst/{*}sldId"), 1):
        link = next(id for key, id in listed.items() if key.endswith("}id"))
        if not (slide := main.linked(link)):
            raise ValueError("A slide is missing.")
        hidden = " (hidden: not shown when presenting)" if slide.root.get("show") in NO else ""
        shapes = _shapes(slide, find(slide.root, "cSld/spTree"))
        parts = [f"## Slide {number}{hidden}", *shapes, *_notes(slide), *_comments(slide, names)]
        yield "\n\n".join(filter(None, parts))


def _shapes(slide: Part, group: Element) -> Iterator[str]:
    for shape in group:
        match name_of(shape):
            case "grpSp":
                texts = list(_shapes(slide, shape))
            case "AlternateContent":
                texts = list(_shapes(slide, shape[0]))
            case _ if (table := shape.find(".//{*}tbl")) is not None:
                texts = [_table(slide, table)]
            case _:
                texts = [_text(slide, find(shape, "txBody")), figures.figure(slide, shape)]
        is_hidden = attribute(shape.find("*/{*}cNvPr"), "hidden") in YES
        yield from (f"[hidden: {text}]" if is_hidden else text for text in texts if text)


def _table(slide: Part, table: Element) -> str:
    rows: list[list[str]] = []
    origins: dict[int, str] = {}
    for row in table.iterfind("{*}tr"):
        rows.append([])
        for column, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("hMerge") in YES:
                origins[column] = origins.get(column - 1, "")
            elif cell.get("vMerge") not in YES:
                origins[column] = _text(slide, find(cell, "txBody"))
                rows[-1].append(origins[column])
                continue
            rows[-1].append(markup.merged(origins.get(column, "")))
    return markup.table(rows)


def _text(slide: Part, body: Element | None) -> str:
    lines = []
    counts: dict[int, int] = {}
    for paragraph in () if body is None else body.iterfind("{*}p"):
        if not (text := "".join(_run(slide, each) for each in paragraph)).strip():
            continue
        level = min(int(attribute(find(paragraph, "pPr"), "lvl") or 0), 8)
        counts = {depth: count for depth, count in counts.items() if depth <= level}
        if (numbering := find(paragraph, "pPr/buAutoNum")) is not None:
            counts[level] = counts.get(level, int(numbering.get("startAt", 1)) - 1) + 1
            text = f"{markup.numeral(counts[level], numbering.get('type', ''))}. {text}"
        else:
            counts.pop(level, None)
        lines.append("  " * level + text)
    return "\n".join(lines)


def _run(slide: Part, run: Element) -> str:
    if name_of(run) in ("br", "m"):
        return figures.equation(run) or "\n"
    text, look = run.findtext("{*}t") or "", find(run, "rPr")
    if shift := float(attribute(look, "baseline").rstrip("%") or 0):
        text = markup.raised(text) if shift > 0 else markup.lowered(text)
    if attribute(look, "strike") in ("sngStrike", "dblStrike"):
        text = f"~~{text}~~"
    address = slide.address(attribute(find(look, "hlinkClick"), "id"))
    return f"[{text}]({address})" if ":" in address else text


def _notes(slide: Part) -> Iterator[str]:
    for shape in slide.items("notesSlide", "sp"):
        is_notes = attribute(find(shape, "nvSpPr/nvPr/ph"), "type") == "body"
        if is_notes and (text := _text(slide, find(shape, "txBody"))):
            yield f"Speaker's notes: {text}"


def _comments(slide: Part, names: dict[str, str]) -> Iterator[str]:
    for thread in slide.items("comments", "cm"):
        for each in (thread, *thread.iter("{*}reply")):
            text = each.findtext("{*}text") or words_in(find(each, "txBody"))
            kind = "resolved comment" if thread.get("status") == "resolved" else "comment"
            yield f"[{kind} by {names.get(each.get('authorId'), 'someone')}: {text}]"
