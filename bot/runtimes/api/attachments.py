"""A prompt's files as model content, and the words for those that cannot be used.

Images and PDFs are saved in a folder of the session's own. The history only refers to them.
"""

import asyncio
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic_ai import messages as ai

from bot.base import sandbox
from bot.base.refusal import Refusal
from bot.base.wording import fenced
from bot.runtimes import parsers, summarising
from bot.runtimes.protocol import IMAGE_SIGNATURES, Attachment, Prompt
from platforms.parts import shorten

PDF = "application/pdf"
SIGNATURES = {PDF: rb"%PDF-", **IMAGE_SIGNATURES}
MAX_NAME = 80
MAX_TEXT = 100_000
"""In characters, for all the text files of one request together."""
LEAST_TEXT = 2_000
"""In bytes. So much of them is sent however small the context budget is."""
MAX_FILES = 20
MAX_FILE_BYTES = 12_000_000
"""With `MAX_FILES`, the limit on a request's images and PDFs. Encoded, they stay under 20 MB."""
SAVED = "roost_saved"
"""The key, in a file's `vendor_metadata`, of its name in the folder and its size."""

REFUSED = "the model refused it"
NO_ROOM = (
    f"one request can carry {MAX_FILES} images and PDFs, of {MAX_FILE_BYTES // 1_000_000} MB in all"
)
LOST = "it is no longer stored"


@dataclass
class Content:
    """What some prompts give the model, and what their authors should be told."""

    items: list[ai.UserContent] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    text_room: int = MAX_TEXT
    byte_room: int | None = None
    """What the context budget leaves for text files, if there is one."""
    file_sizes: list[int] = field(default_factory=list)

    def leave_out(self, name: str, reason: str) -> None:
        self.items.append(for_model(name, reason))
        self.notices.append(for_user(name, reason))


class Files:
    """Reads prompts' files into content, and brings saved ones back for each request."""

    def __init__(self, folder: Callable[[], Path]) -> None:
        """`folder` makes and returns the folder. It is called only when there is a file."""
        self._folder = folder

    async def content_of(self, prompts: Sequence[Prompt], room: int | None) -> Content:
        """Text files get what the prompts' own words leave of `room` bytes."""
        content = Content()
        if room is not None:
            words = sum(summarising.size_of(prompt.text) for prompt in prompts)
            content.byte_room = max(LEAST_TEXT, room - words)
        for prompt in prompts:
            content.items.append(prompt.text)
            for file in prompt.attachments:
                if _media_type(file.data):
                    await self._add_binary(content, file)
                else:
                    await _add_text(content, file)
        return content

    async def with_data(self, messages: list[ai.ModelMessage]) -> list[ai.ModelMessage]:
        """The messages with each saved file's bytes in place of the reference to it."""
        if not any(files_in(messages)):
            return messages
        return await asyncio.to_thread(lambda: [self._with_data(each) for each in messages])

    async def _add_binary(self, content: Content, file: Attachment) -> None:
        data = file.data
        if _media_type(data) != PDF:
            try:
                data = await sandbox.run(parsers.fit_image, data)
            except Refusal as refusal:
                # The provider may read what Pillow cannot. If it does not, it will say so.
                if len(data) > parsers.MAX_IMAGE_BYTES:
                    content.leave_out(file.name, refusal.message)
                    return
        sizes = [*content.file_sizes, len(data)]
        if len(sizes) > MAX_FILES or sum(sizes) > MAX_FILE_BYTES:
            content.leave_out(file.name, NO_ROOM)
            return
        try:
            saved = await asyncio.to_thread(self._save, data)
        except OSError as error:
            content.leave_out(file.name, f"it could not be saved ({error.strerror})")
            return
        content.file_sizes = sizes
        reference = ai.BinaryContent(
            b"",
            media_type=str(_media_type(data)),
            identifier=file.name,
            vendor_metadata={SAVED: {"name": saved, "size": len(data)}},
        )
        content.items += [f"The file {file.name!r}:", reference]

    def _save(self, data: bytes) -> str:
        path = self._folder() / hashlib.sha256(data).hexdigest()
        if not path.exists() or path.stat().st_size != len(data):
            path.write_bytes(data)
        return path.name

    def _with_data(self, message: ai.ModelMessage) -> ai.ModelMessage:
        if isinstance(message, ai.ModelResponse):
            return message
        parts = [
            user_part([self._loaded(item) for item in part.content])
            if isinstance(part, ai.UserPromptPart) and not isinstance(part.content, str)
            else part
            for part in message.parts
        ]
        return replace(message, parts=parts)

    def _loaded(self, item: ai.UserContent) -> ai.UserContent:
        if not isinstance(item, ai.BinaryContent):
            return item
        # On a connected machine the history comes from the bot, so the name is not trusted.
        name = Path(_saved(item)["name"]).name
        try:
            data = (self._folder() / name).read_bytes()
        except OSError:
            return for_model(item.identifier, LOST)
        return ai.BinaryContent(data, media_type=item.media_type, identifier=item.identifier)


def for_user(name: str, reason: str) -> str:
    return f"The file {shorten(name, MAX_NAME)} was left out: {reason}."


def for_model(name: str, reason: str) -> str:
    return f"(The file {name!r} cannot be used: {reason}.)"


def files_in(messages: Sequence[ai.ModelMessage]) -> Iterator[ai.BinaryContent]:
    """The images and PDFs that people have sent in these messages."""
    for message in messages:
        for part in message.parts:
            if isinstance(part, ai.UserPromptPart) and not isinstance(part.content, str):
                yield from (item for item in part.content if isinstance(item, ai.BinaryContent))


def size_of(file: ai.BinaryContent) -> int:
    return int(_saved(file)["size"])


def _saved(file: ai.BinaryContent) -> Any:
    assert file.vendor_metadata, "The history holds only references to files."
    return file.vendor_metadata[SAVED]


def user_part(content: Sequence[ai.UserContent]) -> ai.UserPromptPart:
    """Make a user's message, as one string if it can be: some servers take nothing else."""
    texts = [item for item in content if isinstance(item, str)]
    return ai.UserPromptPart("\n\n".join(texts) if len(texts) == len(content) else content)


def _media_type(data: bytes) -> str | None:
    """Recognise an image or a PDF by its first bytes.

    A platform may go by the file's name, and a provider refuses an image under the wrong type.
    """
    return next((kind for kind, start in SIGNATURES.items() if re.match(start, data)), None)


async def _add_text(content: Content, file: Attachment) -> None:
    """Add a file as text, whatever its media type: platforms label code and logs as anything."""
    try:
        decoded = await sandbox.run(parsers.decode_text, file.data, content.text_room)
    except Refusal as refusal:
        content.leave_out(file.name, refusal.message)
        return
    name = shorten(file.name, MAX_NAME)
    text = decoded.start
    if content.byte_room is not None:
        text = summarising.start_of(text, content.byte_room, "")
        content.byte_room -= summarising.size_of(text)
    content.items.append(f"The file {file.name!r}:\n{fenced(text)}")
    content.text_room -= len(text)
    if guess := decoded.guessed_encoding:
        content.items.append(f"(Its encoding, {guess}, is a guess, so some letters may be wrong.)")
        content.notices.append(
            f"{name} is not UTF-8, so it was read as {guess}, which is a guess. "
            "If letters come out wrong, save it as UTF-8."
        )
    if decoded.length > len(text):
        part = f"the first {len(text):,} of {decoded.length:,} characters"
        content.items.append(f"(Those are only {part}. roost_read_file reads on.)")
        content.notices.append(f"The model got only {part} of {name}.")
