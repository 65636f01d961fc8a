"""Turns the message IDs that a model cites, as `[m12]`, into links."""

import re
from collections.abc import Callable
from functools import partial

from bot.base.wording import linked
from platforms.markdown_parser import in_paragraphs
from store import messages
from store.engine.transaction import Transaction
from store.reach import Reach

MOST = 500
_ID = re.compile(r"m([0-9]{1,9})")
_MORE = r"(?:(?:[,;]\ ?|\ |[-–]|\]\[)m[0-9]{1,9}){0,30}"
_CITATION = rf"""
    \[(?P<label>[^\[\]\n`]{{1,200}})\]\((?P<target>m[0-9]{{1,9}})\)
    | \[(?P<ids>m[0-9]{{1,9}}{_MORE})\](?!\()
    | (?<![\w\]])\((?P<aside>m[0-9]{{2,9}}{_MORE})\)    # One digit is more often a unit, as (m2).
"""
_ANY = re.compile(_CITATION, re.VERBOSE)
_IN_PROSE = re.compile(
    rf"\\. | (?<!`)(?P<ticks>`+)(?!`).*?(?<!`)(?P=ticks)(?!`) | https?://[^\s\[\]]+ | {_CITATION}",
    re.VERBOSE | re.DOTALL,
)
"""It also matches escapes, code and addresses, so as to pass over them."""


def with_links(tx: Transaction, reach: Reach, markdown: str) -> str:
    """Link each cited message that is within a reach. Any other ID stays as it was written."""
    cited = dict.fromkeys(
        int(id) for each in _ANY.finditer(markdown) for id in _ID.findall(each[0])
    )
    if not cited or not (links := messages.links_within(tx, reach, list(cited)[:MOST])):
        return markdown
    numbers: dict[int, int] = {}

    def link(id: re.Match[str], label: str = "") -> str:
        if (number := int(id[1])) not in links:
            return id[0]
        return linked(label or str(numbers.setdefault(number, len(numbers) + 1)), links[number])

    return in_paragraphs(markdown, partial(_IN_PROSE.sub, partial(_rewritten, link)))


def _rewritten(link: Callable[..., str], found: re.Match[str]) -> str:
    if target := found["target"]:
        new = _ID.sub(partial(link, label=found["label"]), target)
        return found[0] if new == target else new
    ids = (found["ids"] or found["aside"] or "").replace("][", ", ")
    new = _ID.sub(link, ids)
    return found[0] if new == ids else f"({new})"
