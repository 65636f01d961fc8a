"""The soul as text: how it starts, how it is edited, and what a change amounts to."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher, unified_diff
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt

from bot.base.refusal import Refusal

MAX_SOUL = 16_000
MAX_LINES = 1_000
"""Bounds the time to compare two souls, which grows faster than their number of lines."""
CONFLICT = "SOUL_CONFLICT"
LESSONS = "Style and lessons"
"""The section that belongs to main, and the only one that reflection writes in."""
NO_PURPOSE = "Help the team with whatever they bring."
STARTER = """\
## Purpose

{purpose}

## Boundaries

- Say so when you are unsure, or when something failed.

## Style and lessons

- Be friendly and direct."""


class Section(NamedTuple):
    """Lines `start` up to `end`, of which those before `body` are the heading."""

    start: int
    body: int
    end: int


def tidy(text: str) -> str:
    lines = text.removeprefix("\ufeff").replace("\0", "").splitlines()
    return "\n".join(line.rstrip() for line in lines).strip("\n")


def starter(purpose: str) -> str:
    return STARTER.format(purpose=tidy(purpose) or NO_PURPOSE)


def edited(text: str, before: str, after: str) -> str:
    """Replace text that occurs once."""
    if (start := text.find(before)) < 0 or text.find(before, start + 1) >= 0:
        found = "is not in the soul" if start < 0 else "is in the soul more than once"
        raise Refusal(f"`old` {found}. Quote text that occurs exactly once.", CONFLICT)
    return tidy(text.replace(before, after))


def sections(text: str, *titles: str) -> Iterator[Section]:
    """Yield the sections with one of these titles, each including its subsections."""
    tokens = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text)
    headings = [
        (opening.map, opening.tag, gist(title.content))
        for opening, title in pairwise(tokens)
        if opening.type == "heading_open" and opening.map and not opening.level
    ]
    for number, ((start, body), rank, title) in enumerate(headings, 1):
        if title in titles:
            peers = (lines[0] for lines, other, _ in headings[number:] if other <= rank)
            yield Section(start, body, next(peers, text.count("\n") + 1))


def without_lessons(text: str) -> str:
    """The part that every place may read, and that only an owner may change."""
    lines = text.split("\n")
    hidden = {n for start, _, end in sections(text, gist(LESSONS)) for n in range(start, end)}
    return tidy("\n".join(line for number, line in enumerate(lines) if number not in hidden))


def with_lesson(text: str, lesson: str) -> str:
    """Add to the end of the lessons, which are given their heading if they have none."""
    lines = text.split("\n")
    if not (found := list(sections(text, gist(LESSONS)))):
        return tidy(f"{text}\n\n## {LESSONS}\n\n{lesson}")
    end = found[-1].end
    return tidy("\n".join(["\n".join(lines[:end]).rstrip(), lesson, "", *lines[end:]]))


def with_purpose(text: str, old: str, new: str) -> str:
    """Put a new purpose where the old one was, and keep the rest."""
    old, new = tidy(old) or NO_PURPOSE, tidy(new) or NO_PURPOSE
    if f"\n{text}\n".count(f"\n{old}\n") == 1:
        return tidy(f"\n{text}\n".replace(f"\n{old}\n", f"\n{new}\n"))
    lines = text.split("\n")
    _, body, end = next(sections(text, "purpose"), Section(0, 0, 0))
    return tidy("\n".join([*(lines[:body] or ["## Purpose"]), "", new, "", *lines[end:]]))


def merged(base: str, changed: str, current: str) -> str | None:
    """Apply the change from `base` to `changed` to `current`. None if both changed a line."""
    old, new, lines = base.split("\n"), changed.split("\n"), current.split("\n")
    blocks = SequenceMatcher(None, old, lines).get_matching_blocks()
    now_at = {a + n: b + n for a, b, size in blocks for n in range(size)}
    hunks = SequenceMatcher(None, old, new).get_opcodes()
    for tag, start, end, new_start, new_end in reversed(hunks):
        if tag == "equal":
            continue
        if start < end:
            at = now_at.get(start)
            if at is None or any(now_at.get(n) != at + n - start for n in range(start, end)):
                return None
        elif start == 0 or start - 1 in now_at:
            at = now_at.get(start - 1, -1) + 1
        elif (at := now_at.get(start, len(lines) if start == len(old) else None)) is None:
            return None
        lines[at : at + end - start] = new[new_start:new_end]
    return tidy("\n".join(lines))


def diff(before: str, after: str, context: int = 1) -> str:
    """A line diff for people to read, with `…` between its hunks."""
    lines = list(unified_diff(before.split("\n"), after.split("\n"), n=context, lineterm=""))
    # Skip the first three lines, which name the files and the first hunk.
    return "\n".join(
        "…" if line.startswith("@@") else f"{line[0]} {line[1:]}".rstrip() for line in lines[3:]
    )


def changed_lines(before: str, after: str) -> set[tuple[str, str]]:
    """The gist of each line that went, marked `-`, and of each that came, marked `+`."""
    old, new = (set(filter(None, map(gist, text.split("\n")))) for text in (before, after))
    return {("-", line) for line in old - new} | {("+", line) for line in new - old}


def gist(text: str) -> str:
    """The words alone, so that case, bullets and punctuation make no difference."""
    return " ".join(re.findall(r"\w+", text.casefold()))
