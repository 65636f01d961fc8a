"""Looks up the names of the owners that the config lists, once a day."""

import asyncio
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import partial

from bot.kernel.roost import Roost
from platforms.errors import PlatformError
from store.features import history

PART = "looking up the names of owners"
EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=2)


async def keep_names(roost: Roost) -> None:
    async with aclosing(roost.lanes(PART, partial(_look_up, roost))) as lanes:
        for platform in roost.platforms:
            lanes.wake(platform)
        await asyncio.Future()


async def _look_up(roost: Roost, platform: str) -> datetime:
    await roost.health.first_connection[platform].wait()
    listed = dict.fromkeys(owner for agent in roost.agents for owner in agent.config.owners)
    has_all = True
    for id in (each for each in listed if each.platform == platform):
        try:
            name = await roost.platforms[platform].name_of(id.native)
        except PlatformError:
            name = id.native
        if name == id.native:
            has_all = False
        elif name != await roost.db.read(history.known_name, id):
            await roost.db.write(history.set_name, id, name, is_channel=False)
    return roost.clock.now() + (EVERY if has_all else RETRY_AFTER)
