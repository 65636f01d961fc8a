"""Cuts Markdown into parts that each read well alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice

from markdown_it.token import Token

from platforms.markdown_parser import block_parser

# Links, code and bold text, which a cut would break. The parser gives no positions for them, so
# this is a guess. One that is still open at the end counts too: a cut must not move when the rest
# of it arrives.
_KEEP_TOGETHER = re.compile(
    r"!?\[[^\[\]\n]*(?:\]\([^)\n]*\)?|\]?\Z)|`[^`\n]+(?:`|\Z)|\*\*[^*\n]+(?:\*\*|\*?\Z)"
)
_LINE_END = re.compile(r"\n")
_SENTENCE_END = re.compile(r"[.!?…][\"'”’)]* +|[。！？]")
_WORD_END = re.compile(r"[ \t]+")
_BLANK_LINES = re.compile(r"\s*\n|\s*\Z")
_MOST_CUTS_TRIED = 20


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut text into parts that each fit. Blank text has no parts.

    Cuts fall between blocks, else lines, sentences, words or characters. Each part closes its code
    fence, and the next reopens it or repeats its table's header. Appending to the text changes only
    the last part, unless it changes what a cut line means.
    """
    if not markdown.strip():
        return []
    may_have_fence = "```" in markdown or "~~~" in markdown
    if not may_have_fence and fits(markdown):
        return [markdown]
    outline = _Outline(re.sub(r"\r\n?", "\n", markdown))
    whole = outline.part(0, len(outline.text))
    if (may_have_fence or whole != markdown) and fits(whole):
        return [whole]
    parts = []
    start = outline.resume(0)
    while start < len(outline.text):
        part, end = _next_part(outline, start, fits)
        parts.append(part)
        start = outline.resume(end)
    return [part for part in parts if part.strip()]


def whole_characters(text: str, end: int) -> int:
    """The last position up to `end` that is not inside an emoji or an accented letter."""
    if end >= len(text) or text[max(end - 1, 0) : end + 1].isascii():
        return end
    from wcwidth import grapheme_boundary_before

    return grapheme_boundary_before(text, end + 1)


@dataclass(frozen=True)
class _Frame:
    """A code block or table. A part that starts or ends in its body must reopen or close it."""

    start: int
    body: int
    body_end: int
    end: int
    margin: str = ""
    """What the lists and quotes around it put before each line."""
    opening: str = ""
    """The opening fence, or the table's header."""
    closing: str = ""
    """The closing fence."""

    @property
    def is_table(self) -> bool:
        return bool(self.opening) and not self.closing


class _Outline:
    """Knows where a text's blocks, code and tables are, and so where it can be cut."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = text.removesuffix("\n").split("\n")
        self._line_starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._block_starts: list[int] = []
        self._frames: list[_Frame] = []
        after_heading = False
        for token in block_parser().parse("\n".join(self._lines) + "\n"):
            if not token.map:
                continue
            first, last = token.map
            if token.level == 0 or (token.level == 1 and token.type == "list_item_open"):
                if not after_heading:  # A heading stays with what follows it.
                    self._block_starts.append(self._line_starts[first])
                after_heading = token.type == "heading_open"
            if token.type == "fence":
                self._frames.append(self._fence_frame(token, first, last))
            elif token.type == "table":
                self._frames.append(self._table_frame(first, last))
            elif token.type == "code_block":
                start, end = self._line_starts[first], self._line_starts[last]
                self._frames.append(_Frame(start, start, end, end))

    def _fence_frame(self, fence: Token, first: int, last: int) -> _Frame:
        start, end = self._line_starts[first], self._line_starts[last]
        body = self._line_starts[first + 1]
        body_end = self._line_starts[first + 1 + fence.content.count("\n")]
        if body_end == end and end >= len(self.text):
            # The fence is never closed, so the end of the text is inside it too.
            body_end = end = len(self.text) + 1
        margin = re.sub(r"[^>\t]", " ", self._lines[first].partition(fence.markup)[0])
        language = "".join(fence.info.split()[:1])
        gap = " " if language.startswith("~") else ""
        opening = f"{fence.markup}{gap}{language}\n"
        return _Frame(start, body, body_end, end, margin, opening, fence.markup)

    def _table_frame(self, first: int, last: int) -> _Frame:
        start, end = self._line_starts[first], self._line_starts[last]
        titles, rule = self._lines[first : first + 2]
        margin = rule.removesuffix(rule.lstrip(" \t>"))
        header = "".join(line.lstrip(" \t>") + "\n" for line in (titles, rule))
        return _Frame(start, self._line_starts[first + 2], end, end, margin, header)

    def _frame_at(self, position: int) -> _Frame | None:
        index = bisect_right(self._frames, position, key=lambda frame: frame.start)
        frame = self._frames[index - 1] if index else None
        return frame if frame and position < frame.end else None

    def _fence_at(self, position: int) -> _Frame | None:
        """The fenced code block in whose body this position is, if any."""
        frame = self._frame_at(position)
        if frame is None or not frame.closing:
            return None
        return frame if min(frame.body, len(self.text)) <= position <= frame.body_end else None

    def is_between_rows(self, position: int) -> bool:
        frame = self._frame_at(position)
        if frame is None or not frame.is_table:
            return False
        return position > frame.body and self.text[position - 1] == "\n"

    def line_starts(self, after: int, before: int) -> list[int]:
        return _between(self._line_starts, after, before)

    def resume(self, position: int) -> int:
        """Where the part after a cut starts. Blank lines there are skipped, except in code."""
        if self._fence_at(position):
            return position
        if blank := _BLANK_LINES.match(self.text, position):
            return blank.end()
        return position

    def opening(self, start: int) -> str:
        """The fence or table header that a part starting here must repeat."""
        frame = self._frame_at(start)
        if not frame or not frame.body <= start <= frame.body_end:
            return ""
        return frame.opening if frame.closing or self.text[start - 1] == "\n" else ""

    def bare_part(self, start: int, end: int) -> str:
        """The text between two cuts, as it is."""
        return self.text[start:end]

    def part(self, start: int, end: int) -> str:
        """The text between two cuts, made to stand alone."""
        text = self.text[start:end]
        if fence := self._fence_at(end):
            text = text.removesuffix("\n") + f"\n{fence.margin}{fence.closing}"
        frame = self._frame_at(start)
        if frame and (opening := self.opening(start)):
            # The list or quote around the frame stays in the last part, so remove its margin.
            inside = frame.end - start if end >= frame.end else len(text)
            margin = "".join(">?" if mark == ">" else "[ \t]?" for mark in frame.margin)
            line_start = "(?:^|(?<=\n))" if self.text[start - 1] == "\n" else "(?<=\n)"
            text = opening + re.sub(line_start + margin, "", text[:inside]) + text[inside:]
        elif start and (not frame or frame.opening):
            text = _outdent(text)
        return text.rstrip()

    def cuts(self, start: int, limit: int) -> Iterator[int]:
        """Yield places to end a part, best first. A good one may leave the part half empty."""
        window = self.text[start:limit]
        together = bytearray(len(window) + 1)
        for span in _KEEP_TOGETHER.finditer(window):
            end = span.end()
            if end == len(window):  # It may go on past the limit, so no cut there either.
                end += 1
            together[span.start() + 1 : end] = b"\1" * (end - span.start() - 1)

        def is_harmless(cut: int) -> bool:
            frame = self._frame_at(cut)
            if frame and cut != frame.start and not frame.body < cut < frame.body_end:
                return False
            return not together[cut - start] and whole_characters(self.text, cut) == cut

        def after(pattern: re.Pattern[str]) -> list[int]:
            return [start + match.end() for match in pattern.finditer(window)]

        half = (start + limit) // 2
        lines = after(_LINE_END)
        words = after(_WORD_END)
        in_frame = self._frame_at(limit) is not None
        for cuts, earliest in (
            (_between(self._block_starts, start, limit), half),
            (lines, start if in_frame else half),
            (after(_SENTENCE_END), half),
            (sorted(lines + words), start),
        ):
            yield from (cut for cut in reversed(cuts) if cut > earliest and is_harmless(cut))
        yield from filter(is_harmless, range(limit, start, -1))
        yield from (cut for cut in reversed(words) if cut > half)
        if (cut := whole_characters(self.text, limit)) > start:
            yield cut


def _between(positions: list[int], after: int, before: int) -> list[int]:
    return positions[bisect_right(positions, after) : bisect_left(positions, before)]


def _outdent(text: str) -> str:
    """Remove the opening lines' indent: without the list around them, they would read as code."""
    indent = text.removesuffix(text.lstrip(" \t"))
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if line.strip() and not line.startswith(indent):
            break
        lines[number] = line.removeprefix(indent)
    return "\n".join(lines)


def _next_part(outline: _Outline, start: int, fits: Callable[[str], bool]) -> tuple[str, int]:
    """Return the part that begins at `start`, and where in the text it ends."""
    forms = [outline.part, outline.bare_part]
    opening = outline.opening(start)
    if opening and not fits(opening * 2):
        # A header so long that it would crowd out the rows is not repeated.
        forms = [outline.bare_part]
    for part in forms:
        limit = _furthest_end(outline, part, fits, start)
        if limit == len(outline.text):
            return part(start, limit), limit
        for cut in islice(outline.cuts(start, limit), _MOST_CUTS_TRIED):
            if fits(text := part(start, cut)):
                return text, cut
    if limit == start:
        raise ValueError("Not even one character fits in a part.")
    return outline.bare_part(start, limit), limit


def _furthest_end(
    outline: _Outline, part: Callable[[int, int], str], fits: Callable[[str], bool], start: int
) -> int:
    """Find how far a part can go: by doubling, then among whole lines, then within a line.

    No text much longer than the part is ever measured, which keeps `split` linear.
    """

    def overflows(end: int) -> bool:
        return not fits(part(start, end))

    good = start
    bad = min(start + 256, len(outline.text))
    while not overflows(bad):
        if bad == len(outline.text):
            return bad
        good = bad
        bad = min(start + 2 * (bad - start), len(outline.text))

    ends = [good, *outline.line_starts(good, bad), bad]
    index = bisect_left(ends, True, lo=1, hi=len(ends) - 1, key=overflows)
    good, bad = ends[index - 1], ends[index]
    if good > start and outline.is_between_rows(good):
        return good
    return good + bisect_left(range(good + 1, bad), True, key=overflows)
