"""Attachments on disk: under the data folder, by agent and audience, outside every workspace."""

import asyncio
import os
from collections.abc import Sequence
from hashlib import blake2b
from pathlib import Path

from bot.runtimes import protocol
from platforms.events import File
from store.database import Transaction
from store.tables import Attachment, Conversation

FOLDER = "files"
MAX_FILES = 5
MAX_BYTES = 20_000_000


def expect(tx: Transaction, message_id: int, files: Sequence[File]) -> None:
    """Note a message's files, to be downloaded after the acknowledgement."""
    for position, file in enumerate(files):
        attachment = Attachment(
            message_id=message_id,
            position=position,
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
        tx.add(attachment)


def save(data_dir: Path, conversation: Conversation, attachment: Attachment, data: bytes) -> str:
    """Write the bytes durably and return their path. No part of it comes from a person."""
    audience = blake2b(conversation.audience.encode(), digest_size=8).hexdigest()
    path = Path(FOLDER, conversation.agent_id, audience, attachment.id)
    (data_dir / path).parent.mkdir(parents=True, exist_ok=True)
    with (data_dir / path).open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return path.as_posix()


async def load(data_dir: Path, saved: Sequence[Attachment]) -> tuple[protocol.Attachment, ...]:
    def read(each: Attachment) -> protocol.Attachment:
        try:
            data = (data_dir / (each.path or "")).read_bytes()
        except OSError:
            return protocol.Attachment(
                name=f"{each.name}.txt", media_type="text/plain", data=b"(This file has been lost.)"
            )
        return protocol.Attachment(name=each.name, media_type=each.media_type, data=data)

    return tuple([await asyncio.to_thread(read, each) for each in saved])
