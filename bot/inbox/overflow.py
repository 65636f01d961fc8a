"""Lets a flood of messages be acknowledged in time, by storing them first and reading them after.

Taking a message in means routing, indexing and queueing it, which costs many times what storing
its event does. A crash may take one in twice, and the second time changes nothing.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from datetime import datetime

from pydantic import TypeAdapter

from bot.base.lanes import Lanes
from bot.inbox.arrivals import Route
from bot.kernel.roost import Roost
from platforms.errors import traceback_without_message
from platforms.events import ChatMessage
from platforms.ids import PersonId
from platforms.registry import spec_of
from store import overflow
from store.engine.database import StoreError
from store.overflow import OverflowMessage

log = logging.getLogger(__name__)

MOST_IN_HAND = 3
"""With this many messages being taken in, the next ones are held."""
BATCH = 10
"""How many held messages are taken in at once."""

_EVENT = TypeAdapter(ChatMessage)


class Overflow:
    def __init__(
        self,
        roost: Roost,
        platform: str,
        accept: Callable[[ChatMessage, Route, datetime | None], Awaitable[None]],
        catch_up: Callable[[], None],
    ) -> None:
        self._roost = roost
        self._platform = platform
        self._accept = accept
        self._catch_up = catch_up
        self._lanes: Lanes[str] | None = None
        self._in_hand = 0
        self._held: set[str] = set()
        """The IDs of the messages that later ones must not overtake."""
        self._unsaved: list[OverflowMessage] = []
        self._next_save: asyncio.Task[None] | None = None

    async def load(self) -> None:
        """Learn what was held before this start. Call it before the first message can come."""
        self._held = await self._roost.db.read(overflow.native_ids, self._platform)

    async def pass_on_or_hold(self, message: ChatMessage) -> None:
        """Take a live message in, or store it for later. Either way it is on the disk on return."""
        if (self._held or self._in_hand >= MOST_IN_HAND) and self._can_hold(message):
            await self._hold(message)
            return
        self._in_hand += 1
        try:
            await self._accept(message, "live", None)
        finally:
            self._in_hand -= 1

    async def run(self) -> None:
        """Take in what is held, from before a restart too, until cancelled. It can be run again."""
        part = f"taking in a flood of messages from {spec_of(self._platform).title}"
        self._lanes = self._roost.lanes(part, self._take_in_oldest)
        async with aclosing(self._lanes):
            self._lanes.wake(self._platform)
            await asyncio.Future()

    def _can_hold(self, message: ChatMessage) -> bool:
        """Whether it is from a channel that Roost stores. A DM is never held: it may be refused."""
        is_listed = self._roost.agents.keeper_of(self._platform, message.place.channel) is not None
        return is_listed and message.setting == "channel" and not message.own

    async def _hold(self, message: ChatMessage) -> None:
        """Store a message in one write with all others that have come at the same moment."""
        if not self._held:
            log.info("A flood of messages from %s has begun", spec_of(self._platform).title)
        self._unsaved.append(_row_of(self._platform, message, self._roost.clock.now()))
        self._held.add(message.id)
        self._next_save = self._next_save or asyncio.create_task(self._save())
        await asyncio.shield(self._next_save)

    async def _save(self) -> None:
        rows, self._unsaved, self._next_save = self._unsaved, [], None
        ids = {row.native_id for row in rows}
        try:
            await self._roost.db.write_event(overflow.add, rows)
        except Exception:
            self._held -= ids
            raise
        if self._lanes:
            self._lanes.wake(self._platform)

    async def _take_in_oldest(self, platform: str) -> datetime | None:
        rows = await self._roost.db.read(overflow.oldest, platform, BATCH)
        if not rows:
            return None
        await asyncio.gather(*(self._take_in(row) for row in rows if row.event))
        await self._roost.db.write_event(overflow.remove, [row.id for row in rows])
        self._held -= {row.native_id for row in rows}
        if not self._held:
            log.info("The flood from %s has been taken in", spec_of(platform).title)
        return self._roost.clock.now()

    async def _take_in(self, row: OverflowMessage) -> None:
        """Take one in. If only it is at fault, leave it to catch-up, so that it blocks no other."""
        try:
            await self._accept(_EVENT.validate_python(json.loads(row.event)), "live", row.held_at)
        except StoreError:
            raise
        except Exception as error:
            where = traceback_without_message(error)
            log.error("Message %s was not taken from the overflow: %s", row.native_id, where)
            self._catch_up()


def _row_of(platform: str, message: ChatMessage, now: datetime) -> OverflowMessage:
    return OverflowMessage(
        platform=platform,
        channel=message.place.channel,
        native_id=message.id,
        author=PersonId.of(platform, message.author.id),
        sent_at=message.sent_at,
        held_at=now,
        # Unlike pydantic's JSON, Python's can hold half a surrogate pair.
        event=json.dumps(_EVENT.dump_python(message), default=datetime.isoformat),
    )
