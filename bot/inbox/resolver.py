"""The slow calls that wait until after the acknowledgement: names, files and a thread's parent."""

import asyncio
import re
from collections import Counter
from collections.abc import Awaitable, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import TypeVar

from bot.base.lanes import Lanes, back_off
from bot.base.wording import excerpt
from bot.inbox import arrivals, routing
from bot.kernel import attachments, posts
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import Post
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.protocol import Platform
from store import conversations, messages, runs
from store.database import Transaction
from store.messages import PostKey
from store.tables import Attachment, Conversation, Message

T = TypeVar("T")

PATIENCE = 3
"""Passing failures to wait out before a run goes ahead without what was asked for."""


class Resolver:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._platform = platform
        self._failures: Counter[str] = Counter()

    async def run(self) -> None:
        db = self._roost.db
        async with aclosing(Lanes(self._roost.clock, self._step)) as lanes:
            with db.listen(conversations.PENDING, lanes.wake):
                for id in await db.read(conversations.pending, self._platform.name):
                    lanes.wake(id)
                await asyncio.Future()

    async def _step(self, id: str) -> datetime | None:
        db, now = self._roost.db, self._roost.clock.now()
        conversation, pending, files = await db.read(_unresolved, id)
        if conversation.platform != self._platform.name or not conversation.pending:
            return None
        try:
            if conversation.parent_pending:
                place = events.Place(conversation.channel, conversation.thread)
                parent = await self._try(id, self._platform.parent(place))
                found = None if isinstance(parent, PlatformError) else parent
                if found and not found.author.is_bot:
                    await self._try(id, self._answer_if_missed(found))
                await db.write(self._adopt_parent, id, found)
            for file in files:
                await self._download(conversation, file)
            names = {}
            for unnamed in {native for message in pending for native in _unnamed(message)}:
                name = await self._try(id, self._platform.name_of(unnamed))
                names[unnamed] = unnamed if isinstance(name, PlatformError) else name
        except (Unsent, Uncertain) as error:
            self._failures[id] += 1
            asked = timedelta(seconds=error.retry_after or 0)
            return now + max(back_off(self._failures[id] - 1), asked)
        self._failures.pop(id, None)
        done = await db.write(_finish, id, [message.id for message in pending], names)
        return None if done else now

    async def _try(self, id: str, call: Awaitable[T]) -> T | PlatformError:
        try:
            return await call
        except PlatformError as error:
            if isinstance(error, Unsent | Uncertain) and self._failures[id] < PATIENCE:
                raise
            return error

    async def _answer_if_missed(self, parent: events.ChatMessage) -> None:
        """Once it is stored as a parent, its own late event and catch-up pass it over."""
        roost = self._roost
        destination = await routing.destination_of(
            roost, self._platform, parent.place, parent.setting, parent.author
        )

        def arrive(tx: Transaction) -> None:
            if arrivals.was_missed(tx, destination, parent):
                arrivals.arrive(tx, roost, destination, parent, "missed")

        await roost.db.write(arrive)

    async def _download(self, conversation: Conversation, file: Attachment) -> None:
        remote = events.File(file.name, file.media_type, file.size, file.handle or "")
        data = await self._try(conversation.id, self._platform.download(remote))
        if isinstance(data, PlatformError):
            file.problem = f"it could not be downloaded ({data})"
        else:
            data_dir = self._roost.config.data_dir
            try:
                file.path = await asyncio.to_thread(
                    attachments.save, data_dir, conversation, file, data
                )
            except OSError as error:
                file.problem = f"it could not be saved ({error.strerror})"
        file.handle = None
        await self._roost.db.write(lambda tx: tx.merge(file))

    def _adopt_parent(self, tx: Transaction, id: str, incoming: events.ChatMessage | None) -> None:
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
    pending = messages.pending(tx, id)
    files = messages.attachments(tx, [message.id for message in pending])
    return conversations.get(tx, id), pending, [file for file in files if file.handle]


def _unnamed(message: Message) -> list[str]:
    author = [] if message.author_name else [message.author.partition(":")[2]]
    return [*author, *message.unnamed]


def _finish(tx: Transaction, id: str, resolved: list[int], names: dict[str, str]) -> bool:
    """False when more has become pending meanwhile."""
    conversation = conversations.get(tx, id)
    for message in (messages.get(tx, each) for each in resolved):
        if not names.keys() >= set(_unnamed(message)):
            continue
        message.author_name = message.author_name or names[_unnamed(message)[0]]
        if message.unnamed and message.text:
            ids = "|".join(map(re.escape, message.unnamed))
            named = re.sub(rf"(?<=[@#])({ids})\b", lambda found: names[found[0]], message.text)
            messages.rewrite(tx, message, named)
        message.pending, message.unnamed = False, []
        for thread in conversations.under(tx, message.id):
            tx.notify(conversations.PENDING, thread.id)
        if message.steers:
            tx.notify(runs.CONTROL, message.steers)
        unusable = [file for file in messages.attachments(tx, [message.id]) if file.problem]
        if unusable and message.queued and not message.edited_at:
            lines = (f"I cannot use {excerpt(file.name)}: {file.problem}." for file in unusable)
            posts.show(tx, conversation, Post("\n\n".join(lines)))
    more, parent_id = bool(messages.pending(tx, id)), conversation.parent_message_id
    # A thread also waits for its parent's files, which the channel's lane fetches.
    conversation.pending = more or bool(parent_id and messages.get(tx, parent_id).pending)
    tx.notify(runs.QUEUE, conversation.agent_id)
    return not more
