"""Tells the owners when a platform's events stay away."""

import asyncio
import logging
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.base.lanes import Lanes
from bot.kernel import posts
from bot.kernel.roost import Roost
from store.database import Transaction

log = logging.getLogger(__name__)

LONG_GAP = timedelta(minutes=10)


class GapAlarm:
    def __init__(self, roost: Roost, platform: str) -> None:
        self._roost = roost
        self._platform = platform
        self._lanes = Lanes(roost.clock, self._report)
        self._began = roost.clock.now()

    def set(self) -> None:
        """Events have stopped."""
        if self._roost.health.first_connection[self._platform].is_set():
            self._began = self._roost.clock.now()
            self._lanes.wake(self._platform)

    async def run(self) -> None:
        async with aclosing(self._lanes):
            await asyncio.Future()

    async def _report(self, name: str) -> datetime | None:
        if not (reason := self._roost.health.disconnect_reason[name]):
            return None
        if self._roost.clock.now() < self._began + LONG_GAP:
            return self._began + LONG_GAP
        log.error("%s has not been connected for ten minutes: %s", name.title(), reason)

        def tell(tx: Transaction) -> None:
            for agent in self._roost.agents:
                if name in agent.config.platforms:
                    text = (
                        f"{agent.name} lost its connection to {name.title()} at "
                        f"{agent.local_time(self._began)}, for over ten minutes. {reason} "
                        "It reads what it missed once it is back."
                    )
                    posts.tell_owners(tx, agent, text)

        await self._roost.db.write(tell)
        return None
