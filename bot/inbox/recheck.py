"""Finds the older messages that were edited or deleted while Roost was not listening."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime, timedelta

from bot.inbox import changes
from bot.inbox.arrivals import Route
from bot.kernel.roost import Roost
from platforms.errors import Denied, Gone
from platforms.events import ChatMessage, Place
from platforms.protocol import Platform
from store import messages
from store.messages import PostKey

log = logging.getLogger(__name__)

DEPTH = timedelta(days=30)
"""It stays well inside the 90 days after which Slack's free plan hides what nobody has deleted."""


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

    async def channel(self, channel: str, before: datetime) -> None:
        """Check what was sent in a channel and its threads before a moment, newest place first."""
        db, name = self._roost.db, self._platform.name
        since = self._roost.clock.now() - DEPTH
        stored = await db.read_long(messages.posts_by_thread, name, channel, since, before)
        for thread, ids in stored.items():
            place = Place(channel, thread or None)
            try:
                await self._check(place, ids, since)
            except Gone:
                if thread:
                    await db.write(changes.delete_thread, self._roost, name, place)
            except Denied as error:
                log.info("Cannot check older messages in %s:%s: %s", name, channel, error)

    async def _check(self, place: Place, ids: Sequence[str], since: datetime) -> None:
        db, name, reader = self._roost.db, self._platform.name, self._platform.history_reader
        assert reader, "Only a platform with history is caught up on."
        missing, start = set(ids), None
        while missing:
            page = await reader.page(place, start, background=True)
            found = [message for message in page.messages if message.id in missing]
            missing -= {message.id for message in found}
            await db.write_each(lambda tx, each: changes.keep_files_of(tx, name, [each]), found)
            for message in found:
                if message.edited_at:
                    await self._accept(message, "import")
            is_past = not place.thread and any(each.sent_at < since for each in page.messages)
            if not (start := page.next) or is_past:
                break
        for id in missing:
            # A deletion is final, so an absence from the pages is not taken on trust.
            if not await reader.message(place, id):
                await db.write(changes.delete, PostKey(name, place.channel, id))
