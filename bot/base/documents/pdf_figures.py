"""Finds what a PDF page shows besides its text: pictures, and charts or drawings made of paths.

A page also uses paths for its rules, boxes, shading and bullets, which the text does not miss.
"""

from __future__ import annotations

import ctypes
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

THIN = 3
"""In points. A shape that is no thicker is a rule."""
BULLET = 7
CORNER = 16
"""The largest radius of a box's rounded corner."""
LARGE = 0.02
"""A picture that covers this much of its page counts wherever it stands."""
HEAD, FOOT = 0.15, 0.1
"""The shares of a page's height in which a smaller picture or a drawing is taken for a logo."""


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.top - self.bottom


class Point(NamedTuple):
    x: float
    y: float
    ends_curve: bool


class Figures:
    def __init__(self, page: Any, text: Any, drawn: Sequence[Any]) -> None:
        from pypdfium2 import raw

        self._raw = raw
        self._text = text
        self._drawn = drawn
        self._page = Box(*page.get_bbox())

    def count_pictures(self) -> int:
        """Small ones, such as a signature or a column of icons, count as one."""
        images = (each for each in self._drawn if each.type == self._raw.FPDF_PAGEOBJ_IMAGE)
        boxes = list(map(_bounds, images))
        area = self._page.width * self._page.height
        small = [box for box in boxes if box.width * box.height <= LARGE * area]
        has_small = any(self._matters(box) and not self._is_bullet(box) for box in small)
        return len(boxes) - len(small) + has_small

    def has_drawing(self) -> bool:
        rectangles = []
        for each in self._drawn:
            if each.type == self._raw.FPDF_PAGEOBJ_IMAGE:
                continue
            whole = _bounds(each)
            if not self._matters(whole):
                continue
            for outline in self._outlines(each):
                box = _around(outline)
                if _is_box(outline, box):
                    if self._matters(box) and self._is_filled(each):
                        rectangles.append(box)
                elif self._matters(whole if len(outline) == 2 else box):
                    is_round = all(point.ends_curve for point in outline[1:-1])
                    if not (is_round and self._is_bullet(box)):
                        return True
        return self._has_bars(rectangles)

    def _matters(self, box: Box) -> bool:
        page = self._page
        is_in_head = box.bottom > page.top - HEAD * page.height
        is_in_foot = box.top < page.bottom + FOOT * page.height
        return min(box.width, box.height) > THIN and not is_in_head and not is_in_foot

    def _is_bullet(self, box: Box) -> bool:
        beside = box._replace(left=box.right, right=box.right + 4 * BULLET)
        return max(box.width, box.height) <= BULLET and bool(self._words_in(beside))

    def _words_in(self, box: Box) -> str:
        return str(self._text.get_text_bounded(*box)).strip()

    def _has_bars(self, rectangles: list[Box]) -> bool:
        """Bars have one thickness and several lengths, unlike the shaded cells of a table."""
        groups: dict[tuple[str, int, int], list[tuple[int, Box]]] = defaultdict(list)
        rows: dict[tuple[int, int], list[Box]] = defaultdict(list)
        for box in rectangles:
            left, bottom, _, top, width, height = map(round, (*box, box.width, box.height))
            groups["up", bottom, width].append((height, box))
            groups["down", top, width].append((height, box))
            groups["across", left, height].append((width, box))
            rows[bottom, height].append(box)
        for (_, height), boxes in rows.items():
            if len(boxes) == 1:  # Those of a timeline each start where they like.
                groups["alone", 0, height].append((round(boxes[0].width), boxes[0]))
        for bars in groups.values():
            if len({length for length, _ in bars}) > 1:
                labels = [(length, self._words_in(box)) for length, box in bars]
                blank = {length for length, words in labels if not words}
                wordless = {n for n, words in labels if not any(map(str.isalpha, words))}
                if len(blank) > 1 or len(wordless) > 2:
                    return True
        return False

    def _is_filled(self, path: Any) -> bool:
        """White does not count: some programs paint it behind every cell."""
        fill, stroke = ctypes.c_int(), ctypes.c_int()
        self._raw.FPDFPath_GetDrawMode(path, fill, stroke)
        colour = [ctypes.c_uint() for _ in range(4)]
        self._raw.FPDFPageObj_GetFillColor(path, *colour)
        return bool(fill.value) and any(part.value != 255 for part in colour[:3])

    def _outlines(self, path: Any) -> Iterator[list[Point]]:
        """Each figure of a path, without the control points of its curves."""
        raw, matrix = self._raw, _to_page(path, path.get_matrix())
        x, y = ctypes.c_float(), ctypes.c_float()
        outline: list[Point] = []
        controls = 0
        for index in range(raw.FPDFPath_CountSegments(path)):
            segment = raw.FPDFPath_GetPathSegment(path, index)
            kind = raw.FPDFPathSegment_GetType(segment)
            if kind == raw.FPDF_SEGMENT_MOVETO and outline:
                yield outline
                outline = []
            is_curve = kind == raw.FPDF_SEGMENT_BEZIERTO
            controls = (controls + is_curve) % 3
            if not controls:
                raw.FPDFPathSegment_GetPoint(segment, x, y)
                across, up = matrix.on_point(x.value, y.value)
                outline.append(Point(across, up, is_curve))
        if outline:
            yield outline


def _is_box(outline: list[Point], box: Box) -> bool:
    """Whether it is a rule, a rectangle, a part of one, or one with rounded corners."""
    has_straight_side = has_corner = False
    for start, end in pairwise(outline):
        across, up = abs(end.x - start.x), abs(end.y - start.y)
        if min(across, up) < 0.5:
            has_straight_side |= max(across, up) > 0.5
            # A stepped line leaves the edges of its bounds.
            x, y = (start.x + end.x) / 2, (start.y + end.y) / 2
            if min(x - box.left, box.right - x, y - box.bottom, box.top - y) > THIN:
                return False
        elif end.ends_curve and max(across, up) <= CORNER:
            has_corner = True
        else:
            return False
    return has_straight_side or not has_corner


def _around(outline: list[Point]) -> Box:
    xs, ys = [point.x for point in outline], [point.y for point in outline]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _bounds(drawn: Any) -> Box:
    box = drawn.get_bounds()
    while drawn := drawn.container:
        box = drawn.get_matrix().on_rect(*box)
    return Box(*box)


def _to_page(drawn: Any, matrix: Any) -> Any:
    while drawn := drawn.container:
        matrix = matrix.multiply(drawn.get_matrix())
    return matrix
