"""Keeps calls under a rate."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable


class Budget:
    """A token bucket: `burst` calls at once, and `per_minute` in the long run.

    `monotonic` must never go back, so never pass the time of day: a clock that was set back three
    hours would refuse every call for three hours.
    """

    def __init__(
        self, per_minute: float, burst: int, monotonic: Callable[[], float] = time.monotonic
    ) -> None:
        if per_minute <= 0 or burst < 1:
            raise ValueError("A budget needs a rate above zero and a burst of at least one.")
        self._interval = 60 / per_minute
        self._burst = burst
        self._now = monotonic
        self._full_at = monotonic()
        self._queue = asyncio.Lock()

    def delay(self) -> float:
        """Seconds until `take` would succeed."""
        return self.time_to_save(1)

    def time_to_save(self, calls: float) -> float:
        """Seconds until the bucket holds this many calls."""
        seconds = self._full_at - self._now() - (self._burst - calls) * self._interval
        # Rounding must not refuse a caller who waited exactly as long as told.
        return seconds if seconds > 1e-6 else 0.0

    def take(self) -> bool:
        """Spend one call, if there is one to spend."""
        if self.delay():
            return False
        self.spend()
        return True

    def spend(self) -> None:
        """Count a call that is made whatever is left. An empty bucket gets no emptier."""
        now = self._now()
        empty = now + self._burst * self._interval
        self._full_at = min(max(self._full_at, now) + self._interval, empty)

    async def wait(self) -> None:
        """Spend one call as soon as there is one. Waiters are served in order."""
        async with self._queue:
            while not self.take():  # noqa: ASYNC110 - only time refills the bucket
                await asyncio.sleep(self.delay())


class Window(Budget):
    """Allows at most `per_minute` calls in any minute, where a bucket would allow twice that."""

    def __init__(self, per_minute: int, monotonic: Callable[[], float] = time.monotonic) -> None:
        super().__init__(per_minute, per_minute, monotonic)
        self._calls: deque[float] = deque([-math.inf] * per_minute, maxlen=per_minute)

    def delay(self) -> float:
        return max(0.0, self._calls[0] + 60 - self._now())

    def take(self) -> bool:
        if self.delay():
            return False
        self._calls.append(self._now())
        return True
