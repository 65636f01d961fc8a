"""Reads the messages, edits, deletions and reactions that Roost missed from history."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.base.lanes import Lanes, back_off
from bot.inbox import changes, other_roost
from bot.inbox.arrivals import Route
from bot.inbox.recheck import Recheck
from bot.inbox.screening import LOOK_BACK
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import Post
from platforms.errors import Denied, Gone, PlatformError
from platforms.events import Place
from platforms.ids import PersonId, on_platform
from platforms.protocol import HistoryReader, Platform
from platforms.registry import spec_of
from store import conversations, cursors, messages, purges, reactions, runs
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import Cursor

log = logging.getLogger(__name__)

EVERY = timedelta(hours=1)
RECHECK = timedelta(hours=1)
"""How far before the cursor to look for edits, deletions and reactions."""
CLOCK_MARGIN = timedelta(minutes=10)
"""How far apart Roost's clock and the platform's may be without harm."""
KNOWN_THREADS = 50
"""How many of a channel's liveliest threads are checked however old their parents are."""
RECONCILED_AT_ONCE = 20
NEW_CHANNELS = "new channels"
"""The lane that scans only the channels which have just joined."""
OLDEST = "oldest messages"
"""The lane for what `Recheck` leaves until later."""


@dataclass(frozen=True)
class Scan:
    """One reading of a channel, or of all DMs, with the times that bound it."""

    channel: str
    read_until: datetime
    """Earlier scans have read everything up to this moment."""
    answer_from: datetime | None
    """Nothing older is answered. None when nothing is."""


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
        self._lanes: Lanes[str] | None = None
        self._recheck = Recheck(roost, platform, accept, self._scan_old_thread)
        self._rechecks: Lanes[str] | None = None
        self._rechecked: set[str] = set()
        """The channels whose older messages have been taken in hand since the last gap."""
        self._unchecked: dict[str, datetime] = {}
        """The channels that wait for that, each with the moment from which its scan read."""
        self._new_channels: set[str] = set()
        self._failures: Counter[str] = Counter()
        self._started = roost.clock.monotonic()

    def request(self) -> None:
        """Scan now. If `run` is not under way, it scans when it starts."""
        if self._lanes:
            self._lanes.wake(self._platform.name)

    def request_for(self, channels: Collection[str]) -> None:
        """Scan just these channels now."""
        if self._lanes and channels:
            self._new_channels.update(channels)
            self._lanes.wake(NEW_CHANNELS)

    def request_after_gap(self) -> None:
        """Scan now, and then check older messages too, since any event may have been missed."""
        self._rechecked.clear()
        self.request()

    async def run(self) -> None:
        """Scan at once, then hourly and on request, until cancelled. It can be run again."""
        spec = spec_of(self._platform.name)
        if not spec.has_history:
            return
        self._lanes = self._roost.lanes(f"catching up on {spec.title}", self._scan_all)
        part = f"checking older messages on {spec.title}"
        self._rechecks = self._roost.lanes(part, self._recheck_next)
        self._rechecked.clear()
        async with aclosing(self._lanes), aclosing(self._rechecks):
            self.request()
            await asyncio.Future()

    @property
    def _reader(self) -> HistoryReader:
        reader = self._platform.history_reader
        assert reader, "`run` scans only a platform that has history."
        return reader

    async def _scan_all(self, lane: str) -> datetime | None:
        """Scan every channel and DM, or the new channels, and return when to scan again."""
        name, clock = self._platform.name, self._roost.clock
        began = clock.now()
        # For each cursor whose scan has failed, how long the platform asked to wait.
        waits: dict[str, float] = {}
        only = set(self._new_channels) if lane == NEW_CHANNELS else None
        places = await self._db.read(self._liveliest_first, only)
        for channel, scan in places:
            if scan.channel in waits:
                continue
            try:
                if channel == cursors.DMS:
                    await self._scan_other_dms(scan, {each for each, _ in places})
                elif scan.channel == cursors.DMS:
                    await self._scan_dm(channel, scan)
                else:
                    await self._scan(channel, scan)
            except Denied as error:
                log.warning("Cannot read the history of %s:%s: %s", name, scan.channel, error)
                await self._db.write(_mark_unreadable, name, scan.channel)
            except PlatformError as error:
                log.warning("Catching up on %s:%s must wait: %s", name, scan.channel, error)
                waits[scan.channel] = error.retry_after or 0
            else:
                if channel == scan.channel:
                    await self._db.write(self._advance, scan, began)
        # Only now, since those checks spend the same rate limit.
        if self._rechecks:
            self._rechecks.wake(name)
        self._new_channels -= (only or set()) - waits.keys()
        if not waits:
            self._failures[lane] = 0
            return clock.now() + EVERY if only is None else None
        self._failures[lane] += 1
        asked = timedelta(seconds=max(waits.values()))
        return clock.now() + max(back_off(self._failures[lane], 600), asked)

    async def _recheck_next(self, name: str) -> datetime | None:
        """Check one channel's older messages. One that fails goes to the back of the line."""
        if name == OLDEST:
            return await self._recheck.rest()
        if not (channel := next(iter(self._unchecked), None)):
            return None
        before, now = self._unchecked.pop(channel), self._roost.clock.now
        try:
            await self._recheck.recent(channel, before)
        except PlatformError as error:
            log.warning("Checking older messages in %s:%s must wait: %s", name, channel, error)
            self._unchecked.setdefault(channel, before)
            return now() + timedelta(seconds=max(60, error.retry_after or 0))
        if self._rechecks:
            self._rechecks.wake(OLDEST)
        return now()

    def _liveliest_first(
        self, tx: Transaction, only: Collection[str] | None
    ) -> list[tuple[str, Scan]]:
        """Each channel and known DM with its scan, and last `cursors.DMS` for all other DMs."""
        name = self._platform.name
        every = (*self._roost.agents.channels(name), cursors.DMS)
        scans = {
            channel: self._plan(tx, cursor)
            for channel in (every if only is None else only)
            if (cursor := cursors.find(tx, name, channel))
        }
        if dms := scans.get(cursors.DMS):
            scans |= dict.fromkeys(conversations.dm_channels(tx, name), dms)

        def turn(channel: str) -> tuple[bool, float]:
            active_at = conversations.last_active(tx, name, channel)
            return channel == cursors.DMS, -active_at.timestamp() if active_at else 0

        return [(channel, scans[channel]) for channel in sorted(scans, key=turn)]

    def _plan(self, tx: Transaction, cursor: Cursor) -> Scan:
        """The scan that a cursor calls for. A time in the future was stored by a fast clock."""
        read_until = cursor.scanned_at
        answer_from = cursor.answer_from or cursors.first_heard(tx, cursor.platform, cursor.channel)
        if read_until > tx.now + CLOCK_MARGIN:
            # Those scans asked for messages from the future, so they found none.
            read_until = tx.now - LOOK_BACK
        if answer_from and answer_from > tx.now + CLOCK_MARGIN:
            started = tx.now - timedelta(seconds=self._roost.clock.monotonic() - self._started)
            answer_from = min(started, cursors.first_answered(tx, cursor.platform) or started)
            read_until = max(read_until, answer_from)
        return Scan(cursor.channel, read_until, answer_from)

    async def _scan_other_dms(self, scan: Scan, known: Collection[str]) -> None:
        name = self._platform.name
        listed = {
            person.native
            for agent in self._roost.agents
            for person in (*agent.config.owners, *agent.config.listed_dm_users)
            if person.platform == name and not person.is_role
        }
        for channel in await self._reader.dm_channels(sorted(listed)):
            if channel not in known:
                await self._scan_dm(channel, scan)

    async def _scan_dm(self, channel: str, scan: Scan) -> None:
        try:
            await self._scan(channel, scan)
        except Denied as error:
            log.info("Cannot read a DM's history on %s: %s", self._platform.name, error)

    async def _scan(self, channel: str, scan: Scan) -> None:
        """Read one channel's top level, and then its threads that may have news."""
        name = self._platform.name
        queued = await self._db.read(runs.oldest_queued, name, channel)
        since = min(scan.read_until - RECHECK, (queued or scan.read_until) - CLOCK_MARGIN)
        since = max(since, self._roost.clock.now() - LOOK_BACK)

        known = await self._db.read(conversations.threads_in, name, channel, KNOWN_THREADS)
        moved = await self._read(Place(channel), since, scan, [thread for thread, _ in known])

        recent = (Place(channel, thread) for thread, active_at in known if active_at >= since)
        for place in dict.fromkeys([*moved, *recent]):
            try:
                await self._read(place, since, scan)
            except Gone:
                # Slack says the same if the bot has just been put out of a private channel.
                await self._reader.moved_threads(channel, self._roost.clock.now(), ())
                await self._db.write(changes.delete_thread, self._roost, name, place)
            except Denied as error:
                log.info("Cannot read a thread in %s:%s: %s", name, channel, error)
        if channel not in self._rechecked:
            self._rechecked.add(channel)
            self._unchecked[channel] = since

    async def _scan_old_thread(self, place: Place) -> None:
        """Read a thread that was too far down for its channel's scan."""

        def plan(tx: Transaction) -> Scan | None:
            cursor = cursors.find(tx, self._platform.name, place.channel)
            return self._plan(tx, cursor) if cursor else None

        if scan := await self._db.read(plan):
            with suppress(Gone):
                await self._read(place, self._roost.clock.now() - LOOK_BACK, scan)

    async def _read(
        self, place: Place, since: datetime, scan: Scan, known_threads: Sequence[str] = ()
    ) -> list[Place]:
        """Take in what one place's history adds. Returns a top level's threads that have moved."""
        name = self._platform.name
        began = self._roost.clock.now()
        # Only what was stored before the fetch can be missing from it for having been deleted.
        stored = await self._db.read(
            messages.parts_since, name, place.channel, place.thread or "", since
        )
        moved = events.Moved([])
        if not place.thread:
            moved = await self._reader.moved_threads(place.channel, since, known_threads)
        if (history := moved.top_level) is None:
            history = await self._reader.history(place, since)
        known = {part.native_id for part in stored}
        unknown = [message for message in history if message.id not in known]
        other_posted = await other_roost.last_post(
            self._roost, name, unknown, scan.answer_from or began
        )
        for message in history:
            if message.own:
                continue
            if message.id in known:
                if message.edited_at:
                    await self._accept(message, "missed")
            elif scan.answer_from and message.sent_at >= scan.answer_from:
                answered = other_posted is not None and other_posted >= message.sent_at
                if not answered and Place(place.channel, message.id) in moved.threads:
                    answered = await other_roost.posted_under(self._roost, self._platform, message)
                await self._accept(message, "import" if answered else "missed")
            elif scan.answer_from and message.sent_at >= scan.read_until:
                await self._accept(message, "import")
        # The bot's own posts are stored with the time of their recording, which can be hours late.
        covered = [
            part
            for part in stored
            if not part.is_file and (at := self._platform.sent_at(part.native_id)) and at > since
        ]
        present = {message.id for message in history}
        for part in covered:
            if part.native_id not in present and not part.deleted:
                await self._db.write(changes.delete, PostKey(name, part.channel, part.native_id))
        for start in range(0, len(history), RECONCILED_AT_ONCE):
            some = history[start : start + RECONCILED_AT_ONCE]
            await self._db.write(_reconcile, self._roost, name, place, some, began)
        return moved.threads

    def _advance(self, tx: Transaction, scan: Scan, began: datetime) -> None:
        """Move a cursor up to the start of the scan that has just ended."""
        if not (cursor := cursors.find(tx, self._platform.name, scan.channel)):
            return  # The channel has left meanwhile.
        if cursor.answer_from and began - cursor.scanned_at > LOOK_BACK:
            for agent in self._roost.agents:
                _say_skipped(tx, agent, cursor)
        cursor.scanned_at = began
        cursor.answer_from = scan.answer_from or began
        cursor.readable = True


def _say_skipped(tx: Transaction, agent: Agent, cursor: Cursor) -> None:
    """Say that older messages were skipped: in the channel, or to the owners if there is none."""
    platform = cursor.platform
    text = (
        f"I was away from {agent.local_time(cursor.scanned_at)}, and have read only the last 24 "
        "hours. Please send again anything older that needs me, DMs included."
    )
    # Not in the channels that it was only invited to, of which there may be hundreds.
    channels = on_platform((*agent.config.home, *agent.config.listed_guest), platform)
    if cursor.channel in channels:
        top = conversations.open_top_level(tx, agent.id, platform, cursor.channel)
        posts.announce(tx, top, Post(text))
    elif cursor.channel == cursors.DMS and not channels and platform in agent.config.platforms:
        posts.tell_owners(tx, agent, text)


def _mark_unreadable(tx: Transaction, platform: str, channel: str) -> None:
    """Skip messages from before the bot first joins a channel: nobody addressed them to it."""
    cursor = cursors.find(tx, platform, channel)
    if cursor and not cursor.readable:
        cursor.answer_from = None


def _reconcile(
    tx: Transaction,
    roost: Roost,
    platform: str,
    place: Place,
    history: Sequence[events.ChatMessage],
    began: datetime,
) -> None:
    """Bring files and reactions in line with history, unless an event has said more since."""
    present = {message.id: message for message in history}
    changes.keep_files_of(tx, platform, history)

    standing = {
        (message.id, each.emoji, PersonId.of(platform, each.person.id), each.variant): each
        for message in history
        for each in message.reactions
    }
    for row in reactions.on_posts(tx, platform, place.channel, present):
        key = (row.native_id, row.emoji, PersonId(row.actor), row.variant)
        if row.changed_at < began and row.active != (key in standing):
            reactions.set_active(tx, row, key in standing)
        standing.pop(key, None)
    for (native_id, _, person, _), reaction in standing.items():
        # History gives a reaction no time, so its message's tells whether a purge took it.
        if purges.covers(tx, [person], present[native_id].sent_at):
            continue
        event = events.Reacted(place.channel, native_id, reaction, True)
        changes.react(tx, roost, platform, event, live=False)
