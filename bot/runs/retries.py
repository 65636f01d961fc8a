"""Writes that a run must not go on without."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from bot.base.lanes import back_off
from bot.kernel.job import Job
from store.engine.database import StoreError

T = TypeVar("T")


async def retry_write(job: Job, write: Callable[[], Awaitable[T]]) -> T:
    """Repeat a write until the database takes it."""
    failures = 0
    while True:
        try:
            return await write()
        except StoreError:
            await job.roost.clock.sleep(back_off(failures).total_seconds())
            failures += 1
