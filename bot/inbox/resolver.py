"""Makes the slow calls that wait until after the acknowledgement.

It fetches names, files, a thread's parent and earlier replies, and linked messages. A
conversation's next run waits for them. Sound can take minutes to transcribe, so messages with
clips have a lane of their own, and only their authors wait for that.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple, TypeVar

from bot.base.lanes import Lanes, back_off
from bot.base.wording import excerpt
from bot.inbox import arrivals, changes, other_roost, reading, routing, screening
from bot.inbox.backfill import Backfill
from bot.kernel import attachments, posts
from bot.kernel.access.reach import current_reach
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.runs.prompt import CITED_COUNT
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
from store import conversations, messages, runs, taking_back
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.reach import Reach
from store.tables import Attachment, Conversation, Message

log = logging.getLogger(__name__)

A = TypeVar("A")
T = TypeVar("T")

PATIENCE = 3
"""How many passing failures to wait out before a run goes ahead without what was asked for."""
MOST_THREAD_PAGES = 25


class _Parent(NamedTuple):
    message: events.ChatMessage
    destination: routing.Destination | None
    """Where it would have gone had Roost heard it. None if it could not ask for an answer."""


class Resolver:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._platform = platform
        self._failures: Counter[str] = Counter()

    async def run(self) -> None:
        db = self._roost.db
        part = f"fetching names and files from {spec_of(self._platform.name).title}"
        clips = self._roost.lanes(part, self._step)
        lanes = self._roost.lanes(part, partial(self._step, clips_to=clips))
        async with aclosing(clips), aclosing(lanes):
            with db.listen(conversations.PENDING, lanes.wake):
                for id in await db.read(conversations.pending, self._platform.name):
                    lanes.wake(id)
                await asyncio.Future()

    async def _step(self, id: str, clips_to: Lanes[str] | None = None) -> datetime | None:
        """Fetch what one conversation waits for, and return when to look at it again.

        With `clips_to`, that is all but its messages with clips. Without, it is only those.
        """
        db = self._roost.db
        conversation, all_pending, files = await db.read(_unresolved, id)
        if conversation.platform != self._platform.name or not conversation.pending:
            return None
        with_clips = {file.message_id for file in files if attachments.is_clip(file)}
        if clips_to and with_clips:
            clips_to.wake(id)
        pending = [each for each in all_pending if (each.id in with_clips) == (not clips_to)]
        if not pending and not clips_to:
            return None
        own = {message.id for message in pending}
        try:
            if clips_to and conversation.backlog == "wanted":
                if await self._fetch_thread(conversation):
                    self._failures.pop(id, None)
                    return None
            elif clips_to and conversation.parent_pending:
                await db.write(self._adopt_parent, id, await self._fetch_parent(conversation))
            for message in pending:
                if message.queued and message.cites:
                    await self._fetch_cited(conversation, message)
            for file in files:
                if file.handle and file.message_id in own:
                    await self._download(conversation, file)
            names = {}
            for unnamed in {native for message in pending for native in _unnamed(message)}:
                name = await self._try(id, self._platform.name_of, unnamed)
                names[unnamed] = unnamed if isinstance(name, PlatformError) else name
            zones = {}
            for author in {message.author for message in pending if not message.author_name}:
                zone = await self._try(id, self._platform.zone_of, PersonId(author).native)
                zones[author] = zone if isinstance(zone, str) else ""
        except PlatformError as error:
            wait = max(back_off(self._failures[id]), timedelta(seconds=error.retry_after or 0))
            self._failures[id] += 1
            return self._roost.clock.now() + wait
        self._failures.pop(id, None)
        again = await db.write(_finish, id, [message.id for message in pending], names, zones)
        return self._roost.clock.now() if again else None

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

    async def _fetch_thread(self, thread: Conversation) -> bool:
        """Fetch a thread's earlier replies, however old, and its parent with that one's files.

        Returns True if that has released its runs. Often it takes a single write.
        """
        reader = self._platform.history_reader
        place = events.Place(thread.channel, thread.thread)
        found: list[events.ChatMessage] = []
        start: str | None = None
        is_whole = False
        assert reader, "Only a thread on a platform with history is marked as wanted."
        for _ in range(MOST_THREAD_PAGES):
            page = await self._try(thread.id, partial(reader.page, place), start)
            if isinstance(page, PlatformError):
                break
            found += page.messages
            start = page.next
            is_whole = not start
            if is_whole:
                break
        listed = next((message for message in found if message.place != place), None)
        needs_parent = not thread.parent_message_id
        parent = await self._fetch_parent(thread, listed) if needs_parent else None

        def take_stock(tx: Transaction) -> tuple[list[events.ChatMessage], list[Attachment], bool]:
            """The replies and files that Roost still lacks, and whether anything else is."""
            if needs_parent:
                self._adopt_parent(tx, thread.id, parent)
            replies = [each for each in found if each.place == place]
            known = messages.known_posts(
                tx, thread.platform, place.channel, [each.id for each in replies]
            )
            replies = [each for each in replies if each.id not in known]
            parent_id = conversations.get(tx, thread.id).parent_message_id
            files = _not_downloaded(tx, parent_id) if parent_id else []
            if not replies and not files:
                _record_backlog(tx, thread.id, is_whole)
                _finish(tx, thread.id, [], {}, {})
            return replies, files, conversations.get(tx, thread.id).pending

        replies, files, is_pending = await self._roost.db.write(take_stock)
        if not replies and not files:
            return not is_pending
        tally = await Backfill(self._roost, self._platform).store(replies, self._agent_of(thread))
        for file in files:
            await self._download(thread, file)
        await self._roost.db.write(_record_backlog, thread.id, is_whole and not tally.withheld)
        return False

    async def _fetch_cited(self, conversation: Conversation, message: Message) -> None:
        """Fetch what a message links or replies to, but only from where its run may read."""
        roost = self._roost
        agent = self._agent_of(conversation)
        reader = self._platform.history_reader
        if not agent or not reader:
            return
        reach = await current_reach(roost, agent, conversation)
        for channel, native_id, *thread in message.cites[:CITED_COUNT]:
            key = PostKey(conversation.platform, channel, native_id)
            is_listed = (conversation.platform, channel) in reach.channels
            if not is_listed and channel != conversation.channel:
                continue
            if not await roost.db.read(messages.part, key):
                place = events.Place(channel, "".join(thread) or None)
                found = await self._try(conversation.id, partial(reader.message, place), native_id)
                if isinstance(found, events.ChatMessage) and _may_read(conversation, reach, found):
                    await Backfill(roost, self._platform).store([found], agent)
            cited = await roost.db.read(messages.behind, key)
            if cited and await roost.db.read(messages.find_within, reach, cited.id):
                await self._download_files_of(conversation, cited.id)

    def _agent_of(self, conversation: Conversation) -> Agent | None:
        if conversation.agent_id not in self._roost.agents:
            return None
        return self._roost.agents[conversation.agent_id]

    async def _fetch_parent(
        self, thread: Conversation, parent: events.ChatMessage | None = None
    ) -> _Parent | None:
        """Fetch a thread's parent unless it is given, and find where it would have gone."""
        if not parent:
            place = events.Place(thread.channel, thread.thread)
            fetched = await self._try(thread.id, self._platform.parent, place)
            parent = None if isinstance(fetched, PlatformError) else fetched
        if not parent:
            return None
        if parent.author.is_bot:
            return _Parent(parent, None)
        found = await self._try(thread.id, self._destination_of, parent)
        return _Parent(parent, None if isinstance(found, PlatformError) else found)

    async def _destination_of(self, message: events.ChatMessage) -> routing.Destination:
        return await routing.destination_of(
            self._roost, self._platform, message.place, message.setting, message.author
        )

    async def _answer_missed(
        self, destination: routing.Destination, parent: events.ChatMessage
    ) -> None:
        """Queue a parent that was missed. Once it is stored, its event and catch-up pass it by."""
        roost = self._roost
        if not await other_roost.has_answered(roost, self._platform, parent):
            await roost.db.write(arrivals.arrive, roost, destination, parent, "missed")

    async def _download_files_of(self, waiting: Conversation, message_id: int) -> None:
        """Download an imported message's files, now that a conversation has asked for them."""
        for file in await self._roost.db.read(_not_downloaded, message_id):
            await self._download(waiting, file)

    async def _download(self, waiting: Conversation, file: Attachment) -> None:
        message, conversation = await self._roost.db.read(_message_of, file)
        remote = events.File(file.name, file.media_type, file.size, file.handle or "")
        data = await self._try(waiting.id, self._platform.download, remote)
        is_stale = isinstance(data, PlatformError) and message.imported
        if is_stale and (fresh := await self._with_fresh_handle(waiting, file)):
            data = await self._try(waiting.id, self._platform.download, fresh)
        if isinstance(data, PlatformError):
            file.problem = f"it could not be downloaded ({data})"
        else:
            await reading.save_and_read(self._roost, conversation, file, data)
        await self._roost.db.write(_record_download, file)

    async def _with_fresh_handle(
        self, waiting: Conversation, file: Attachment
    ) -> events.File | None:
        """Read a file's message again, since the address of a file may expire."""
        reader = self._platform.history_reader
        part = await self._roost.db.read(messages.first_part, file.message_id)
        if not reader or not part:
            return None
        place = events.Place(part.channel, part.thread or None)
        found = await self._try(waiting.id, partial(reader.message, place), part.native_id)
        files = found.files if isinstance(found, events.ChatMessage) else ()
        return next((each for each in files if each.name == file.name), None)

    def _adopt_parent(self, tx: Transaction, id: str, fetched: _Parent | None) -> None:
        """Make a fetched message the thread's parent, storing it if it is new."""
        incoming, bound_for = fetched or (None, None)
        if incoming and bound_for and arrivals.was_missed(tx, bound_for, incoming):
            answer = partial(self._answer_missed, bound_for)
            tx.outside("missed", partial(self._try, id, answer, incoming))
        thread = conversations.get(tx, id)
        thread.parent_pending = False
        if not incoming or not thread.parent_id or thread.agent_id not in self._roost.agents:
            return
        key = PostKey(thread.platform, incoming.place.channel, incoming.id)
        part = messages.part(tx, key)
        part = part or messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
        agent = self._roost.agents[thread.agent_id]
        destination = routing.for_reading(self._roost, thread.platform, incoming, agent)
        is_erased = part.deleted or screening.was_purged(tx, destination, incoming)
        is_blocked = screening.is_from_blocked(tx, destination, incoming)
        if not part.message_id and not is_erased and not is_blocked:
            # Stored with the thread, which cannot run until the parent's own files are in.
            is_old = screening.is_old(tx, destination, incoming)
            author = agent.caller(thread.platform, incoming.author)
            link = self._platform.link(incoming.place, incoming.id)
            parent = arrivals.remember(tx, thread, author, incoming, link)
            parent.imported = is_old
            part.message_id = parent.id
        thread.parent_message_id = part.message_id


def _unresolved(
    tx: Transaction, id: str
) -> tuple[Conversation, Sequence[Message], list[Attachment]]:
    """A conversation, its pending messages, and their files."""
    pending = messages.pending(tx, id)
    files = messages.attachments(tx, [message.id for message in pending])
    return conversations.get(tx, id), pending, list(files)


def _unnamed(message: Message) -> list[str]:
    """The native IDs that a message needs names for, its author's first."""
    author = [] if message.author_name else [PersonId(message.author).native]
    return [*author, *message.unnamed]


def _may_read(conversation: Conversation, reach: Reach, message: events.ChatMessage) -> bool:
    """Whether a fetched message is in this conversation or DM, or in a channel within reach."""
    place = message.place
    is_here = (place.channel, place.thread or "") == (conversation.channel, conversation.thread)
    if is_here or (message.setting == "dm" and place.channel == conversation.channel):
        return True
    return message.setting == "channel" and (conversation.platform, place.channel) in reach.channels


def _record_backlog(tx: Transaction, id: str, is_whole: bool) -> None:
    conversations.get(tx, id).backlog = "whole" if is_whole else "partial"


def _not_downloaded(tx: Transaction, message_id: int) -> list[Attachment]:
    """A message's files that nobody is downloading. Those of a pending one are in hand."""
    if messages.get(tx, message_id).pending:
        return []
    return [file for file in messages.attachments(tx, [message_id]) if file.handle]


def _message_of(tx: Transaction, file: Attachment) -> tuple[Message, Conversation]:
    message = messages.get(tx, file.message_id)
    return message, conversations.get(tx, message.conversation_id)


def _record_download(tx: Transaction, file: Attachment) -> None:
    if not (stored := messages.find_attachment(tx, file.id)):
        taking_back.leave_files_of(tx, file)  # It was deleted during the download.
        return
    # Two conversations may have asked for it at once.
    if not stored.handle:
        return
    messages.finish_download(tx, file)
    message = messages.get(tx, file.message_id)
    if file.spoken and message.text:
        messages.rewrite(tx, message, changes.with_speech(message.text, [file]))


def _finish(
    tx: Transaction, id: str, resolved: list[int], names: dict[str, str], zones: dict[str, str]
) -> bool:
    """Release the messages that now have all they need. True if there is more to fetch by now."""
    conversation = conversations.get(tx, id)
    for message in (messages.get(tx, each) for each in resolved):
        # An edit may have added a mention since the names were fetched.
        if any(native not in names for native in _unnamed(message)):
            continue
        _fill_in_names(tx, message, names)
        message.author_zone = zones.get(message.author) or message.author_zone
        message.pending = False
        for thread in conversations.under(tx, message.id):
            tx.notify(conversations.PENDING, thread.id)
        if message.steers:
            tx.notify(runs.CONTROL, message.steers)
        unusable = [file for file in messages.attachments(tx, [message.id]) if file.problem]
        if unusable and message.queued and not message.edited_at:
            lines = (f"I cannot use {excerpt(file.name)}: {file.problem}." for file in unusable)
            posts.show(tx, conversation, Post("\n\n".join(lines)))
    # A question may have come, or an imported file been asked for, since the step began.
    left = {message.id for message in messages.pending(tx, id)}
    lacks_context = conversations.lacks_context(conversation)
    more = bool(left) or lacks_context
    parent_id = conversation.parent_message_id
    # A thread also waits for its parent's files, which the channel's lane fetches.
    conversation.pending = more or bool(parent_id and messages.get(tx, parent_id).pending)
    tx.notify(runs.QUEUE, conversation.agent_id)
    return lacks_context or not left.isdisjoint(resolved)


def _fill_in_names(tx: Transaction, message: Message, names: dict[str, str]) -> None:
    if not _unnamed(message):
        return
    if not message.author_name:
        message.author_name = names[PersonId(message.author).native]
    if message.text:
        mentioned = {id: names[id] for id in message.unnamed}
        messages.rewrite(tx, message, changes.with_names(message.text, mentioned))
    message.unnamed = []
