"""Reads a file on disk, whichever kind of document it is."""

from collections.abc import Sequence
from pathlib import Path

from bot.base.documents import formats, pdf
from bot.base.refusal import Refusal

MAX_BYTES = 50_000_000


def text_of(path: Path, name: str) -> str:
    """Return the file's text as Markdown. `name` is what people call it."""
    return formats.text_of(_bytes_of(path), name)


def pages_of(path: Path, numbers: Sequence[int]) -> list[tuple[int, bytes]]:
    """Draw these pages of a PDF."""
    return pdf.draw(_bytes_of(path), numbers)


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"it cannot be opened ({error.strerror})") from None
    if len(data) > MAX_BYTES:
        raise Refusal(f"it is over {MAX_BYTES // 1_000_000} MB")
    return data
