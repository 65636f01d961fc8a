"""A text file, in whatever encoding it was saved."""

from bot.base.documents import Document, joined
from bot.base.refusal import Refusal


def read(data: bytes) -> Document:
    from charset_normalizer import from_bytes

    if (decoded := from_bytes(data).best()) is None:
        raise Refusal("it is not text. Save it as UTF-8")
    return Document(joined([str(decoded).replace("\r\n", "\n")]))
