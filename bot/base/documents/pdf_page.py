"""What PDFium knows of a page: where its words are, its form's values, its notes and pictures.

pypdfium2's helpers lack most of this and are slow for each word, so this uses its `raw` API.
"""

from __future__ import annotations

import ctypes
import math
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from bot.base.documents import gaps, markup
from bot.base.documents.gaps import Gap
from bot.base.documents.pdf_figures import Figures
from bot.base.documents.pdf_layout import Phrase

GAP = 0.75
"""A space wider than this share of a line's height parts two cells."""
TYPED_GAP = 1.4
"""It must also be wider than so many letters, since a typewriter's spaces are wide."""
MAX_STROKES = 500
_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")
"""PDFium puts one of those two in place of a hyphen that ends a line."""
_HYPHENS = str.maketrans("\x02\ufffe", "--")


class Page:
    def __init__(self, page: Any) -> None:
        from pypdfium2 import raw

        self._raw = raw
        self._page = page
        self._text = page.get_textpage()
        self._rect = raw.FS_RECTF()
        self._drawn = list(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
        count = self._text.count_chars()
        self.letters: str = self._text.get_text_range()
        if len(self.letters) != count:
            # Positions are looked up by index, so the two must agree.
            units = (raw.FPDFText_GetUnicode(self._text.raw, n) for n in range(count))
            self.letters = "".join(chr(unit) if 0 < unit < 0x110000 else " " for unit in units)
        angles = [raw.FPDFText_GetCharAngle(self._text.raw, count * n // 6) for n in range(1, 6)]
        turns = [round(max(angle, 0) / (math.pi / 2)) % 4 for angle in angles]
        self._turns = max(turns, key=turns.count)
        """How many quarter turns clockwise most of the text is drawn at."""

    def phrases(self) -> list[Phrase]:
        """The page's text, in the order in which it is drawn."""
        found: list[Phrase] = []
        last = None
        struck = self._struck_letters()
        for word in _WORD.finditer(self.letters):
            text = word[0]
            left, right, bottom, top = self._box_of(word.start())
            height = top - bottom
            if len(text) > 1:
                end_left, end_right, end_bottom, end_top = self._box_of(word.end() - 1)
                if end_right > right:
                    right = end_right
                else:
                    left = min(left, end_left)
                if end_top - end_bottom < 0.85 * height and end_bottom > bottom + 0.2 * height:
                    text = self._with_raised_end(word, bottom + 0.2 * height)
            if struck and not struck.isdisjoint(indexes := range(*word.span())):
                text = "".join(
                    f"~~{self.letters[n]}~~" if n in struck else self.letters[n] for n in indexes
                )
            if last and last.bottom < bottom + height / 2 < last.top:
                gap = left - last.right if left > last.left else last.left - right
                if -height < gap < max(GAP * height, TYPED_GAP * (right - left) / len(word[0])):
                    is_raised = gap < 0.15 * height and bottom > last.bottom + 0.3 * height
                    last.text += markup.raised(text) if is_raised else f" {text}"
                    if right > last.right:
                        last.right = right
                    else:
                        last.left = min(left, last.left)
                    continue
            found.append(last := Phrase(text, left, right, bottom, top))
        for phrase in found:
            # A letter beyond the first 65,536 may come as two halves.
            whole = phrase.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            phrase.text = whole.translate(_HYPHENS)
            if struck:
                phrase.text = phrase.text.replace("~~~~", "").replace("~~ ~~", " ")
        return found

    def _struck_letters(self) -> set[int]:
        """The letters with a line drawn through them, as in a printed comparison of drafts."""
        struck: set[int] = set()
        paths = (each for each in self._drawn if each.type == self._raw.FPDF_PAGEOBJ_PATH)
        for path in islice(paths, 0 if self._turns else MAX_STROKES):
            left, bottom, right, top = path.get_bounds()
            if path.level or top - bottom > 3 or right - left < 3:
                continue
            y = (bottom + top) / 2
            ends = [self._text.get_index(x, y, 4, 0.1) for x in (left + 2, right - 2)]
            if None in ends or "\n" in self.letters[ends[0] : ends[1]]:
                continue
            boxes = [self._box_of(index) for index in ends]
            if all(0.3 * (up - low) < y - low < 0.7 * (up - low) for *_, low, up in boxes):
                struck.update(range(ends[0], ends[1] + 1))
        return struck

    def _with_raised_end(self, word: re.Match[str], floor: float) -> str:
        end = word.end() - 1
        while end > word.start() + 1 and self._box_of(end - 1)[2] > floor:
            end -= 1
        tail = self.letters[end : word.end()]
        return self.letters[word.start() : end] + markup.raised(tail) if tail.isalnum() else word[0]

    def _box_of(self, index: int) -> tuple[float, float, float, float]:
        self._raw.FPDFText_GetLooseCharBox(self._text.raw, index, self._rect)
        return self._upright(self._rect)

    def _upright(self, rect: Any) -> tuple[float, float, float, float]:
        """A rectangle's left, right, bottom and top, with the page turned as its text reads."""
        left, right, bottom, top = rect.left, rect.right, rect.bottom, rect.top
        for _ in range(self._turns):
            left, right, bottom, top = -top, -bottom, left, right
        return left, right, bottom, top

    def fields(self, form: Any) -> Iterator[Phrase]:
        """Each field of a form, where it stands."""
        raw = self._raw
        for annotation, kind in self._annotations():
            if kind == raw.FPDF_ANNOT_WIDGET and (text := self._field(form, annotation)):
                raw.FPDFAnnot_GetRect(annotation, self._rect)
                left, right, bottom, top = self._upright(self._rect)
                bottom, top = sorted((bottom, top))
                # A tall field's label stands beside its first line.
                yield Phrase(text, min(left, right), max(left, right), max(bottom, top - 20), top)

    def _field(self, form: Any, field: Any) -> str:
        raw = self._raw
        match raw.FPDFAnnot_GetFormFieldType(form, field):
            case raw.FPDF_FORMFIELD_CHECKBOX | raw.FPDF_FORMFIELD_RADIOBUTTON:
                return markup.box(raw.FPDFAnnot_IsChecked(form, field))
            case raw.FPDF_FORMFIELD_PUSHBUTTON:
                return ""
            case raw.FPDF_FORMFIELD_SIGNATURE:
                return "[signed]" if raw.FPDFAnnot_HasKey(field, b"V") else "[not signed]"
        chosen = [
            _string(raw.FPDFAnnot_GetOptionLabel, form, field, n)
            for n in range(raw.FPDFAnnot_GetOptionCount(form, field))
            if raw.FPDFAnnot_IsOptionSelected(form, field, n)
        ]
        typed = _string(raw.FPDFAnnot_GetFormFieldValue, form, field) or self._entry(field, b"V")
        name = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, field)
        name = name or _string(raw.FPDFAnnot_GetFormFieldName, form, field).rpartition(".")[2]
        shown = ", ".join(chosen) or typed
        return f"[{name or 'field'}: {shown}]" if shown else "[not filled in]"

    def notes(self, number: int) -> Iterator[str]:
        """What people have added to the page: comments, highlights, stamps and drawings."""
        raw = self._raw
        labels = {
            raw.FPDF_ANNOT_HIGHLIGHT: "highlight",
            raw.FPDF_ANNOT_UNDERLINE: "underlining",
            raw.FPDF_ANNOT_SQUIGGLY: "underlining",
            raw.FPDF_ANNOT_STRIKEOUT: "struck out",
            raw.FPDF_ANNOT_CARET: "insertion",
            raw.FPDF_ANNOT_FREETEXT: "added text",
            raw.FPDF_ANNOT_STAMP: "stamp",
        }
        for annotation, kind in self._annotations():
            if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
                continue
            said, author = self._entry(annotation, b"Contents"), self._entry(annotation, b"T")
            marked = " ".join(self._marked_by(annotation))
            if kind == raw.FPDF_ANNOT_FILEATTACHMENT:
                yield gaps.mark(Gap.FILE, said)
            elif said or marked:
                by, on = author and f" by {author}", marked and f" on “{marked}”"
                yield f"[{labels.get(kind, 'comment')}{by}{on}{said and f': {said}'}]"
            elif kind != raw.FPDF_ANNOT_TEXT:
                stamp = self._entry(annotation, b"Name")
                yield gaps.mark(Gap.PICTURE, f"a stamp or a drawing {stamp}", number)

    def _marked_by(self, annotation: Any) -> Iterator[str]:
        quad = self._raw.FS_QUADPOINTSF()
        for n in range(self._raw.FPDFAnnot_CountAttachmentPoints(annotation)):
            self._raw.FPDFAnnot_GetAttachmentPoints(annotation, n, quad)
            xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
            # Any letter that the box touches counts, so keep clear of the neighbouring lines.
            inset = (max(ys) - min(ys)) / 4
            box = min(xs) + 1, min(ys) + inset, max(xs) - 1, max(ys) - inset
            yield from self._text.get_text_bounded(*box).split()

    def _entry(self, annotation: Any, key: bytes) -> str:
        return _string(self._raw.FPDFAnnot_GetStringValue, annotation, key)

    def _annotations(self) -> Iterator[tuple[Any, int]]:
        raw = self._raw
        for index in range(raw.FPDFPage_GetAnnotCount(self._page)):
            annotation = raw.FPDFPage_GetAnnot(self._page, index)
            if annotation and not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation, raw.FPDFAnnot_GetSubtype(annotation)
            raw.FPDFPage_CloseAnnot(annotation)

    def figures(self, number: int) -> list[str]:
        """A mark for each picture, and one for all that is drawn."""
        figures = Figures(self._page, self._text, self._drawn)
        pictures = [gaps.mark(Gap.PICTURE, page=number)] * figures.count_pictures()
        return pictures + [gaps.mark(Gap.DIAGRAM, page=number)] * figures.has_drawing()


def _string(function: Callable[..., int], *arguments: Any) -> str:
    """Call a function that says how long its UTF-16 is, and then fills a buffer with it."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, buffer, size)
    return " ".join(bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").split())
