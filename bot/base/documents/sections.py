"""Cuts Markdown into passages that are short enough to quote, each under its headings."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

LONGEST = 1_500
LONGEST_HEADING = 100
_FRONT_MATTER = re.compile(r"---\n(?:.*\n){0,50}?---\n")


class Section(NamedTuple):
    heading: str
    """The headings that it stands under, outermost first, such as "Billing › Refunds"."""
    start: int
    text: str


def split(markdown: str) -> Iterator[Section]:
    """Yield passages that, joined in order, are the whole text."""
    headings = {0: ""} | dict(_headings(markdown))
    for start, end in pairwise([*headings, len(markdown)]):
        heading = headings[start]
        while start < end:
            stop = _break_before(markdown, start, end)
            yield Section(heading, start, markdown[start:stop])
            start = stop


def _headings(markdown: str) -> Iterator[tuple[int, str]]:
    """Yield where each heading starts, with the trail of headings that leads to it."""
    skipped = found.end() if (found := _FRONT_MATTER.match(markdown)) else 0
    body = markdown[skipped:]
    line_starts = [0, *(each.end() for each in re.finditer(r"\r\n?|\n", body))]
    trail: dict[str, str] = {}
    for token, content in pairwise(MarkdownIt().disable("inline").parse(body)):
        if token.type == "heading_open" and token.map:
            trail = {tag: title for tag, title in trail.items() if tag < token.tag}
            trail[token.tag] = " ".join(content.content.split())[:LONGEST_HEADING]
            yield skipped + line_starts[token.map[0]], " › ".join(trail.values())


def _break_before(text: str, start: int, end: int) -> int:
    """Choose where a passage ends: after a paragraph if possible, else a line, else a word."""
    if end - start <= LONGEST:
        return end
    for gap in ("\n\n", "\n", " "):
        if (place := text.rfind(gap, start + LONGEST // 2, start + LONGEST)) >= 0:
            return place + len(gap)
    return start + LONGEST
