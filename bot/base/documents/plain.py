"""A text file, in whatever encoding it was saved."""

from bot.base.documents import Document, joined
from bot.base.refusal import Refusal


def read(data: bytes, charset: str | None = None) -> Document:
    if (decoded := decode(data, charset)) is None:
        raise Refusal("it is not text, a PDF or an Office file")
    return Document(joined([decoded[0].replace("\r\n", "\n")]))


def decode(data: bytes, charset: str | None = None) -> tuple[str, str] | None:
    """The text and its encoding, or None if it is not text. `charset` is what its sender named."""
    from chardet import EncodingEra, detect

    era, size = EncodingEra.MODERN_WEB, max(len(data), 1)
    if not (encoding := charset or detect(data, encoding_era=era, max_bytes=size)["encoding"]):
        return None
    encoding = "utf-8" if encoding == "ascii" else encoding.lower()
    return data.decode(encoding, errors="replace").removeprefix("\ufeff"), encoding
