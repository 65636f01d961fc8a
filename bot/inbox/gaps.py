"""Tells the owners when a platform has been disconnected for long."""

import asyncio
import logging
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.base.lanes import Lanes
from bot.kernel import posts
from bot.kernel.roost import Roost
from platforms.registry import spec_of
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

LONG_GAP = timedelta(minutes=10)


class GapAlarm:
    def __init__(self, roost: Roost, platform: str) -> None:
        self._roost = roost
        self._platform = platform
        self._title = spec_of(platform).title
        self._lanes: Lanes[str] | None = None
        self._gap_began: float | None = None
        """By monotonic time. None when there is no gap left to report."""

    def start_gap(self) -> None:
        """Note that events have stopped."""
        if not self._roost.health.first_connection[self._platform].is_set():
            return
        self._gap_began = self._roost.clock.monotonic()
        if self._lanes:
            self._lanes.wake(self._platform)

    async def run(self) -> None:
        """Watch until cancelled. It can be run again, and then takes up a gap where it left off."""
        self._lanes = self._roost.lanes(f"watching its connection to {self._title}", self._step)
        async with aclosing(self._lanes):
            self._lanes.wake(self._platform)
            await asyncio.Future()

    async def _step(self, platform: str) -> datetime | None:
        clock = self._roost.clock
        reason = self._roost.health.disconnect_reason[platform]
        if not reason or self._gap_began is None:
            return None
        length = timedelta(seconds=clock.monotonic() - self._gap_began)
        if length < LONG_GAP:
            return clock.now() + LONG_GAP - length
        log.error("%s has not been connected for ten minutes: %s", self._title, reason)
        await self._roost.db.write(self._tell_owners, clock.now() - length, reason)
        self._gap_began = None
        return None

    def _tell_owners(self, tx: Transaction, began: datetime, reason: str) -> None:
        for agent in self._roost.agents:
            if self._platform in agent.config.platforms:
                text = (
                    f"{agent.name} lost its connection to {self._title} at "
                    f"{agent.local_time(began)}, for over ten minutes. {reason} "
                    "It reads what it missed once it is back."
                )
                posts.tell_owners(tx, agent, text)
