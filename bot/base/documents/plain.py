"""A text file, in whatever encoding it was saved."""

from contextlib import suppress

from bot.base.documents import Document, joined
from bot.base.refusal import Refusal


def read(data: bytes, charset: str | None = None) -> Document:
    if (decoded := decode(data, charset)) is None:
        raise Refusal("it is not text, a PDF or an Office file")
    return Document(joined([decoded[0].replace("\r\n", "\n")]))


def decode(data: bytes, charset: str | None = None) -> tuple[str, str] | None:
    """The text and its encoding, or None if it is not text. `charset` is what its sender named.

    Guessing comes last, since it takes short UTF-8 in mixed scripts for something else.
    """
    from charset_normalizer import from_bytes

    for encoding in filter(None, ("utf-8", charset)):
        with suppress(LookupError, ValueError):
            if "\0" not in (text := data.decode(encoding)):
                return text.removeprefix("\ufeff"), encoding
    guess = from_bytes(data).best()
    return None if guess is None else (str(guess).removeprefix("\ufeff"), guess.encoding)
