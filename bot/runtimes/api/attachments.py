"""A prompt's files as model content, and the words for those that cannot be used."""

import codecs
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai import messages as ai

from bot.runtimes.protocol import Attachment, Prompt
from bot.wording import excerpt, fenced

PDF = "application/pdf"
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
MAX_TEXT = 100_000
"""In characters, for all of a prompt's text files together."""
UNKNOWN_KIND = "the model reads only text, PDFs, and PNG, JPEG, GIF or WebP images"
REFUSED = "the model refused it"


def content_of(prompt: Prompt) -> tuple[list[ai.UserContent], list[str]]:
    """What the model gets, and what its user should be told."""
    content: list[ai.UserContent] = [prompt.text]
    notices = []
    room = MAX_TEXT
    for file in prompt.attachments:
        kind = file.media_type.partition(";")[0].strip().lower().replace("/jpg", "/jpeg")
        if kind in (PDF, *IMAGES):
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
                notices.append(f"The model got only {part} of {excerpt(file.name)}.")
            room = max(0, room - len(text))
    return content, notices


def for_user(name: str, reason: str) -> str:
    return f"The file {excerpt(name)} was left out: {reason}."


def files_in(messages: Sequence[ai.ModelMessage]) -> Iterator[ai.BinaryContent]:
    for message in messages:
        for part in message.parts:
            if isinstance(part, ai.UserPromptPart) and not isinstance(part.content, str):
                yield from (item for item in part.content if isinstance(item, ai.BinaryContent))


def without(kinds: Sequence[str], message: ai.ModelMessage) -> ai.ModelMessage:
    """The message with a remark in place of each file of these media types."""

    def plain(part: ai.ModelRequestPart) -> ai.ModelRequestPart:
        if not isinstance(part, ai.UserPromptPart) or isinstance(part.content, str):
            return part
        return said(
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


def said(content: Sequence[ai.UserContent]) -> ai.UserPromptPart:
    """One string where that is possible, since a text-only server may take nothing else."""
    texts = [item for item in content if isinstance(item, str)]
    return ai.UserPromptPart("\n\n".join(texts) if len(texts) == len(content) else content)


def _for_model(name: str, reason: str) -> str:
    return f"(The file {name!r} cannot be used: {reason}.)"


def _text(file: Attachment) -> str | None:
    """Chat platforms label source code and logs as anything, so the bytes decide."""
    wide = file.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = file.data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    binary = "\0" in text or text.count("\ufffd") > len(text) // 5
    return None if binary else text.replace("\r\n", "\n")
