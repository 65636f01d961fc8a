"""Lets a flood of messages be acknowledged in time, by storing them first and reading them after.

Taking a message in means routing, indexing and queueing it, which costs many times what storing
its event does. Each channel has a line of its own, so a flood in one delays no other.

A crash may take one in twice, and the second time changes nothing.
"""

import asyncio
import json
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from pydantic import TypeAdapter

from bot.base.lanes import Lanes
from bot.inbox.arrivals import Route
from bot.kernel import dispatch
from bot.kernel.roost import Roost
from platforms.errors import traceback_without_message
from platforms.events import ChatMessage
from platforms.ids import PersonId
from platforms.registry import spec_of
from store import conversations, overflow, runs
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.overflow import OverflowMessage

log = logging.getLogger(__name__)

MOST_IN_HAND = 3
"""With this many of a channel's messages being taken in, its next ones are held."""
MOST_IN_ALL = 10
"""The same, for all channels together."""
BATCH = 20
"""How many held messages are taken in at once."""
SAVED_AT_ONCE = 100

_EVENT = TypeAdapter(ChatMessage)


class _Held(NamedTuple):
    newest: ChatMessage
    is_new: bool
    """The message itself is held, and not only an edit of it."""
    at: datetime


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
        self._in_hand: Counter[str] = Counter()
        self._held: dict[str, Counter[str]] = {}
        """For each channel with a flood, how many events are held for each message."""
        self._unsaved: list[OverflowMessage] = []
        self._next_save: asyncio.Task[None] | None = None

    async def load(self) -> None:
        """Learn what was held before this start. Call it before the first message can come."""
        for channel, native_id in await self._roost.db.read(overflow.keys, self._platform):
            self._held.setdefault(channel, Counter())[native_id] += 1

    async def pass_on_or_hold(self, message: ChatMessage) -> None:
        """Take a live message in, or store it for later. Either way it is on the disk on return."""
        channel = message.place.channel
        if self._must_wait(message) and not await self._stops_a_run(message):
            await self._hold(message)
            return
        self._in_hand[channel] += 1
        try:
            await self._accept(message, "live", None)
        finally:
            self._in_hand -= Counter([channel])

    async def run(self) -> None:
        """Take in what is held, from before a restart too, until cancelled. It can be run again."""
        part = f"taking in a flood of messages from {spec_of(self._platform).title}"
        self._lanes = self._roost.lanes(part, self._take_in_oldest)
        async with aclosing(self._lanes):
            for channel in self._held:
                self._lanes.wake(channel)
            await asyncio.Future()

    def _must_wait(self, message: ChatMessage) -> bool:
        """Whether its channel has a flood. An edit waits only if its own message still does."""
        channel = message.place.channel
        held = self._held.get(channel, ())
        is_behind = message.id in held if message.edited_at else bool(held)
        is_busy = self._in_hand[channel] >= MOST_IN_HAND or self._in_hand.total() >= MOST_IN_ALL
        return (is_behind or is_busy) and self._can_hold(message)

    async def _stops_a_run(self, message: ChatMessage) -> bool:
        """Whether it is `stop`, typed where a run is active. That cannot wait for a flood."""
        if message.author.is_bot:
            return False
        roost, place = self._roost, message.place
        typed = dispatch.parse(roost.features, roost.config.command_prefix, message.text)
        if not typed or typed[:2] != (dispatch.DEFAULT_GROUP, "stop"):
            return False

        def is_active(tx: Transaction) -> bool:
            here = conversations.at_place(tx, self._platform, place.channel, place.thread or "")
            return any(runs.active(tx, conversation.id) for conversation in here)

        return await roost.db.read(is_active)

    def _can_hold(self, message: ChatMessage) -> bool:
        """Whether it is from a channel that Roost stores. A DM is never held: it may be refused."""
        is_listed = self._roost.agents.keeper_of(self._platform, message.place.channel) is not None
        return is_listed and message.setting == "channel" and not message.own

    async def _hold(self, message: ChatMessage) -> None:
        """Store a message in one write with others that have come at the same moment."""
        if not self._held:
            log.info("A flood of messages from %s has begun", spec_of(self._platform).title)
        self._held.setdefault(message.place.channel, Counter())[message.id] += 1
        if not self._next_save or len(self._unsaved) >= SAVED_AT_ONCE:
            self._unsaved = []
            self._next_save = asyncio.create_task(self._save(self._unsaved))
        self._unsaved.append(_row_of(self._platform, message, self._roost.clock.now()))
        await asyncio.shield(self._next_save)

    async def _save(self, rows: list[OverflowMessage]) -> None:
        self._next_save = None
        try:
            await self._roost.db.write_event(overflow.add, rows)
        except Exception:
            self._release(rows)
            raise
        if self._lanes:
            for row in rows:
                self._lanes.wake(row.channel)

    def _release(self, rows: Sequence[OverflowMessage]) -> None:
        for row in rows:
            held = self._held.get(row.channel, Counter())
            held[row.native_id] -= 1
            if held[row.native_id] <= 0:
                del held[row.native_id]
            if not held:
                self._held.pop(row.channel, None)

    async def _take_in_oldest(self, channel: str) -> datetime | None:
        db = self._roost.db
        rows = await db.read(overflow.next_batch, self._platform, channel, BATCH)
        if not rows:
            return None
        by_message: dict[str, list[OverflowMessage]] = {}
        for row in rows:
            if row.event:
                by_message.setdefault(row.native_id, []).append(row)
        readable = filter(None, map(self._read, by_message.values()))
        # A bot's messages are written in the background, where a person's would overtake them.
        for _, alike in groupby(readable, key=lambda each: each.newest.author.is_bot):
            await asyncio.gather(*map(self._take_in, alike))
        await db.write_event(self._remove, channel, [row.id for row in rows])
        self._release(rows)
        if not self._held:
            log.info("The flood from %s has been taken in", spec_of(self._platform).title)
        return self._roost.clock.now()

    def _remove(self, tx: Transaction, channel: str, ids: Sequence[int]) -> None:
        """Drop what has been taken in. Runs that waited for the rest of the flood can then go."""
        overflow.remove(tx, ids)
        agent = self._roost.agents.in_channel(self._platform, channel)
        if agent and not overflow.next_batch(tx, self._platform, channel, 1):
            tx.notify(runs.QUEUE, agent.id)

    def _read(self, rows: Sequence[OverflowMessage]) -> _Held | None:
        with self._failing_alone(rows[0].native_id):
            versions = [_EVENT.validate_python(json.loads(row.event)) for row in rows]
            newest = max(versions, key=lambda each: each.edited_at or each.sent_at)
            return _Held(newest, not all(each.edited_at for each in versions), rows[0].held_at)
        return None

    async def _take_in(self, held: _Held) -> None:
        """Take one message in with the text of its last edit, so that no run reads an older."""
        with self._failing_alone(held.newest.id):
            if held.is_new:
                await self._accept(replace(held.newest, edited_at=None), "live", held.at)
            if held.newest.edited_at:
                await self._accept(held.newest, "live", held.at)

    @contextmanager
    def _failing_alone(self, native_id: str) -> Iterator[None]:
        """If only this message is at fault, leave it to catch-up, so that it blocks no other."""
        try:
            yield
        except StoreError:
            raise
        except Exception as error:
            where = traceback_without_message(error)
            log.error("Message %s was not taken from the overflow: %s", native_id, where)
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
