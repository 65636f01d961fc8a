"""A saved email as a mail program shows it, followed by the text of its attachments."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from bot.base.documents import Document, gaps, html, joined, plain
from bot.base.documents.gaps import Gap
from bot.base.refusal import Refusal

HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
VERSIONS = ("text/plain", "text/html", "multipart/")
"""The ways to write one message, which come in order from the plainest."""
SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")

ReadFile = Callable[[bytes, str], str]
"""Gives the text of a file with these bytes and this name, or raises a `Refusal`."""


def is_mail(name: str, media_type: str = "") -> bool:
    return name.lower().endswith(".eml") or media_type == "message/rfc822"


def read(data: bytes, read_file: ReadFile) -> Document | None:
    """Return None if it is no mail after all."""
    from email import message_from_bytes, policy

    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy.default)
    if not any(name in message for name in HEADERS):
        return None
    return Document(joined(filter(None, _message(message, read_file))))


def _message(message: Any, read_file: ReadFile) -> Iterator[str]:
    yield "\n".join(f"{name}: {each}" for name in HEADERS for each in message.get_all(name, ()))
    yield from _part(message, read_file)


def _part(part: Any, read_file: ReadFile) -> Iterator[str]:
    kind, name = part.get_content_type(), part.get_filename() or ""
    if kind == "message/rfc822":
        yield "## Attached mail"
        yield from _message(part.get_content(), read_file)
    elif part.is_multipart():
        inner = part.get_payload()
        if kind == "multipart/alternative":
            # The plain version may only say "open this in a browser".
            versions = [each for each in inner if each.get_content_type().startswith(VERSIONS)]
            inner = [each for each in inner if each not in versions[:-1]]
        for each in inner:
            yield from _part(each, read_file)
    elif part.get_content_maintype() == "image":
        yield gaps.mark(Gap.PICTURE, name)
    elif part.get_content_subtype() not in SIGNATURES:
        yield from _content(part, name, read_file)


def _content(part: Any, name: str, read_file: ReadFile) -> Iterator[str]:
    data = part.get_payload(decode=True) or b""
    try:
        if part.get_content_maintype() == "text":
            named = html.charset_of(data, part.get_content_charset())
            decoded = plain.decode(data, named)
            is_html = part.get_content_subtype() == "html"
            text = html.read(decoded.text).text if is_html else plain.shown(decoded)
            if decoded.guess not in (None, named):
                text = f"{gaps.guessed(decoded.encoding)}\n\n{text}"
        else:
            text = gaps.without_pages(read_file(data, name))
    except Refusal as refusal:
        text = gaps.mark(Gap.FILE, refusal.message)
    except Exception:
        # Parsers raise anything at a damaged file, and the rest of the mail is still wanted.
        text = gaps.mark(Gap.FILE, "it is damaged")
    if name:
        yield f"## Attachment: {name}"
    yield text.strip()
