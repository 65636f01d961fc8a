"""Saves a downloaded attachment, and lets the features turn it into text or other files."""

import asyncio
import logging

from bot.base.refusal import Refusal
from bot.kernel import attachments
from bot.kernel.attachments import Reading, SavedFile
from bot.kernel.roost import Roost
from platforms.errors import traceback_without_message
from store.tables import Attachment, Conversation

log = logging.getLogger(__name__)

READ_SECONDS = 300
"""The conversation's next run waits meanwhile, so no reader may take longer."""


async def save_and_read(
    roost: Roost, conversation: Conversation, attachment: Attachment, data: bytes
) -> None:
    """Fill in an attachment's path and what was read from it, or else its problem."""
    data_dir = roost.config.data_dir
    try:
        attachment.path = await asyncio.to_thread(
            attachments.save, data_dir, conversation, attachment.id, data
        )
        file = SavedFile(
            attachment.name,
            attachment.media_type,
            data_dir / attachment.path,
            conversation.platform,
            attachment.handle or "",
        )
        if reading := await _read(roost, conversation.agent_id, file):
            await asyncio.to_thread(
                attachments.save_reading, data_dir, conversation, attachment, reading
            )
    except Refusal as refusal:
        attachment.problem = roost.redact(refusal.message).rstrip(".")
    except OSError as error:
        attachment.problem = f"it could not be saved ({error.strerror})"


async def _read(roost: Roost, agent_id: str, file: SavedFile) -> Reading | None:
    """The reading of the first feature that knows the file's kind. Raises only `Refusal`."""
    if agent_id not in roost.agents:
        return None
    for reader in roost.features.file_readers:
        try:
            async with asyncio.timeout(READ_SECONDS):
                reading = await reader(roost, roost.agents[agent_id], file)
        except Refusal:
            raise
        except TimeoutError:
            raise Refusal("reading it took too long") from None
        except Exception as error:
            log.error("A feature failed on an attachment: %s", traceback_without_message(error))
            kind = type(error).__name__
            raise Refusal(f"Roost failed on it ({kind}), and its log says where") from None
        if reading is None:
            continue
        if not reading.text.strip() and not reading.files:
            raise Refusal("nothing could be read from it")
        return reading
    return None
