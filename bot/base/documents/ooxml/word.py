"""A Word file as Markdown, with its tracked changes, comments and notes where they stand."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from bot.base.documents import gaps, markup
from bot.base.documents.gaps import Gap
from bot.base.documents.ooxml import figures
from bot.base.documents.ooxml.package import (
    Element,
    Part,
    attribute,
    find,
    is_on,
    name_of,
    value,
    words_in,
)
from bot.base.documents.ooxml.styles import Numbering, Styles
from platforms.parts import shorten

CHANGES = ("ins", "del", "moveTo", "moveFrom")
HAS_CHANGES = "(This file has tracked changes. They are proposals that nobody has accepted yet.)"
MAX_COLUMNS = 64
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_LOOKS = {
    "vanish": ("[hidden text: ", "]"),
    "strike": ("~~", "~~"),
    "dstrike": ("~~", "~~"),
    "b": ("**", "**"),
    "i": ("*", "*"),
}
_SHIFTS = {"superscript": markup.raised, "subscript": markup.lowered}
_SYMBOLS = {
    "Wingdings": dict(zip("\x6f\x71\x72\xa8\x78\xfd\xfe\xfb\xfc\xe0", "☐☐☐☐☒☒☑✗✓→", strict=True)),
    "Wingdings 2": dict(zip("\xa3\x2a\x4f\x50\x51\x52\x53\x54", "☐☐✗✓☒☑☒☒", strict=True)),
    "Symbol": dict(zip("abdmpDSW\xa3\xb3\xb1\xb4\xb0\xb9-", "αβδμπΔΣΩ≤≥±×°≠−", strict=True)),
}
"""Fonts that draw other signs in place of letters."""

Wrapping = tuple[tuple[str, str], ...]
"""What goes before and after a text, the outermost first."""


class Span(NamedTuple):
    text: str
    wrapping: Wrapping = ()


def read(main: Part) -> Iterator[str]:
    """Yield the blocks. Footers come first, so that they are read even if the end is not."""
    if next(main.root.iter(*(f"{{*}}{name}" for name in CHANGES)), None) is not None:
        yield HAS_CHANGES
    reader = _Reader(main)
    yield from dict.fromkeys(reader.margins())
    yield from reader.blocks(main, main.root)


class _Reader:
    def __init__(self, main: Part) -> None:
        self._main = main
        self._styles = Styles(main)
        self._numbering = Numbering(main, self._styles)
        self._notes = {
            (kind, attribute(note, "id")): (part, note)
            for kind in ("comment", "footnote", "endnote")
            if (part := main.of_kind(f"{kind}s"))
            for note in part.root
        }
        self._resolved = {
            attribute(each, "paraId")
            for each in main.items("commentsExtended", "commentEx")
            if attribute(each, "done") == "1"
        }
        self._note_counts: Counter[str] = Counter()
        self._said: list[str] = []
        self._comment_starts: dict[str, int] = {}
        """Where in `_said` the words begin that each comment is about."""

    def margins(self) -> Iterator[str]:
        """The headers and footers that some page shows."""
        has_even = any(map(is_on, self._main.items("settings", "evenAndOddHeaders")))
        for section in self._main.root.iter("{*}sectPr"):
            shown = {"first": is_on(find(section, "titlePg")), "even": has_even}
            for reference in section.iterchildren("{*}headerReference", "{*}footerReference"):
                part = self._main.linked(attribute(reference, "id"))
                is_shown = shown.get(attribute(reference, "type"), True)
                if part and is_shown and (text := "\n".join(self.blocks(part, part.root))):
                    yield f"[page {name_of(reference).removesuffix('Reference')}: {text}]"

    def blocks(self, part: Part, parent: Element) -> Iterator[str]:
        for element in _shown_children(parent):
            match name_of(element):
                case "p":
                    yield from filter(None, [self._paragraph(part, element)])
                case "tbl":
                    yield from filter(None, [self._table(part, element)])
                case "altChunk":
                    yield gaps.mark(Gap.FILE)
                case "commentRangeStart":
                    self._comment_starts[attribute(element, "id")] = len(self._said)
                case "sdt" if is_on(find(element, "sdtPr/showingPlcHdr")):
                    yield f"[not filled in: {words_in(element)}]"
                case _:
                    yield from self.blocks(part, element)

    def _paragraph(self, part: Part, paragraph: Element) -> str:
        text = _joined(list(self._spans(part, paragraph, ()))).strip()
        # A clause that is to go takes no number, so the others read as they will if it does.
        is_going = any(find(paragraph, f"pPr/rPr/{n}") is not None for n in ("del", "moveFrom"))
        label = "" if is_going else self._numbering.label(paragraph)
        if text and (level := self._styles.heading_level(paragraph)):
            return f"{'#' * level} {label.lstrip()}{text}"
        return f"{label}{text}".rstrip()

    def _table(self, part: Part, table: Element) -> str:
        rows: list[list[str]] = []
        above: dict[int, str] = {}
        for row in _inside(table, "tr"):
            cells = [""] * min(int(value(row, "trPr/gridBefore") or 0), MAX_COLUMNS)
            for cell in _inside(row, "tc"):
                text = "\n".join(self.blocks(part, cell))
                if _continues(cell, "vMerge"):
                    text = markup.merged(origin := above.get(len(cells), ""))
                elif _continues(cell, "hMerge"):
                    text = markup.merged(origin := above.get(len(cells) - 1, ""))
                else:
                    origin = text
                above[len(cells)] = origin
                span = min(int(value(cell, "tcPr/gridSpan") or 1), MAX_COLUMNS)
                cells += [text, *[markup.merged(origin)] * (span - 1)]
            for name in CHANGES:
                if cells and (change := find(row, f"trPr/{name}")) is not None:
                    cells[0] = f"[row {figures.change(change)}] {cells[0]}"
            rows.append(cells)
        return markup.table(rows)

    def _spans(self, part: Part, parent: Element, around: Wrapping) -> Iterator[Span]:
        for element in _shown_children(parent):
            match name := name_of(element):
                case "t" | "delText":
                    yield Span(self._text(element), around)
                case "r":
                    yield from self._spans(part, element, around + self._look(element))
                case "ins" | "del" | "moveTo" | "moveFrom":
                    change = f"[{figures.change(element)}: ", "]"
                    yield from self._spans(part, element, (*around, change))
                case "hyperlink" if address := part.address(attribute(element, "id")):
                    yield from self._spans(part, element, (*around, ("[", f"]({address})")))
                case "sdt" if is_on(find(element, "sdtPr/showingPlcHdr")):
                    yield from self._spans(part, element, (*around, ("[not filled in: ", "]")))
                case "commentRangeStart":
                    self._comment_starts[attribute(element, "id")] = len(self._said)
                case "commentReference":
                    yield Span(self._comment(attribute(element, "id")))
                case "footnoteReference" | "endnoteReference":
                    kind = name.removesuffix("Reference")
                    yield Span(self._note(kind, attribute(element, "id")), around)
                case "drawing" | "pict" | "object":
                    yield Span(self._drawing(part, element), around)
                case "oMath" | "oMathPara":
                    yield Span(figures.equation(element), around)
                case "ffData":
                    yield Span(_form_field(element), around)
                case "sym":
                    code = chr(int(attribute(element, "char") or "3f", 16))
                    yield Span(_symbol(attribute(element, "font"), code), around)
                case "rt":
                    yield from self._spans(part, element, (*around, ("(", ")")))
                case _ if name in _CHARACTERS:
                    yield Span(_CHARACTERS[name], around)
                case _:
                    yield from self._spans(part, element, around)

    def _text(self, element: Element) -> str:
        run, text = element.getparent(), element.text or ""
        if (font := attribute(find(run, "rPr/rFonts"), "ascii")) in _SYMBOLS:
            text = "".join(_symbol(font, letter) for letter in text)
        if shift := _SHIFTS.get(attribute(self._setting(run, "vertAlign"))):
            text = shift(text)
        self._said.append(f"~~{text}~~" if name_of(element) == "delText" else text)
        return str(text)

    def _look(self, run: Element) -> Wrapping:
        if find(run, "rPr") is None:
            return ()
        return tuple(signs for name, signs in _LOOKS.items() if is_on(self._setting(run, name)))

    def _setting(self, run: Element, name: str) -> Element | None:
        for holder in (run, *self._styles.chain(value(run, "rPr/rStyle"))):
            if (found := find(holder, f"rPr/{name}")) is not None:
                return found
        return None

    def _comment(self, id: str) -> str:
        if not (found := self._notes.pop(("comment", id), None)):
            return ""
        about = "".join(self._said[self._comment_starts.get(id, len(self._said)) :])
        where = f" on “{shorten(about.strip(), 80)}”" if about.strip() else ""
        is_resolved = any(attribute(each, "paraId") in self._resolved for each in found[1])
        kind = "resolved comment" if is_resolved else "comment"
        author = attribute(found[1], "author") or "someone"
        return f" [{kind} by {author}{where}: {self._aside(*found)}]"

    def _note(self, kind: str, id: str) -> str:
        if not (found := self._notes.pop((kind, id), None)):
            return ""
        self._note_counts[kind] += 1
        return f" [{kind} {self._note_counts[kind]}: {self._aside(*found)}]"

    def _aside(self, part: Part, parent: Element) -> str:
        """The text of a comment or a note, which is no part of what a comment is about."""
        said = len(self._said)
        text = " ".join(self.blocks(part, parent))
        del self._said[said:]
        return text

    def _drawing(self, part: Part, drawing: Element) -> str:
        boxes = ("\n".join(self.blocks(part, box)) for box in _inside(drawing, "txbxContent"))
        texts = [f"[text box: {text}]" for text in boxes if text]
        # A watermark, such as DRAFT, is a shape that follows a string.
        texts += filter(None, (attribute(path, "string") for path in drawing.iter("{*}textpath")))
        figure = figures.figure(part, drawing)
        return " ".join(filter(None, [*texts, f"\n\n{figure}\n\n" if "\n" in figure else figure]))


def _shown_children(parent: Element) -> Iterator[Element]:
    """An element's content, without its properties or the copy kept for older programs."""
    if name_of(parent) == "AlternateContent":
        yield from parent[:1]
    else:
        yield from (each for each in parent if not name_of(each).endswith("Pr"))


def _inside(parent: Element, name: str) -> Iterator[Element]:
    """The outermost elements with this name, whatever they are wrapped in."""
    for element in _shown_children(parent):
        yield from [element] if name_of(element) == name else _inside(element, name)


def _continues(cell: Element, merge: str) -> bool:
    found = find(cell, f"tcPr/{merge}")
    return found is not None and attribute(found) != "restart"


def _form_field(field: Element) -> str:
    """A tick box, or the choice in a list. A typed value is in the text that follows."""
    if (box := find(field, "checkBox")) is not None:
        state = find(box, "checked")
        return markup.box(is_on(find(box, "default") if state is None else state))
    choices = field.findall("{*}ddList/{*}listEntry")
    chosen = int(value(field, "ddList/result") or value(field, "ddList/default") or 0)
    return attribute(choices[chosen]) if chosen < len(choices) else ""


def _symbol(font: str, letter: str) -> str:
    if font not in _SYMBOLS and not "\uf000" <= letter <= "\uf0ff":
        return letter
    letter = chr(ord(letter) & 0xFF)
    is_itself = letter == " " or (font == "Symbol" and letter in "0123456789+=<>().,%/")
    return letter if is_itself else _SYMBOLS.get(font, {}).get(letter, "(symbol)")


def _joined(spans: list[Span], depth: int = 0) -> str:
    """Join spans, wrapping neighbours together: Word cuts a phrase into runs at every edit."""
    text = ""
    filled = (span for span in spans if span.text)
    for signs, group in groupby(filled, lambda span: span.wrapping[depth : depth + 1]):
        if not signs:
            text += "".join(span.text for span in group)
        elif core := (inner := _joined(list(group), depth + 1)).strip():
            text += inner.replace(core, core.join(signs[0]), 1)
        else:
            text += inner
    return text
