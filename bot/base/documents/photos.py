"""Pictures as JPEG, which every vision model takes."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING

from bot.base.refusal import Refusal

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 1_568
HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")


def is_heic(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:12] in HEIC_BRANDS


def from_heic(data: bytes) -> bytes:
    """Convert a phone's HEIC photo. Its decoder turns it upright."""
    import PIL.Image

    try:
        from pi_heif import register_heif_opener
    except ModuleNotFoundError:
        raise Refusal("HEIC needs Roost on Python 3.14 or older, so send it as a JPEG") from None

    register_heif_opener()
    return as_jpeg(PIL.Image.open(BytesIO(data)))


def as_jpeg(image: Image) -> bytes:
    """Encode an image, shrunk to `LONGEST_SIDE` pixels if it is larger."""
    import PIL.Image

    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if image.has_transparency_data:
        # Left alone, a clear background turns black, and hides a diagram's black lines.
        white = PIL.Image.new("RGBA", image.size, "white")
        image = PIL.Image.alpha_composite(white, image.convert("RGBA"))
    encoded = BytesIO()
    image.convert("RGB").save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
