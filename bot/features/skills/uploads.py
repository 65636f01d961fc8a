"""Adds a SKILL.md that an owner drops into a home channel."""

import asyncio
import re
from contextlib import aclosing

from bot.base.refusal import Refusal
from bot.features.skills import changes
from bot.features.skills.format import FILE_NAME, read_file
from bot.kernel import attachments, posts
from bot.kernel.access import reach
from bot.kernel.roost import Roost
from platforms.content import Post
from store import conversations, messages
from store.engine.transaction import Transaction
from store.features import skills
from store.tables import Conversation, Message

PART = "reading posted skills"
# A browser numbers a second download, as in "SKILL (1).md".
_SKILL_FILE = re.compile(r"(.*[._ -])?skill[ _]?(\(?\d+\)?)?\.md", re.IGNORECASE)


def notice(roost: Roost, tx: Transaction, conversation: Conversation, message: Message) -> bool:
    """Note each skill file in an owner's message. True if the message held nothing else."""
    if not (message.pending and message.by_owner and conversation.scope == "home"):
        return False
    files = messages.attachments(tx, [message.id])
    found = [file for file in files if _SKILL_FILE.fullmatch(file.name[-100:])]
    for file in found:
        skills.expect_upload(tx, message.id, file.id)
    # The stored text is one line that names the files, and then whatever was typed.
    return bool(found) and len(found) == len(files) and "\n" not in message.text


async def serve(roost: Roost) -> None:
    """Read each noted file once it has been downloaded, also after a restart."""

    async def step(attachment_id: str) -> None:
        if places := await roost.db.read(_places_if_wanted, roost, attachment_id):
            await attachments.fetch(roost, attachment_id)
            await reach.refresh(roost, *places)
        await roost.db.write(_add, roost, attachment_id)

    lanes = roost.lanes(PART, step)
    async with aclosing(lanes):
        with roost.db.listen(skills.UPLOADS, lanes.wake):
            for attachment_id in await roost.db.read(skills.waiting_uploads):
                lanes.wake(attachment_id)
            await asyncio.Future()


def _places_if_wanted(tx: Transaction, roost: Roost, attachment_id: str) -> list[Conversation]:
    """Where a skill was posted, and main, to which it would belong."""
    message_id = skills.message_of_upload(tx, attachment_id)
    message = messages.get(tx, message_id) if message_id else None
    if not message or message.deleted_at or message.agent_id not in roost.agents:
        return []
    return [conversations.get(tx, message.conversation_id), roost.agents[message.agent_id].main(tx)]


def _add(tx: Transaction, roost: Roost, attachment_id: str) -> None:
    if (message_id := skills.take_upload(tx, attachment_id)) is None:
        return
    message = messages.get(tx, message_id)
    if message.deleted_at or message.agent_id not in roost.agents:
        return
    agent, here = roost.agents[message.agent_id], conversations.get(tx, message.conversation_id)
    file = messages.attachment(tx, attachment_id)
    if not file.path:
        return  # The conversation has been told why it could not be downloaded.
    try:
        is_private = reach.is_wider(tx, agent, agent.main(tx), than=here)
        if is_private or not reach.reach_of(tx, agent, here).has_note:
            raise Refusal(
                "skills belong to the main channel, which has other readers. Post it there."
            )
        skill = changes.check(tx, agent, roost.redact(read_file(roost.config.data_dir / file.path)))
    except Refusal as refusal:
        posts.announce(tx, here, Post(f"That {FILE_NAME} was not added: {refusal.message}"))
    else:
        changes.record(tx, agent, here, skill.name, skill.text, message.author, message.author_name)
