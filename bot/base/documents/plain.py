"""A text file, in whatever encoding it was saved."""

import re
from typing import NamedTuple

from bot.base.documents import Document, joined, kinds
from bot.base.refusal import Refusal

_UNSEEN = re.compile(r"\0|\x1b\[[0-9;?]*[A-Za-z]")
"""What a terminal does not print: a NUL, a colour, a move of its cursor."""


class Decoded(NamedTuple):
    text: str
    encoding: str
    data: bytes = b""

    @property
    def is_text(self) -> bool:
        return "\0" not in self.text

    @property
    def guess(self) -> str | None:
        """The encoding, unless it is Unicode, which the bytes identify beyond doubt."""
        has_bom = self.data.startswith((b"\xff\xfe", b"\xfe\xff"))
        if self.encoding.startswith("utf-16") and not has_bom and self.data.count(0) < 3:
            # One stray NUL is enough to make a short text look like UTF-16.
            return self.encoding
        return None if self.encoding.startswith(("utf", "ascii")) else self.encoding

    @property
    def doubt(self) -> str:
        """What to tell the file's sender if its encoding is a guess, or else nothing."""
        if not self.guess:
            return ""
        return (
            f"The file's encoding was guessed to be {self.guess}. "
            "If letters came out wrong, save it as UTF-8 and send it again."
        )


def decode(data: bytes, charset: str | None = None) -> Decoded:
    """Turn any file or page into text. `charset` is the encoding that its sender named."""
    from bs4 import UnicodeDammit

    # With chardet installed, this asks it about bytes that name no encoding.
    read = UnicodeDammit(data, user_encodings=[charset] if charset else None)
    return Decoded(read.unicode_markup or "", read.original_encoding or "utf-8", data)


def shown(decoded: Decoded) -> str:
    """The text as an editor or a terminal shows it, or a `Refusal` that says what to send."""
    # A crash or a fixed-width export leaves a few NULs in what is text all the same.
    is_mostly_text = not decoded.guess and 20 * decoded.text.count("\0") < len(decoded.text)
    if not (decoded.is_text or is_mostly_text):
        raise Refusal(kinds.why_not_text(decoded.data))
    return _UNSEEN.sub("", decoded.text.replace("\r\n", "\n").replace("\r", "\n"))


def read(decoded: Decoded) -> Document:
    return Document(joined([shown(decoded)]))
