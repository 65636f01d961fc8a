"""Finds the older messages that were edited, deleted or replied to while Roost was away."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from bot.inbox import changes
from bot.inbox.arrivals import Route
from bot.inbox.screening import LOOK_BACK
from bot.kernel.roost import Roost
from platforms.errors import Denied, Gone, PlatformError
from platforms.events import ChatMessage, Place
from platforms.protocol import HistoryReader, Platform
from platforms.registry import spec_of
from store import messages
from store.messages import PostKey

log = logging.getLogger(__name__)

DEPTH = timedelta(days=30)
"""How far back messages are checked at once."""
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
        catch_up_on: Callable[[Place], Awaitable[None]],
    ) -> None:
        self._roost = roost
        self._platform = platform
        self._accept = accept
        self._catch_up_on = catch_up_on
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
        earliest = None
        try:
            if "" in stored:
                earliest = await self._check(Place(channel), stored.pop(""), None)
            for thread, ids in stored.items():
                await self._thread(Place(channel, thread), ids, earliest)
        except Denied as error:
            log.info("Cannot check older messages in %s:%s: %s", name, channel, error)

    async def _thread(self, place: Place, ids: Sequence[str], earliest: str | None) -> None:
        """Check a thread. Raises `Denied` only if its whole channel is closed to the bot."""
        name = self._platform.name
        try:
            await self._check(place, ids, earliest)
        except Denied as error:
            # Slack says the same of a deleted thread and of one in a channel that the bot has left.
            await self._reader.page(Place(place.channel), background=True)
            if not isinstance(error, Gone):
                log.info("Cannot check a thread in %s:%s: %s", name, place.channel, error)
            elif await self._would_show(place.channel, place.thread or "", earliest):
                await self._roost.db.write(changes.delete_thread, self._roost, name, place)

    async def _check(self, place: Place, ids: Sequence[str], earliest: str | None) -> str | None:
        """Check one place, and return the earliest top-level message that has been seen."""
        db, name, reader = self._roost.db, self._platform.name, self._reader
        missing, start, oldest = set(ids), None, min(map(self._sent_at, ids))
        while missing:
            page = await reader.page(place, start, background=True)
            found = [message for message in page.messages if message.id in missing]
            missing -= {message.id for message in found}
            await db.write_each(lambda tx, each: changes.keep_files_of(tx, name, [each]), found)
            for message in found:
                if message.edited_at:
                    await self._accept(message, "import")
            await self._find_replies(place.channel, page.threads or {})
            # Not from a thread, whose page may hold a root that is otherwise hidden.
            if page.messages and not place.thread:
                earliest = min((each.id for each in page.messages), key=self._sent_at)
                if self._sent_at(earliest) < oldest:
                    break
            if not (start := page.next):
                break
        for id in missing:
            if self._may_be_hidden(id) and not self._is_after(id, earliest):
                continue
            # A deletion is final, so an absence from the pages is not taken on trust.
            is_absent = not await reader.message(place, id)
            if is_absent and await self._would_show(place.channel, id, earliest):
                await db.write(changes.delete, PostKey(name, place.channel, id))
        return earliest

    async def _find_replies(self, channel: str, last_replies: Mapping[str, datetime]) -> None:
        """Catch up on threads whose last reply is unknown: a scan reads only the newest roots."""
        db, name = self._roost.db, self._platform.name
        for thread, at in last_replies.items():
            is_recent = at >= self._roost.clock.now() - LOOK_BACK
            if is_recent and not await db.read(messages.parts_since, name, channel, thread, at):
                await self._catch_up_on(Place(channel, thread))

    async def _would_show(self, channel: str, id: str, earliest: str | None) -> bool:
        """Whether a message is too new to be hidden, or an earlier one still shows.

        The latter is asked anew, since a plan hides more while a long check goes on.
        """
        if not self._may_be_hidden(id):
            return True
        if not (earliest and self._is_after(id, earliest)):
            return False
        return bool(await self._reader.message(Place(channel), earliest))

    def _may_be_hidden(self, id: str) -> bool:
        age = spec_of(self._platform.name).hides_after
        return age is not None and self._sent_at(id) < self._roost.clock.now() - age

    def _is_after(self, id: str, other: str | None) -> bool:
        return other is not None and self._sent_at(id) >= self._sent_at(other)

    @property
    def _reader(self) -> HistoryReader:
        reader = self._platform.history_reader
        assert reader, "Only a platform with history is caught up on."
        return reader

    def _sent_at(self, id: str) -> datetime:
        return self._platform.sent_at(id) or EVER
