"""Real time that a test can also push forward."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from bot.base.clock import Clock


class PushableClock(Clock):
    def __init__(self):
        self._ahead = timedelta()
        self._pushed = asyncio.Event()

    def now(self):
        return super().now() + self._ahead

    def timestamp(self):
        return self.now().timestamp()

    def advance(self, **duration):
        self._ahead += timedelta(**duration)
        self._pushed.set()
        self._pushed = asyncio.Event()

    def advance_to(self, moment):
        self.advance(seconds=(moment - self.now()).total_seconds())

    async def sleep(self, seconds):
        await self.sleep_until(self.now() + timedelta(seconds=seconds))

    async def sleep_until(self, moment):
        while (left := (moment - self.now()).total_seconds()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._pushed.wait()
