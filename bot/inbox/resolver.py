"""Makes the slow calls that wait until after the acknowledgement.

It fetches names, files and a thread's parent. A conversation's next run waits for them.
"""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import TypeVar

from bot.base.lanes import back_off
from bot.base.wording import excerpt
from bot.inbox import arrivals, changes, other_roost, reading, routing
from bot.kernel import posts
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import Post
from platforms.errors import (
    Misconfigured,
    PlatformError,
    Uncertain,
    Unsent,
    traceback_without_message,
)
from platforms.ids import PersonId
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import conversations, messages, runs
from store.database import StoreError, Transaction
from store.messages import PostKey
from store.tables import Attachment, Conversation, Message

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

PATIENCE = 3
"""How many passing failures to wait out before a run goes ahead without what was asked for."""


class Resolver:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._platform = platform
        self._failures: Counter[str] = Counter()

    async def run(self) -> None:
        db = self._roost.db
        part = f"fetching names and files from {spec_of(self._platform.name).title}"
        async with aclosing(self._roost.lanes(part, self._step)) as lanes:
            with db.listen(conversations.PENDING, lanes.wake):
                for id in await db.read(conversations.pending, self._platform.name):
                    lanes.wake(id)
                await asyncio.Future()

    async def _step(self, id: str) -> datetime | None:
        """Fetch all that one conversation waits for, and return when to look at it again."""
        db = self._roost.db
        conversation, pending, files = await db.read(_unresolved, id)
        if conversation.platform != self._platform.name or not conversation.pending:
            return None
        try:
            if conversation.parent_pending:
                await self._fetch_parent(conversation)
            for file in files:
                await self._download(conversation, file)
            names = {}
            for unnamed in {native for message in pending for native in _unnamed(message)}:
                name = await self._try(id, self._platform.name_of, unnamed)
                names[unnamed] = unnamed if isinstance(name, PlatformError) else name
        except PlatformError as error:
            wait = max(back_off(self._failures[id]), timedelta(seconds=error.retry_after or 0))
            self._failures[id] += 1
            return self._roost.clock.now() + wait
        self._failures.pop(id, None)
        done = await db.write(_finish, id, [message.id for message in pending], names)
        return None if done else self._roost.clock.now()

    async def _try(
        self, id: str, call: Callable[[A], Awaitable[T]], argument: A
    ) -> T | PlatformError:
        """Make a call for a conversation. Raises an error worth waiting out, returns any other."""
        error: PlatformError
        try:
            return await call(argument)
        except (Misconfigured, StoreError):
            raise
        except PlatformError as failure:
            error = failure
        except Exception as fault:
            log.error("A call for conversation %s failed: %s", id, traceback_without_message(fault))
            error = Uncertain(f"Roost failed on it with {type(fault).__name__}")
        if isinstance(error, Unsent | Uncertain) and self._failures[id] < PATIENCE:
            raise error
        return error

    async def _fetch_parent(self, thread: Conversation) -> None:
        place = events.Place(thread.channel, thread.thread)
        fetched = await self._try(thread.id, self._platform.parent, place)
        parent = None if isinstance(fetched, PlatformError) else fetched
        if parent and not parent.author.is_bot:
            await self._try(thread.id, self._answer_if_missed, parent)
        await self._roost.db.write(self._adopt_parent, thread.id, parent)

    async def _answer_if_missed(self, parent: events.ChatMessage) -> None:
        """Queue a parent that was missed. Once it is stored, its event and catch-up pass it by."""
        roost = self._roost
        destination = await routing.destination_of(
            roost, self._platform, parent.place, parent.setting, parent.author
        )
        if not await roost.db.write(arrivals.was_missed, destination, parent):
            return
        if not await other_roost.has_answered(roost, self._platform, parent):
            await roost.db.write(arrivals.arrive, roost, destination, parent, "missed")

    async def _download(self, conversation: Conversation, file: Attachment) -> None:
        remote = events.File(file.name, file.media_type, file.size, file.handle or "")
        data = await self._try(conversation.id, self._platform.download, remote)
        if isinstance(data, PlatformError):
            file.problem = f"it could not be downloaded ({data})"
        else:
            await reading.save_and_read(self._roost, conversation, file, data)
        await self._roost.db.write(_record_download, file)

    def _adopt_parent(self, tx: Transaction, id: str, incoming: events.ChatMessage | None) -> None:
        """Make a fetched message the thread's parent, storing it if it is new."""
        thread = conversations.get(tx, id)
        thread.parent_pending = False
        if not incoming or not thread.parent_id or thread.agent_id not in self._roost.agents:
            return
        key = PostKey(thread.platform, incoming.place.channel, incoming.id)
        part = messages.part(tx, key)
        part = part or messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
        if not part.message_id and not part.deleted:
            # Stored with the thread, which cannot run until the parent's own files are in.
            author = self._roost.agents[thread.agent_id].caller(thread.platform, incoming.author)
            link = self._platform.link(incoming.place, incoming.id)
            part.message_id = arrivals.remember(tx, thread, author, incoming, link).id
        thread.parent_message_id = part.message_id


def _unresolved(
    tx: Transaction, id: str
) -> tuple[Conversation, Sequence[Message], list[Attachment]]:
    """A conversation, its pending messages, and their files that are yet to be downloaded."""
    pending = messages.pending(tx, id)
    files = messages.attachments(tx, [message.id for message in pending])
    return conversations.get(tx, id), pending, [file for file in files if file.handle]


def _unnamed(message: Message) -> list[str]:
    """The native IDs that a message needs names for, its author's first."""
    author = [] if message.author_name else [PersonId(message.author).native]
    return [*author, *message.unnamed]


def _record_download(tx: Transaction, file: Attachment) -> None:
    messages.finish_download(tx, file)
    message = messages.get(tx, file.message_id)
    if file.spoken and message.text:
        messages.rewrite(tx, message, changes.with_speech(message.text, [file]))


def _finish(tx: Transaction, id: str, resolved: list[int], names: dict[str, str]) -> bool:
    """Release the messages that now have all they need. False if more are pending by now."""
    conversation = conversations.get(tx, id)
    for message in (messages.get(tx, each) for each in resolved):
        # An edit may have added a mention since the names were fetched.
        if any(native not in names for native in _unnamed(message)):
            continue
        _fill_in_names(tx, message, names)
        message.pending = False
        for thread in conversations.under(tx, message.id):
            tx.notify(conversations.PENDING, thread.id)
        if message.steers:
            tx.notify(runs.CONTROL, message.steers)
        unusable = [file for file in messages.attachments(tx, [message.id]) if file.problem]
        if unusable and message.queued and not message.edited_at:
            lines = (f"I cannot use {excerpt(file.name)}: {file.problem}." for file in unusable)
            posts.show(tx, conversation, Post("\n\n".join(lines)))
    more = bool(messages.pending(tx, id))
    parent_id = conversation.parent_message_id
    # A thread also waits for its parent's files, which the channel's lane fetches.
    conversation.pending = more or bool(parent_id and messages.get(tx, parent_id).pending)
    tx.notify(runs.QUEUE, conversation.agent_id)
    return not more


def _fill_in_names(tx: Transaction, message: Message, names: dict[str, str]) -> None:
    if not message.author_name:
        message.author_name = names[PersonId(message.author).native]
    if message.unnamed and message.text:
        ids = "|".join(map(re.escape, message.unnamed))
        named = re.sub(rf"(?<=[@#])({ids})\b", lambda found: names[found[0]], message.text)
        messages.rewrite(tx, message, named)
    message.unnamed = []
