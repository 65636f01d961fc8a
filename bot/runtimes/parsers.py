"""Readies a person's image or text file for a model. Call each function through the sandbox."""

import io
from typing import NamedTuple

from bot.base.documents import plain

MAX_SIDE = 2_000
"""In pixels. Anthropic refuses more in a request with many images, and no model sees more."""
MAX_IMAGE_BYTES = 1_000_000
QUALITIES = (85, 70, 50, 30)


class DecodedText(NamedTuple):
    start: str
    length: int
    guessed_encoding: str | None
    """None for Unicode, which a file's bytes identify beyond doubt."""


def decode_text(data: bytes, limit: int) -> DecodedText:
    """The first `limit` characters of a text file, or a `Refusal` if it is not text."""
    decoded = plain.decode(data)
    text = plain.shown(decoded)
    return DecodedText(text[:limit], len(text), decoded.guess)


def fit_image(data: bytes) -> bytes:
    """Shrink an image and turn it upright, or return it as it is if it needs neither.

    Of an animation, the first frame is kept.
    """
    from PIL import ExifTags, Image, ImageOps

    with Image.open(io.BytesIO(data)) as opened:
        is_upright = opened.getexif().get(ExifTags.Base.Orientation, 1) == 1
        is_still = not getattr(opened, "is_animated", False)
        if (
            is_upright
            and is_still
            and max(opened.size) <= MAX_SIDE
            and len(data) <= MAX_IMAGE_BYTES
        ):
            return data
        opened.thumbnail((MAX_SIDE, MAX_SIDE))
        upright = ImageOps.exif_transpose(opened).convert("RGBA")
    # JPEG has no transparency, and dark text on a clear ground would become black on black.
    flat = Image.new("RGB", upright.size, "white")
    flat.paste(upright, mask=upright)
    for quality in QUALITIES:
        output = io.BytesIO()
        flat.save(output, "JPEG", quality=quality)
        if output.tell() <= MAX_IMAGE_BYTES:
            break
    return output.getvalue()
