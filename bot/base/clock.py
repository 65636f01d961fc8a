"""The one source of time, so that tests of ten-minute rules take milliseconds."""

import asyncio
import time
from datetime import UTC, datetime


class Clock:
    def now(self) -> datetime:
        """The time of day. It jumps, either way, when the machine's clock is set."""
        return datetime.now(UTC)

    def monotonic(self) -> float:
        """Seconds that only ever count up, for budgets, timeouts and other spans of time."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def sleep_until(self, moment: datetime) -> None:
        """Sleep for as long as `moment` is away now, even if the clock is set meanwhile."""
        await self.sleep(max(0.0, (moment - self.now()).total_seconds()))

    async def wait(self, event: asyncio.Event, until: datetime | None) -> bool:
        """Wait for the event or the moment, whichever is first. True if the event is set."""
        if until is None or event.is_set():
            return await event.wait()
        waits = [asyncio.create_task(event.wait()), asyncio.create_task(self.sleep_until(until))]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
        return event.is_set()
