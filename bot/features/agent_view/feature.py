"""The service that keeps each thread's native status in step with its run."""

import asyncio

from bot.config import Config
from bot.features.agent_view.statuses import Statuses
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost


def build(config: Config) -> Feature:
    return Feature(services={"the status of threads": keep_statuses})


async def keep_statuses(roost: Roost) -> None:
    async with asyncio.TaskGroup() as tasks:
        for platform in roost.platforms.values():
            if platform.thread_status:
                tasks.create_task(Statuses(roost, platform.name, platform.thread_status).keep())
