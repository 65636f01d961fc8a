"""Cutting Markdown into parts that each read well alone."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from markdown_it import MarkdownIt

# Inline tokens carry no positions, so these only guess where a cut would hurt. One that is still
# open at the end counts too: a cut must not move when the rest of it arrives.
_KEEP_TOGETHER = re.compile(
    r"!?\[[^\[\]\n]*(?:\]\([^)\n]*\)?|\]?\Z)|`[^`\n]+(?:`|\Z)|\*\*[^*\n]+(?:\*\*|\*?\Z)"
)
_LINE, _SENTENCE, _WORD = map(re.compile, (r"\n", r"[.!?…][\"'”’)]* +|[。！？]", r"[ \t]+"))
_BLANK = re.compile(r"\s*\n|\s*\Z")


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Cut between blocks, else lines, sentences, words or characters. Blank text has no parts.

    Each part closes its code fence, and the next reopens it or repeats its table's header.
    Appending to the text changes only the last part, unless it changes what a cut line means.
    """
    if not markdown.strip():
        return []
    if "```" not in markdown and "~~~" not in markdown and fits(markdown):
        return [markdown]
    outline = _Outline(re.sub(r"\r\n?", "\n", markdown))
    if fits(whole := outline.part(0, len(outline.text))):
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


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")


@dataclass(frozen=True)
class _Frame:
    """A code block or table: a part that starts or ends in its body needs more than its text."""

    start: int
    body: int
    body_end: int
    end: int
    margin: str = ""
    """What the lists and quotes around it put before each line."""
    opening: str = ""
    closing: str = ""


class _Outline:
    """Where a text's blocks, code and tables are."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.blocks: list[int] = []
        self._frames: list[_Frame] = []
        lines = text.removesuffix("\n").split("\n")
        offsets = [0, *accumulate(len(line) + 1 for line in lines)]
        after_heading = False
        for token in _parser().parse("\n".join(lines) + "\n"):
            if not token.map:
                continue
            first, last = token.map
            start, end = offsets[first], offsets[last]
            if token.level == 0 or (token.level == 1 and token.type == "list_item_open"):
                if not after_heading:
                    self.blocks.append(start)
                after_heading = token.type == "heading_open"
            if token.type == "fence":
                margin = re.sub(r"[^>\t]", " ", lines[first].partition(token.markup)[0])
                body_end = offsets[first + 1 + token.content.count("\n")]
                if body_end == end > len(text) - 1:
                    body_end = end = len(text) + 1
                language = "".join(token.info.split()[:1])
                opening = f"{token.markup}{' ' * language.startswith('~')}{language}\n"
                body = offsets[first + 1]
                self._frames.append(
                    _Frame(start, body, body_end, end, margin, opening, token.markup)
                )
            elif token.type == "table_open":
                margin = lines[first + 1].removesuffix(lines[first + 1].lstrip(" \t>"))
                header = "".join(line.lstrip(" \t>") + "\n" for line in lines[first : first + 2])
                self._frames.append(_Frame(start, offsets[first + 2], end, end, margin, header))
            elif token.type == "code_block":
                self._frames.append(_Frame(start, start, end, end))

    def frame_at(self, position: int) -> _Frame | None:
        index = bisect_right(self._frames, position, key=lambda frame: frame.start)
        frame = self._frames[index - 1] if index else None
        return frame if frame and position < frame.end else None

    def _fence_at(self, position: int) -> _Frame | None:
        frame = self.frame_at(position)
        inside = frame and frame.closing and min(frame.body, len(self.text)) <= position
        return frame if frame and inside and position <= frame.body_end else None

    def resume(self, position: int) -> int:
        """Where the part after a cut starts: only in code does blank space there matter."""
        if self._fence_at(position):
            return position
        if blank := _BLANK.match(self.text, position):
            return blank.end()
        return position

    def opening(self, start: int) -> str:
        frame = self.frame_at(start)
        if not frame or not frame.body <= start <= frame.body_end:
            return ""
        return frame.opening if frame.closing or self.text[start - 1] == "\n" else ""

    def part(self, start: int, end: int) -> str:
        """The text between two cuts, made to stand alone."""
        text = self.text[start:end]
        if fence := self._fence_at(end):
            text = text.removesuffix("\n") + f"\n{fence.margin}{fence.closing}"
        frame = self.frame_at(start)
        if frame and (opening := self.opening(start)):
            # The list or quote around it stays behind, so its margin goes too.
            inside = frame.end - start if end >= frame.end else len(text)
            margin = "".join(">?" if mark == ">" else "[ \t]?" for mark in frame.margin)
            lines = "(?:^|(?<=\n))" if self.text[start - 1] == "\n" else "(?<=\n)"
            text = opening + re.sub(lines + margin, "", text[:inside]) + text[inside:]
        elif start and (not frame or frame.opening):
            text = _outdent(text)
        return text.rstrip()

    def cuts(self, start: int, limit: int) -> Iterator[int]:
        """Places to end a part, best first. A good one is worth leaving the part half empty."""
        window = self.text[start:limit]
        together = bytearray(len(window) + 1)
        for span in _KEEP_TOGETHER.finditer(window):
            end = span.end() + (span.end() == len(window))
            together[span.start() + 1 : end] = b"\1" * (end - span.start() - 1)

        def harmless(cut: int) -> bool:
            frame = self.frame_at(cut)
            if frame and cut != frame.start and not frame.body < cut < frame.body_end:
                return False
            return not together[cut - start] and whole_characters(self.text, cut) == cut

        def after(pattern: re.Pattern[str]) -> list[int]:
            return [start + match.end() for match in pattern.finditer(window)]

        blocks = self.blocks[bisect_right(self.blocks, start) : bisect_left(self.blocks, limit)]
        lines, half = after(_LINE), (start + limit) // 2
        in_rows = self.frame_at(limit) is not None
        for cuts, least in (
            (blocks, half),
            (lines, start if in_rows else half),
            (after(_SENTENCE), half),
            (sorted(lines + after(_WORD)), start),
        ):
            yield from (cut for cut in reversed(cuts) if cut > least and harmless(cut))
        yield from filter(harmless, range(limit, start, -1))
        yield from (cut for cut in reversed(after(_WORD)) if cut > half)
        if (cut := whole_characters(self.text, limit)) > start:
            yield cut


def _outdent(text: str) -> str:
    """Without the list that they were in, indented lines would read as code."""
    indent = text.removesuffix(text.lstrip(" \t"))
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if line.strip() and not line.startswith(indent):
            break
        lines[number] = line.removeprefix(indent)
    return "\n".join(lines)


def _next_part(outline: _Outline, start: int, fits: Callable[[str], bool]) -> tuple[str, int]:
    def bare(start: int, end: int) -> str:
        return outline.text[start:end]

    # A header so long that it would crowd out the rows is not repeated.
    opening = outline.opening(start)
    for part in (outline.part, bare) if not opening or fits(opening * 2) else (bare,):
        limit = _reach(part, fits, start, len(outline.text))
        if limit == len(outline.text):
            return part(start, limit), limit
        for cut in outline.cuts(start, limit):
            if fits(text := part(start, cut)):
                return text, cut
    if limit == start:
        raise ValueError("Not even one character fits in a part.")
    return bare(start, limit), limit


def _reach(
    part: Callable[[int, int], str], fits: Callable[[str], bool], start: int, end: int
) -> int:
    """How far a part can go. Probes stay near the answer, which keeps `split` linear."""
    good, step = start, 256
    while fits(part(start, bad := min(start + step, end))):
        if bad == end:
            return end
        good, step = bad, step * 2
    return good + bisect_left(range(good + 1, bad), True, key=lambda at: not fits(part(start, at)))
