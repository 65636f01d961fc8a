"""Reads from history whatever the events did not bring."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.base.lanes import Lanes, back_off
from bot.inbox import changes
from bot.inbox.arrivals import LOOK_BACK, Route
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import Post
from platforms.errors import Denied, Gone, PlatformError
from platforms.events import Place
from platforms.ids import on_platform
from platforms.protocol import Platform
from store import conversations, cursors, messages, reactions, runs
from store.database import Transaction
from store.messages import PostKey
from store.tables import Cursor, Part

log = logging.getLogger(__name__)

EVERY = timedelta(hours=1)
RECHECK = timedelta(hours=1)
"""How far before the cursor to look for edits, deletions and reactions."""
CLOCK_MARGIN = timedelta(minutes=10)
KNOWN_THREADS = 50
"""How many of a channel's liveliest threads are checked however old their parents are."""


class CatchUp:
    def __init__(
        self,
        roost: Roost,
        platform: Platform,
        accept: Callable[[events.ChatMessage, Route], Awaitable[None]],
    ) -> None:
        self._roost = roost
        self._db = roost.db
        self._platform = platform
        self._accept = accept
        self._lanes = Lanes(roost.clock, self._scan_all)
        self._failures = 0

    def request(self) -> None:
        """Scan now, and hourly from then on."""
        self._lanes.wake(self._platform.name)

    async def run(self) -> None:
        async with aclosing(self._lanes):
            await asyncio.Future()

    async def _scan_all(self, name: str) -> datetime:
        clock, complete, asked = self._roost.clock, True, 0.0
        for cursor in await self._db.read(self._liveliest_first):
            began = clock.now()
            try:
                if cursor.channel == cursors.DMS:
                    await self._scan_dms(cursor)
                else:
                    await self._scan(cursor.channel, cursor)
            except Denied as error:
                log.warning("Cannot read the history of %s:%s: %s", name, cursor.channel, error)
                await self._db.write(_shut_out, cursor)
            except PlatformError as error:
                log.warning("Catching up on %s:%s must wait: %s", name, cursor.channel, error)
                complete = False
                asked = max(asked, error.retry_after or 0)
            else:
                await self._db.write(self._advance, cursor, began)
        self._failures = 0 if complete else self._failures + 1
        again = max(back_off(self._failures, 600), timedelta(seconds=asked))
        return clock.now() + (EVERY if complete else again)

    def _liveliest_first(self, tx: Transaction) -> list[Cursor]:
        name = self._platform.name
        channels = sorted(
            self._roost.agents.channels(name),
            key=lambda channel: conversations.last_active(tx, name, channel) or tx.now,
            reverse=True,
        )
        # DMs have one cursor between them, and take their turn after the liveliest channel.
        order = [*channels[:1], cursors.DMS, *channels[1:]]
        found = [cursor for channel in order if (cursor := cursors.find(tx, name, channel))]
        for cursor in found:
            if not cursor.answer_from:
                tx.expunge(cursor)
                cursor.answer_from = cursors.first_heard(tx, name, cursor.channel)
        return found

    async def _scan_dms(self, cursor: Cursor) -> None:
        name = self._platform.name
        listed = {
            person
            for agent in self._roost.agents
            for people in (agent.config.owners, agent.config.dm_users)
            if people != "home"
            for person in on_platform(people, name)
            if not person.startswith("role:")
        }
        known = await self._db.read(conversations.dm_channels, name)
        for channel in dict.fromkeys([*known, *await self._platform.dm_channels(sorted(listed))]):
            try:
                await self._scan(channel, cursor)
            except Denied as error:
                log.info("Cannot read a DM's history on %s: %s", name, error)

    async def _scan(self, channel: str, cursor: Cursor) -> None:
        name = self._platform.name
        queued = await self._db.read(runs.oldest_queued, name, channel)
        since = min(cursor.scanned_at - RECHECK, (queued or cursor.scanned_at) - CLOCK_MARGIN)
        since = max(since, self._roost.clock.now() - LOOK_BACK)
        await self._read(Place(channel), since, cursor)

        known = await self._db.read(conversations.threads_in, name, channel, KNOWN_THREADS)
        moved = await self._platform.moved_threads(channel, since, [thread for thread, _ in known])
        recent = (Place(channel, thread) for thread, active_at in known if active_at >= since)
        for place in dict.fromkeys([*moved, *recent]):
            try:
                await self._read(place, since, cursor)
            except Gone:
                await self._db.write(changes.delete_thread, self._roost, name, place)
            except Denied as error:
                log.info("Cannot read a thread in %s:%s: %s", name, channel, error)

    async def _read(self, place: Place, since: datetime, cursor: Cursor) -> None:
        name, began = self._platform.name, self._roost.clock.now()
        # Only what was stored before the fetch can be missing from it for having been deleted.
        stored = await self._db.read(
            messages.parts_since, name, place.channel, place.thread or "", since
        )
        history = await self._platform.history(place, since)
        known = {part.native_id for part in stored}
        for message in history:
            if message.own or (message.id in known and not message.edited_at):
                continue
            if cursor.answer_from and message.sent_at >= cursor.answer_from:
                await self._accept(message, "missed")
            elif message.id in known or (
                cursor.answer_from and message.sent_at >= cursor.scanned_at
            ):
                await self._accept(message, "import")
        # The bot's own posts are stored with the time of their recording, which can be hours late.
        covered = [
            part
            for part in stored
            if not part.is_file and (at := self._platform.sent_at(part.native_id)) and at > since
        ]
        if covered or history:
            await self._db.write(_reconcile, self._roost, name, place, history, covered, began)

    def _advance(self, tx: Transaction, scanned: Cursor, began: datetime) -> None:
        cursor = tx.get_one(Cursor, (scanned.platform, scanned.channel))
        if cursor.answer_from and began - cursor.scanned_at > LOOK_BACK:
            for agent in self._roost.agents:
                _say_skipped(tx, agent, cursor)
        cursor.scanned_at, cursor.answer_from = began, scanned.answer_from or began
        cursor.readable = True


def _say_skipped(tx: Transaction, agent: Agent, cursor: Cursor) -> None:
    """In the channel, or to the owners when the agent has only DMs on this platform."""
    platform = cursor.platform
    text = (
        f"I was away from {agent.local_time(cursor.scanned_at)}, and have read only the last 24 "
        "hours. Please send again anything older that needs me, DMs included."
    )
    channels = [channel for where, channel, _ in agent.channels if where == platform]
    if cursor.channel in channels:
        top = conversations.open_top_level(tx, agent.id, platform, cursor.channel)
        posts.announce(tx, top, Post(text))
    elif cursor.channel == cursors.DMS and not channels and platform in agent.config.platforms:
        posts.tell_owners(tx, agent, text)


def _shut_out(tx: Transaction, scanned: Cursor) -> None:
    """What was said before the bot was first let in was not said to it."""
    cursor = tx.get_one(Cursor, (scanned.platform, scanned.channel))
    if not cursor.readable:
        cursor.answer_from = None


def _reconcile(
    tx: Transaction,
    roost: Roost,
    platform: str,
    place: Place,
    history: Sequence[events.ChatMessage],
    covered: Sequence[Part],
    began: datetime,
) -> None:
    """Bring deletions and reactions in line with history, unless an event has said more since."""
    present = {message.id: message for message in history}
    for part in covered:
        if part.native_id not in present and not part.deleted:
            changes.delete(tx, PostKey(platform, part.channel, part.native_id))

    standing = {
        (message.id, reaction.emoji, f"{platform}:{reaction.person.id}", reaction.variant): reaction
        for message in history
        for reaction in message.reactions
    }
    for row in reactions.on_posts(tx, platform, place.channel, present):
        key = (row.native_id, row.emoji, row.actor, row.variant)
        if row.changed_at < began and row.active != (key in standing):
            row.active, row.changed_at = not row.active, tx.now
        standing.pop(key, None)
    for (native_id, *_), reaction in standing.items():
        changes.react(tx, roost, platform, events.Reacted(place.channel, native_id, reaction, True))
