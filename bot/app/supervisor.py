"""Owns every long-lived task, and starts again each one that dies."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from bot.base.clock import Clock
from bot.base.lanes import back_off, unless_cancelled
from bot.kernel.health import Health
from platforms.errors import Misconfigured
from store.engine.database import StoreError

log = logging.getLogger(__name__)

STEADY_SECONDS = 60
"""A part that ran this long before it died is restarted as quickly as the first time."""


class Supervisor:
    def __init__(self, clock: Clock, health: Health) -> None:
        self._clock = clock
        self._health = health
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, name: str, part: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """Keep a part running. While it is down, health reports it under `name`.

        The task ends only when the part returns, or raises `Misconfigured`, which no restart mends.
        """
        task = asyncio.create_task(self._keep_running(name, part), name=name)
        self._tasks.append(task)
        return task

    async def aclose(self) -> None:
        """Stop every part, the last one started first."""
        while self._tasks:
            task = self._tasks.pop()
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def _keep_running(self, name: str, part: Callable[[], Awaitable[None]]) -> None:
        failures = 0
        while True:
            began = self._clock.monotonic()
            try:
                await unless_cancelled(part())
            except Misconfigured:
                raise
            except Exception as error:
                is_outage = isinstance(error, StoreError)
                log.error("Restarting %s after a fault: %s", name, error, exc_info=not is_outage)
                self._health.mark_failing(name, error)
                # A part may fail while it cleans up after being cancelled.
                if (task := asyncio.current_task()) and task.cancelling():
                    return
            else:
                return
            if self._clock.monotonic() - began > STEADY_SECONDS:
                failures = 0
            await self._clock.sleep(back_off(failures).total_seconds())
            failures += 1
            self._health.mark_working(name)
