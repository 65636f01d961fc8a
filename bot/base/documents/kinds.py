"""Tells formats that are not text apart, and says what to send in place of one that is not read."""

ZIP = b"PK\x03\x04"
COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
"""The start of an encrypted Office file, and of one in the formats from before 2007."""

_ZIPPED = ".docx .docm .dotx .xlsx .xlsm .xlsb .pptx .pptm .ppsx .odt .ods .odp .epub .zip"
_SIGNED = dict.fromkeys(_ZIPPED.split(), (ZIP, b"PK\x05\x06", COMPOUND_FILE)) | {
    ".pdf": (b"%PDF-",)
}
_OTHERS = (
    ".doc .xls .ppt .msg .pages .numbers .vsdx .gz .tgz .tar .7z .rar .parquet .sqlite .exe "
    ".png .jpg .jpeg .gif .webp .heic .bmp .tif .tiff .ico .mp3 .m4a .wav .ogg .mp4 .mov .webm"
)


def is_binary_format(suffix: str) -> bool:
    """Whether text under this lowercase extension would be a file that does not open."""
    return suffix in _SIGNED or suffix in _OTHERS.split()


def is_faked(suffix: str, data: bytes) -> bool:
    """Whether a document lacks the signature of the format that it is named for."""
    return suffix in _SIGNED and not any(start in data[:1024] for start in _SIGNED[suffix])
