"""Runs background work by key: in order within a key, and side by side across keys."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from bot.base.clock import Clock
from store.engine.database import StoreError

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=Hashable)
T = TypeVar("T")


def back_off(failures: int, longest: float = 60) -> timedelta:
    """How long to wait after this many failures in a row: a second, doubling up to `longest`."""
    return timedelta(seconds=min(2 ** min(failures, 20), longest))


class StrayCancellation(Exception):
    """A library let the cancellation of one of its own tasks escape to its caller."""


async def unless_cancelled(work: Awaitable[T]) -> T:
    """Await work, turning a cancellation that nobody asked of this task into an ordinary fault."""
    try:
        return await work
    except asyncio.CancelledError as error:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise StrayCancellation from error


class Lanes(Generic[Key]):
    """One task for each key that has work, so that a stuck key delays no other.

    `step` does some of a key's work and returns when to be called again, or None when there is
    nothing left. A wake-up calls it sooner. A step that raises is tried again with back-off.
    """

    def __init__(self, clock: Clock, step: Callable[[Key], Awaitable[datetime | None]]) -> None:
        self._clock = clock
        self._step = step
        self._lanes: dict[Key, tuple[asyncio.Event, asyncio.Task[None]]] = {}
        self._closed = False

    def wake(self, key: Key) -> None:
        """Have the key's next step taken now, or as soon as its present one ends."""
        if key in self._lanes:
            self._lanes[key][0].set()
        elif not self._closed:
            woken = asyncio.Event()
            self._lanes[key] = woken, asyncio.create_task(self._serve(key, woken))

    async def aclose(self) -> None:
        self._closed = True
        tasks = [task for _, task in self._lanes.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, key: Key, woken: asyncio.Event) -> None:
        failures = 0
        while True:
            woken.clear()
            try:
                again = await unless_cancelled(self._step(key))
                failures = 0
            except Exception as error:
                log.error("%s: %s", key, error, exc_info=not isinstance(error, StoreError))
                again = self._clock.now() + back_off(failures)
                failures += 1
            if again is None and not woken.is_set():
                del self._lanes[key]
                return
            if again and again > self._clock.now():
                await self._clock.wait(woken, again)
