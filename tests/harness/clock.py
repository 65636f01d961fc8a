"""Real time that a test can also push forward, or set wrong."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from bot.base.clock import Clock


class PushableClock(Clock):
    def __init__(self):
        self._ahead = timedelta()
        self._error = timedelta()
        self._pushed = asyncio.Event()

    def now(self):
        return super().now() + self._ahead + self._error

    def monotonic(self):
        return super().monotonic() + self._ahead.total_seconds()

    def timestamp(self):
        """The true time, as the chat services keep it."""
        return (self.now() - self._error).timestamp()

    def advance(self, **duration):
        """Let time pass."""
        self._ahead += timedelta(**duration)
        self._pushed.set()
        self._pushed = asyncio.Event()

    def advance_to(self, moment):
        self.advance(seconds=(moment - self.now()).total_seconds())

    def run_fast(self, **duration):
        """Set Roost's time of day ahead of the true time, or with no arguments set it right.

        No time passes, so no sleep ends.
        """
        self._error = timedelta(**duration)

    async def sleep(self, seconds):
        await self._sleep_to(self.monotonic() + seconds)

    async def wait(self, event, until):
        """Fixes the deadline at once, so that a push just after the call is not missed."""
        if until is None or event.is_set():
            return await event.wait()
        deadline = self.monotonic() + (until - self.now()).total_seconds()
        waits = [asyncio.create_task(event.wait()), asyncio.create_task(self._sleep_to(deadline))]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        return event.is_set()

    async def _sleep_to(self, deadline):
        while (left := deadline - self.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await self._pushed.wait()
