"""How text becomes the words that are indexed and looked for, alike on both databases.

The index holds what `stems` returns. A change to it needs a migration that indexes all text again.
"""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

from snowballstemmer import stemmer

MAX_TERMS = 64
LONGEST_WORD = 100
LONGEST_PHRASE = 16

_ACCENTS = "\u0300-\u036f"
_HEBREW_POINTS = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
_ARABIC_MARKS = "\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"
_EMOJI_MODIFIERS = "\u200d\ufe0f\U0001f3fb-\U0001f3ff"
_MARK = re.compile(f"[{_ACCENTS}{_HEBREW_POINTS}{_ARABIC_MARKS}{_EMOJI_MODIFIERS}]")
_PLAIN_LETTERS = str.maketrans(
    dict(zip("łøđðħıŧٱى", "loddhitاي", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
"""Letters that Unicode does not split into a plain letter and a mark."""

_UNSPACED = (
    "\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f"
)
"""Scripts that put no spaces between words, so that each character is indexed as one."""
_EMOJI = "\u231a-\u23ff\u2600-\u27bf\u2b00-\u2b55\U0001f000-\U0001faff"
_WORD = re.compile(
    rf"""
    v(?=\d)                     # The v of a version stands apart, so that 1.2 finds v1.2.
    | [^\W_{_UNSPACED}]+
    | (?=\w)[{_UNSPACED}]
    | [{_EMOJI}]
    """,
    re.VERBOSE,
)
_POSSESSIVE = re.compile(r"(?<=\w)['’]s\b")
_QUERY_PART = re.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|[{_EMOJI}]+|[^\s,;!?(){_UNSPACED}{_EMOJI}]+"
)
_FILLER = """
    a about after again all also am an and any anybody anyone anything are as at be because been
    before being both but by can could did didn't do does doesn't doing don't during each ever for
    from had has have having he her here hers him his how i i'd i'm i've if in into is isn't it its
    just many me mine much my of on or our ours please she should so some somebody someone something
    such than that the their them then there these they this those to too us very was wasn't we
    we're we've were what when where whether which while who whom whose why will with would you your
"""
FILLER = frozenset(_FILLER.split())
"""English words that a question is made of, but that say nothing of its subject."""


def fold(text: str) -> str:
    """Return the text without case, accents, vowel marks or skin tones."""
    bare = _MARK.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def stems(text: str) -> list[str]:
    """Split text into folded words, each reduced to its English stem."""
    words = _WORD.findall(_POSSESSIVE.sub("", fold(text)))
    return [_stem(word[:LONGEST_WORD]) for word in words]


@lru_cache(maxsize=10_000)
def _stem(word: str) -> str:
    # Porter's algorithm never changes, so a newer library still agrees with a stored index.
    return str(stemmer("porter").stemWord(word)) if len(word) > 2 else word


def terms(query: str) -> list[str]:
    """Split a query into what is looked for: each a stem, or several that must stand together.

    Filler words are left out, unless there is nothing else. A run of a script without spaces is
    looked for as each pair of its characters, since it may be a whole question.
    """
    wanted, filler = [], []
    for part in _QUERY_PART.finditer(_POSSESSIVE.sub("", fold(query))):
        words = stems(part[0])
        if part["unspaced"] and len(words) > 2:
            wanted += [" ".join(pair) for pair in pairwise(words)]
        elif part[0].replace("’", "'").strip(".:\"'“”") in FILLER:
            filler.append(" ".join(words))
        elif words:
            wanted.append(" ".join(words[:LONGEST_PHRASE]))
    return list(dict.fromkeys(wanted or filler))[:MAX_TERMS]
