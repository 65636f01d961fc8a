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
_ODF = b"mimetypeapplication/vnd.oasis.opendocument."
_ADVICE = (
    (
        COMPOUND_FILE,
        "__substg1.0_".encode("utf-16-le"),
        "an Outlook message. Save it as .eml or PDF",
    ),
    (
        COMPOUND_FILE,
        "WordDocument".encode("utf-16-le"),
        "an old Word file. Save it as .docx or PDF",
    ),
    (
        COMPOUND_FILE,
        "PowerPoint Document".encode("utf-16-le"),
        "an old PowerPoint file. Save it as .pptx or PDF",
    ),
    (ZIP, _ODF + b"text", "an OpenDocument text. Save it as .docx or PDF"),
    (ZIP, _ODF + b"presentation", "an OpenDocument deck. Save it as .pptx or PDF"),
    (
        ZIP,
        b"Index/Document.iwa",
        "from Pages, Numbers or Keynote. Export it as .docx, .xlsx or PDF",
    ),
)
"""How a format starts, what it holds, and what to say of it."""
_ARCHIVES = (ZIP, b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ")


def advice(data: bytes) -> str | None:
    """Name a document's format that Roost knows but does not read, and what to send instead."""
    fitting = (words for start, sign, words in _ADVICE if data.startswith(start) and sign in data)
    return next((f"it is {words}, and send that" for words in fitting), None)


def why_not_text(data: bytes) -> str:
    """Complete "I cannot use NAME: " for a file that no reader took."""
    if known := advice(data):
        return known
    if data.startswith(_ARCHIVES) or data[257:262] == b"ustar":
        return "it is an archive. Unpack it, and send the files that matter"
    return (
        "Roost does not read its format. Send it as text, PDF, .docx, .xlsx or .pptx, "
        "or as a PNG or JPEG picture"
    )


def is_binary_format(suffix: str) -> bool:
    """Whether text under this lowercase extension would be a file that does not open."""
    return suffix in _SIGNED or suffix in _OTHERS.split()


def is_faked(suffix: str, data: bytes) -> bool:
    """Whether a document lacks the signature of the format that it is named for."""
    return suffix in _SIGNED and not any(start in data[:1024] for start in _SIGNED[suffix])
