"""What a reader could not turn into text.

A reader marks each gap where it falls, so the model sees it, and it is stored with the text. The
line that people get is summed up from those marks. It has only Roost's own words, so a document
that imitates a mark cannot speak through it.
"""

import re
from collections import Counter
from collections.abc import Collection
from enum import StrEnum

from bot.base.wording import counted, listed


class Gap(StrEnum):
    PICTURE = "picture"
    SCAN = "scanned page"
    DIAGRAM = "diagram"
    CLIP = "recording"
    FILE = "enclosed file"
    REST = "the rest, as it is too long"
    SCRIPTED = "whatever needs JavaScript"
    XFA = "a form that only Adobe Reader opens"
    UNCALCULATED = "the results of formulas that were never calculated"
    FORMATTING = "which rows are hidden or struck out"


_COUNTED = (Gap.PICTURE, Gap.SCAN, Gap.DIAGRAM, Gap.CLIP, Gap.FILE)
_MARK = re.compile(rf"\(Not shown: ({'|'.join(Gap)})(?:, page ([0-9]{{1,6}}))?[.:]")
_GUESS = re.compile(r"\(Its encoding, ([\w-]{1,20}), is a guess")


def mark(gap: Gap, about: str = "", page: int | None = None) -> str:
    """The words that stand in for a gap. `about` is what is known of it, such as its caption."""
    where = f", page {page}" if page else ""
    about = " ".join(about.split())
    return f"(Not shown: {gap}{where}{f': {about}' if about else '.'})"


def guessed(encoding: str) -> str:
    """The words that open a text whose encoding is a guess."""
    return f"(Its encoding, {encoding}, is a guess, so some letters may be wrong.)"


def has_pages_to_see(text: str) -> bool:
    return any(found[2] for found in _MARK.finditer(text))


def scanned_pages(text: str) -> set[int]:
    return {int(page) for gap, page in _MARK.findall(text) if gap == Gap.SCAN and page}


def without_pages(text: str) -> str:
    """Take the page numbers out of the marks, for a PDF whose pages cannot be asked for."""
    return _MARK.sub(lambda found: f"(Not shown: {found[1]}{found[0][-1]}", text)


def summary(text: str, pages_seen: Collection[int] = ()) -> str:
    """Tell a person what this text lacks, or nothing. Pages seen as images lack nothing."""
    counts = Counter(
        Gap(gap) for gap, page in _MARK.findall(text) if not page or int(page) not in pages_seen
    )
    lacking = [counted(n, gap) if gap in _COUNTED else gap for gap, n in counts.items()]
    sentences = [f"Roost did not read {listed(lacking)}."] if lacking else []
    if guess := _GUESS.search(text):
        sentences.append(f"Its encoding, {guess[1]}, is a guess, so some letters may be wrong.")
    return " ".join(sentences)
