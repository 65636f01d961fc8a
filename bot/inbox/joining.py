"""Keeps the channels of `guest = "all"` in line with those that the bot is in.

Where a bot is invited to each channel, it joins them all. Where it sees every channel from the
start, as on Discord, one joins at its first mention.
"""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import aclosing, suppress
from datetime import datetime, timedelta

from bot.inbox.screening import CLOCK_SKEW, LOOK_BACK
from bot.kernel.access import refusing
from bot.kernel.agents import Agent, open_channel
from bot.kernel.roost import RELOADED, Roost
from platforms.errors import Denied, PlatformError, Rejected
from platforms.events import ChatMessage, Place
from platforms.ids import ChannelId
from platforms.protocol import HistoryReader, Platform
from platforms.registry import spec_of
from platforms.visibility import ChannelInfo
from store import cursors, joined, sights
from store.engine.transaction import Transaction
from store.features import history

log = logging.getLogger(__name__)

EVERY = timedelta(minutes=10)
"""How often the channels are checked though no event has come."""
RETRY_AFTER = timedelta(seconds=15)
BEFORE_AN_ACK_SECONDS = 2


class Joining:
    def __init__(
        self, roost: Roost, platform: Platform, catch_up: Callable[[Collection[str]], None]
    ) -> None:
        self._roost = roost
        self._platform = platform
        self._name = platform.name
        self._catch_up = catch_up
        self._has_invitations = spec_of(platform.name).invites_bots
        self._wake: Callable[[str], None] = lambda _: None
        self._one_at_a_time = asyncio.Lock()
        self._called_at: dict[str, datetime] = {}
        """The channels that wait to join, each with the time of its first message."""
        self._had_gap = True
        self._unheard_since: datetime | None = None
        """From when a first mention may have gone unheard, until that has been looked for."""
        self._searched: set[str] = set()
        """The channels where it has been, so that a failure does not have them all read again."""

    def request(self, *, after_gap: bool = False) -> None:
        """Check the channels now. After a gap, an invitation may have gone unheard."""
        self._had_gap |= after_gap
        if after_gap:
            self._searched = set()
        self._wake(self._name)

    async def run(self) -> None:
        part = f"following invitations on {spec_of(self._name).title}"
        async with aclosing(self._roost.lanes(part, self._step)) as lanes:
            self._wake = lanes.wake
            with self._roost.db.listen(RELOADED, lambda _: self.request()):
                self.request()
                await asyncio.Future()

    async def admit(self, message: ChatMessage) -> bool:
        """Let the channel of a message join, if it has no agent and may.

        False if the platform has yet to say. Catch-up then brings the message, once it has.
        """
        roost, channel = self._roost, message.place.channel
        agent = roost.agents.guest_of_all(self._name)
        if not agent or message.setting == "dm" or roost.agents.in_channel(self._name, channel):
            return True
        if not self._has_invitations and not await self._is_call(agent, message):
            return True
        first = self._called_at.get(channel, message.sent_at)
        self._called_at[channel] = min(first, message.sent_at)
        with suppress(TimeoutError, PlatformError):
            async with asyncio.timeout(BEFORE_AN_ACK_SECONDS):
                await self._check()
                return True
        self.request()
        return False

    async def _is_call(self, agent: Agent, message: ChatMessage) -> bool:
        """Whether someone whom the agent answers has mentioned it."""
        caller = agent.caller(self._name, message.author)
        if not message.to_me or message.author.is_bot or not agent.has_member(caller):
            return False
        return not await self._roost.db.read(refusing.why_blocked, agent, caller.id)

    async def _step(self, name: str) -> datetime | None:
        now = self._roost.clock.now
        if not self._roost.agents.guest_of_all(name):
            return None
        try:
            await self._check()
            if self._unheard_since and name in self._roost.health.connected_platforms:
                await self._find_missed_calls(self._unheard_since)
        except PlatformError as error:
            log.warning("Cannot list the bot's channels on %s: %s", spec_of(name).title, error)
            return now() + max(RETRY_AFTER, timedelta(seconds=error.retry_after or 0))
        return now() + EVERY

    async def _find_missed_calls(self, since: datetime) -> None:
        """Let each channel join that had its first mention in a gap. Nothing else is kept."""
        roost, roster = self._roost, self._roost.agents
        visibility, agent = self._platform.visibility, roster.guest_of_all(self._name)
        if not (visibility and agent):
            return
        listed = await visibility.channels(roost.clock.now())
        trusted = roster.trusted_spaces(self._name, listed)
        since = max(since, roost.clock.now() - LOOK_BACK)
        searched = self._searched
        for id, info in listed.items():
            is_free = info.space in trusted and not roost.agents.in_channel(self._name, id)
            if is_free and id not in searched:
                with suppress(Denied, Rejected):
                    if await self._was_called(agent, id, since):
                        self._called_at[id] = since
                        await self._check()
                searched.add(id)
        if searched is self._searched and not self._had_gap:
            self._unheard_since, self._searched = None, set()

    async def _was_called(self, agent: Agent, channel: str, since: datetime) -> bool:
        reader = self._platform.history_reader
        assert reader, "A platform that lists its channels has their history."
        if await self._has_call(reader, agent, Place(channel), since):
            return True
        for thread in (await reader.moved_threads(channel, since, ())).threads:
            with suppress(Denied):
                if await self._has_call(reader, agent, thread, since):
                    return True
        return False

    async def _has_call(
        self, reader: HistoryReader, agent: Agent, place: Place, since: datetime
    ) -> bool:
        """Page back through a place. A server may have hundreds, so this keeps to a budget."""
        start = None
        while True:
            page = await reader.page(place, start, background=True)
            for message in page.messages:
                if message.sent_at >= since and await self._is_call(agent, message):
                    return True
            own = (each for each in page.messages if each.place == place)
            if not (start := page.next) or any(each.sent_at < since for each in own):
                return False

    async def _check(self) -> None:
        roost = self._roost
        if not (visibility := self._platform.visibility):
            return
        async with self._one_at_a_time:
            called_at, had_gap = dict(self._called_at), self._had_gap
            listed = await visibility.channels(roost.clock.now())
            # Shielded, since a message that stops waiting must not leave this half done.
            await asyncio.shield(self._apply(listed, called_at, had_gap))

    async def _apply(
        self, listed: Mapping[str, ChannelInfo], called_at: Mapping[str, datetime], had_gap: bool
    ) -> None:
        db = self._roost.db
        new, has_changed = await db.write_event(self._record, listed, called_at, had_gap)
        await db.read(self._roost.agents.follow)
        self._had_gap &= not had_gap
        for channel in called_at:
            self._called_at.pop(channel, None)
        if has_changed:
            await db.write_event(_announce, self._name)
            self._catch_up(new)

    def _record(
        self,
        tx: Transaction,
        listed: Mapping[str, ChannelInfo],
        called_at: Mapping[str, datetime],
        had_gap: bool,
    ) -> tuple[list[str], bool]:
        """Store who joins and who leaves. Returns the first, and whether there is either."""
        name, roster = self._name, self._roost.agents
        if not (agent := roster.guest_of_all(name)):
            return [], False
        trusted = roster.trusted_spaces(name, listed)
        free = {
            id
            for id, info in listed.items()
            if info.space in trusted and not roster.is_listed(name, id)
        }
        before = joined.spaces(tx, name)
        # A server of which nothing is listed may only be down. Nobody can read it meanwhile.
        answering = {info.space for info in listed.values()}
        gone = [id for id, space in before.items() if id not in free and space in answering]
        new = [
            id
            for id in sorted(free - before.keys())
            if self._has_invitations
            or id in called_at
            or ChannelId.of(name, id) in agent.config.reads
        ]
        since = tx.now
        if last_checked := joined.mark_checked(tx, name):
            # Slack offers to invite a bot that has just been mentioned, which is worth an answer.
            since = min(last_checked, tx.now) if had_gap else tx.now - CLOCK_SKEW
            is_deaf = had_gap or name not in self._roost.health.connected_platforms
            if is_deaf and not self._has_invitations:
                self._unheard_since = self._unheard_since or min(last_checked, tx.now)
        for id in new:
            joined.add(tx, name, id, listed[id].space)
            open_channel(tx, agent, name, id, guest=True)
            history.set_name(tx, ChannelId.of(name, id), listed[id].name, is_channel=True)
            start = called_at.get(id, tx.now)
            start = min(start, since if self._has_invitations else self._unheard_since or start)
            cursors.start(tx, name, id, max(start, tx.now - LOOK_BACK))
        if gone:
            joined.remove(tx, name, gone)
            cursors.watch(tx, name, {*roster.configured(name), *before.keys() - gone, *new})
        return new, bool(new or gone)


def _announce(tx: Transaction, platform: str) -> None:
    sights.expire(tx, platform)
    tx.notify(joined.CHANGED, platform)
