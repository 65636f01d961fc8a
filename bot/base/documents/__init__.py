"""Turns documents into text that a model can read.

Each parser is a plain function of a file's bytes, to be called through `sandbox.run`. It imports
its library when it is called, so Roost's own process never loads one. A file that cannot be read
raises a `Refusal` whose message completes "I cannot use NAME: ".
"""

from collections.abc import Iterable
from dataclasses import dataclass

from bot.base.documents import gaps

MAX_CHARACTERS = 5_000_000
NEEDS_PASSWORD = "it needs a password. Send a copy without one"


@dataclass(frozen=True)
class Document:
    text: str
    """Markdown, with a heading for each page, sheet or slide."""
    images: tuple[tuple[int, bytes], ...] = ()
    """The number and the JPEG of each page that is a scan."""


def joined(sections: Iterable[str]) -> str:
    """Join a document's sections. Past `MAX_CHARACTERS`, stop reading them and say so."""
    kept, room = [], MAX_CHARACTERS
    for section in sections:
        kept.append(section[:room])
        room -= len(section)
        if room < 0:
            kept.append(gaps.mark(gaps.Gap.REST, f"Roost reads {MAX_CHARACTERS:,} characters"))
            break
    return "\n\n".join(kept)
