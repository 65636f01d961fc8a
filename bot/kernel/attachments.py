"""Attachments: where they are kept, how a feature reads one, and what the model gets of it.

They are under the data folder, by agent and audience, and outside every workspace.
"""

from __future__ import annotations

import asyncio
import errno
import os
import shutil
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING

from bot.base.refusal import Refusal
from bot.runtimes import protocol
from platforms.events import File
from store import conversations, messages
from store.engine.transaction import Transaction
from store.tables import Attachment, Conversation

if TYPE_CHECKING:
    from bot.kernel.agents import Agent
    from bot.kernel.roost import Roost

FOLDER = "files"
MAX_FILES = 5
MAX_BYTES = 20_000_000
TEXT_AT_ONCE = 20_000
FETCH_SECONDS = 90
SPARE_BYTES = 5_000_000
"""The room on the disk that attachments leave for the database."""


@dataclass(frozen=True)
class SavedFile:
    """A downloaded attachment. Its name and type are the sender's word, so its bytes decide."""

    name: str
    media_type: str
    path: Path
    platform: str = ""
    handle: str = ""
    """What its platform knows it by."""


@dataclass(frozen=True)
class Reading:
    """What a feature made of an attachment. The model gets this in place of the file."""

    text: str = ""
    spoken: bool = False
    """The text is what its sender said, as in a voice clip, and joins the message's own."""
    files: tuple[protocol.Attachment, ...] = ()
    """Such as a smaller copy of a photo, or the pages of a scan as images."""


FileReader = Callable[["Roost", "Agent", SavedFile], Awaitable[Reading | None]]
"""Reads one kind of file, and returns None for any other. It must not block the event loop.

If it cannot read a file of its kind, it raises a `Refusal` whose message completes "I cannot use
NAME: ", such as "it needs a password". The message then runs without that file.
"""


def expect(tx: Transaction, message_id: int, files: Sequence[File]) -> None:
    """Note a message's files, to be downloaded after the acknowledgement."""
    for position, file in enumerate(files):
        attachment = Attachment(
            message_id=message_id,
            position=position,
            native_id=file.id or None,
            name=file.name,
            media_type=file.media_type,
            size=min(file.size, MAX_BYTES + 1),
        )
        if position >= MAX_FILES:
            attachment.problem = f"a message can carry {MAX_FILES} files"
        elif file.size > MAX_BYTES:
            attachment.problem = f"it is over {MAX_BYTES // 1_000_000} MB"
        else:
            attachment.handle = file.handle
        messages.add_attachment(tx, attachment)


def is_clip(file: Attachment) -> bool:
    return file.media_type.startswith("audio/")


async def fetch(roost: Roost, id: str) -> Attachment:
    """Have an imported file downloaded and read, and return it with its path or its problem.

    It works in any process. Raises a `Refusal` if the platform takes too long.
    """

    def ask(tx: Transaction) -> None:
        attachment = _standing(tx, id)
        if attachment.handle:
            message = messages.get(tx, attachment.message_id)
            message.pending = True
            conversations.mark_pending(tx, conversations.get(tx, message.conversation_id))

    await roost.db.write(ask)
    try:
        async with asyncio.timeout(FETCH_SECONDS):
            await roost.db.until(lambda tx: not _standing(tx, id).handle)
    except TimeoutError:
        raise Refusal("The file is still being fetched. Try again in a minute.") from None
    return await roost.db.read(_standing, id)


def _standing(tx: Transaction, id: str) -> Attachment:
    if not (attachment := messages.find_attachment(tx, id)):
        raise Refusal("The file has been deleted.")
    return attachment


def save(data_dir: Path, conversation: Conversation, id: str, data: bytes) -> str:
    """Write a file durably and return its path, no part of which comes from a person.

    Raises `OSError`, and leaves nothing behind, if it cannot be written or would fill the disk.
    """
    audience = blake2b(conversation.audience.encode(), digest_size=8).hexdigest()
    path = Path(FOLDER, conversation.agent_id, audience, id)
    target = data_dir / path
    target.parent.mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(target.parent).free < len(data) + SPARE_BYTES:
        raise OSError(errno.ENOSPC, "Roost's disk has too little room for it")
    try:
        with target.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        target.unlink(missing_ok=True)
        raise
    return path.as_posix()


def save_reading(
    data_dir: Path, conversation: Conversation, attachment: Attachment, reading: Reading
) -> None:
    """Write a reading's files and put it on the attachment: all of it, or on `OSError` nothing."""
    saved: list[dict[str, str]] = []
    try:
        for number, file in enumerate(reading.files, 1):
            path = save(data_dir, conversation, f"{attachment.id}-{number}", file.data)
            saved.append({"name": file.name, "media_type": file.media_type, "path": path})
    except OSError:
        for each in saved:
            (data_dir / each["path"]).unlink()
        raise
    attachment.text = reading.text
    attachment.spoken = reading.spoken
    attachment.replacements = saved


async def load(
    data_dir: Path, saved: Sequence[Attachment], *, originals: bool = False
) -> tuple[protocol.Attachment, ...]:
    """What the model gets of these attachments, on any runtime.

    With `originals`, for a runtime whose own tools can open any file, a document comes along with
    the text that was read from it.
    """
    loaded: list[protocol.Attachment] = []
    for attachment in saved:
        loaded += await asyncio.to_thread(_for_model, data_dir, attachment, originals)
    return tuple(loaded)


def _for_model(
    data_dir: Path, attachment: Attachment, originals: bool
) -> list[protocol.Attachment]:
    if attachment.problem or not attachment.path:
        return []
    if attachment.text is None:
        return [_read(data_dir, attachment.name, attachment.media_type, attachment.path)]
    files = [_read(data_dir, **each) for each in attachment.replacements]
    if not attachment.text or attachment.spoken:
        return files
    text = attachment.text[:TEXT_AT_ONCE]
    if len(attachment.text) > TEXT_AT_ONCE:
        text += (
            f"\n\n(That is the first {TEXT_AT_ONCE:,} of {len(attachment.text):,} characters. "
            f"roost_read_file(name={attachment.name!r}, offset={TEXT_AT_ONCE}) reads on.)"
        )
    if originals:
        files.append(_read(data_dir, attachment.name, attachment.media_type, attachment.path))
    return [_text_file(attachment.name, text), *files]


def _read(data_dir: Path, name: str, media_type: str, path: str) -> protocol.Attachment:
    try:
        data = (data_dir / path).read_bytes()
    except OSError:
        return _text_file(name, "(This file has been lost.)")
    return protocol.Attachment(name=name, media_type=media_type, data=data)


def _text_file(name: str, text: str) -> protocol.Attachment:
    return protocol.Attachment(name=f"{name}.txt", media_type="text/plain", data=text.encode())
