"""A prompt's files as model content, and the words for those that cannot be used."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai import messages as ai

from bot.base.wording import fenced
from bot.runtimes.protocol import IMAGE_SIGNATURES, Attachment, Prompt
from platforms.parts import shorten

PDF = "application/pdf"
SIGNATURES = {PDF: rb"%PDF-", **IMAGE_SIGNATURES}
IMAGES = tuple(IMAGE_SIGNATURES)
MAX_NAME = 80
MAX_TEXT = 100_000
"""In characters, for all of a prompt's text files together."""
UNKNOWN_KIND = "the model reads only text, PDFs, and PNG, JPEG, GIF or WebP images"
REFUSED = "the model refused it"


def content_of(prompt: Prompt) -> tuple[list[ai.UserContent], list[str]]:
    """Turn a prompt into model content, and notices about files that were cut or left out."""
    content: list[ai.UserContent] = [prompt.text]
    notices = []
    room = MAX_TEXT
    for file in prompt.attachments:
        if kind := _media_type(file):
            binary = ai.BinaryContent(file.data, media_type=kind, identifier=file.name)
            content += [f"The file {file.name!r}:", binary]
        elif (text := _text(file)) is None:
            content.append(_for_model(file.name, UNKNOWN_KIND))
            notices.append(for_user(file.name, UNKNOWN_KIND))
        else:
            content.append(f"The file {file.name!r}:\n{fenced(text[:room])}")
            if len(text) > room:
                part = f"the first {room:,} of {len(text):,} characters"
                content.append(f"(Those are only {part}.)")
                notices.append(f"The model got only {part} of {shorten(file.name, MAX_NAME)}.")
            room = max(0, room - len(text))
    return content, notices


def for_user(name: str, reason: str) -> str:
    return f"The file {shorten(name, MAX_NAME)} was left out: {reason}."


def files_in(messages: Sequence[ai.ModelMessage]) -> Iterator[ai.BinaryContent]:
    """The images and PDFs that people have sent in these messages."""
    for message in messages:
        for part in message.parts:
            if isinstance(part, ai.UserPromptPart) and not isinstance(part.content, str):
                yield from (item for item in part.content if isinstance(item, ai.BinaryContent))


def without(kinds: Sequence[str], message: ai.ModelMessage) -> ai.ModelMessage:
    """The message with a remark in place of each file of these media types."""

    def plain(part: ai.ModelRequestPart) -> ai.ModelRequestPart:
        if not isinstance(part, ai.UserPromptPart) or isinstance(part.content, str):
            return part
        return user_part(
            [
                _for_model(item.identifier, REFUSED)
                if isinstance(item, ai.BinaryContent) and item.media_type in kinds
                else item
                for item in part.content
            ]
        )

    if isinstance(message, ai.ModelResponse):
        return message
    return replace(message, parts=[plain(part) for part in message.parts])


def user_part(content: Sequence[ai.UserContent]) -> ai.UserPromptPart:
    """Make a user's message, as one string if it can be: some servers take nothing else."""
    texts = [item for item in content if isinstance(item, str)]
    return ai.UserPromptPart("\n\n".join(texts) if len(texts) == len(content) else content)


def _for_model(name: str, reason: str) -> str:
    return f"(The file {name!r} cannot be used: {reason}.)"


def _media_type(file: Attachment) -> str | None:
    """Recognise an image or a PDF by its first bytes.

    A platform may go by the file's name, and a provider refuses an image under the wrong type.
    """
    return next((kind for kind, start in SIGNATURES.items() if re.match(start, file.data)), None)


def _text(file: Attachment) -> str | None:
    """Decode a text file, or return None for a binary one. Its media type is unreliable."""
    wide = file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = file.data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    binary = "\0" in text or text.count("\ufffd") > len(text) // 5
    if binary:
        return None
    if not wide and "\ufffd" in text and text.replace("\ufffd", "").isascii():
        # Nothing in it is UTF-8, as when Excel saves a CSV.
        text = file.data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n")
