"""Finds the older messages that were edited or deleted while Roost was not listening."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime, timedelta

from bot.inbox import changes
from bot.inbox.arrivals import Route
from bot.kernel.roost import Roost
from platforms.errors import Denied, Gone, PlatformError
from platforms.events import ChatMessage, Place
from platforms.protocol import Platform
from store import messages
from store.messages import PostKey

log = logging.getLogger(__name__)

DEPTH = timedelta(days=30)
"""It stays well inside the 90 days after which Slack's free plan hides what nobody has deleted."""
EVER = datetime.fromtimestamp(0, UTC)
REST_AFTER = timedelta(hours=1)
REST_EVERY = timedelta(days=1)
"""What is older than `DEPTH` takes a request for each thread, so many gaps share one check."""


class Recheck:
    """Compares stored messages with history, on the budget for background reads."""

    def __init__(
        self,
        roost: Roost,
        platform: Platform,
        accept: Callable[[ChatMessage, Route], Awaitable[None]],
    ) -> None:
        self._roost = roost
        self._platform = platform
        self._accept = accept
        self._due: dict[str, datetime] = {}
        """The channels whose oldest messages wait to be checked, and until when."""
        self._began: dict[str, datetime] = {}

    async def recent(self, channel: str, before: datetime) -> None:
        """Check a channel's messages from `DEPTH` ago until a moment, and plan the rest."""
        now = self._roost.clock.now()
        await self._channel(channel, now - DEPTH, before)
        due = max(now + REST_AFTER, self._began.get(channel, EVER) + REST_EVERY)
        self._due.setdefault(channel, due)

    async def rest(self) -> datetime | None:
        """Check the older messages of one channel that is due, and return when to go on."""
        if not self._due:
            return None
        channel, now = min(self._due, key=self._due.__getitem__), self._roost.clock.now()
        if self._due[channel] > now:
            return self._due[channel]
        del self._due[channel]
        self._began[channel] = now
        try:
            # It overlaps with `recent` by the longest that this can have waited.
            await self._channel(channel, EVER, now - DEPTH + REST_EVERY)
        except PlatformError as error:
            log.warning("Checking the oldest messages in %s must wait: %s", channel, error)
            self._due.setdefault(channel, now + REST_AFTER)
        return now

    async def _channel(self, channel: str, since: datetime, before: datetime) -> None:
        """Check what was sent in a channel in a period: its top level, then its newest threads."""
        db, name = self._roost.db, self._platform.name
        stored = await db.read_long(messages.posts_by_thread, name, channel, since, before)
        shown_from = self._roost.clock.now() - DEPTH
        for thread in sorted(stored, key=bool):
            place, ids = Place(channel, thread or None), stored[thread]
            try:
                shown_from = await self._check(place, ids, shown_from)
            except Gone:
                if thread and self._sent_at(ids[0]) >= shown_from:
                    await db.write(changes.delete_thread, self._roost, name, place)
            except Denied as error:
                log.info("Cannot check older messages in %s:%s: %s", name, channel, error)

    async def _check(self, place: Place, ids: Sequence[str], shown_from: datetime) -> datetime:
        """Check one place, and return from when the platform is now known to show messages.

        One that is older than that may be missing only because the platform hides it.
        """
        db, name, reader = self._roost.db, self._platform.name, self._platform.history_reader
        assert reader, "Only a platform with history is caught up on."
        missing, start, oldest = set(ids), None, min(map(self._sent_at, ids))
        while missing:
            page = await reader.page(place, start, background=True)
            found = [message for message in page.messages if message.id in missing]
            missing -= {message.id for message in found}
            await db.write_each(lambda tx, each: changes.keep_files_of(tx, name, [each]), found)
            for message in found:
                if message.edited_at:
                    await self._accept(message, "import")
            # Not from a thread, whose page may hold a root that is otherwise hidden.
            times = [] if place.thread else [each.sent_at for each in page.messages]
            shown_from = min([shown_from, *times])
            if not (start := page.next) or any(each < oldest for each in times):
                break
        for id in missing:
            # A deletion is final, so an absence from the pages is not taken on trust.
            if self._sent_at(id) >= shown_from and not await reader.message(place, id):
                await db.write(changes.delete, PostKey(name, place.channel, id))
        return shown_from

    def _sent_at(self, id: str) -> datetime:
        return self._platform.sent_at(id) or EVER
