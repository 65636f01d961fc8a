"""Reads the number of a revision, a block, a fact or the like, as people and models type it."""

import re


def typed_number(text: str, letter: str = "") -> int | None:
    """The number in `12`, `#12`, `12.` or, if `letter` is "r", `r12`. None for anything else.

    Quotes, brackets and emphasis around it are ignored. It always fits an integer column.
    """
    bare = text.strip().lstrip("`*_\"'“‘([#").rstrip("`*_\"'”’)].,:;!?")
    found = re.fullmatch(rf"(?:{letter})?(\d{{1,9}})", bare.strip(), re.IGNORECASE)
    return int(found[1]) if found else None
