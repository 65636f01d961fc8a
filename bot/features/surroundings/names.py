"""Looks up the names of the channels and owners that the config lists, once a day."""

import asyncio
from contextlib import aclosing
from datetime import datetime, timedelta
from functools import partial

from bot.kernel.roost import Roost
from platforms.errors import PlatformError
from platforms.ids import ChannelId, PersonId
from store.features import history

PART = "looking up the names of channels"
EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(minutes=2)


async def keep_names(roost: Roost) -> None:
    async with aclosing(roost.lanes(PART, partial(_look_up, roost))) as lanes:
        for platform in roost.platforms:
            lanes.wake(platform)
        await asyncio.Future()


async def _look_up(roost: Roost, platform: str) -> datetime:
    await roost.health.first_connection[platform].wait()
    listed: dict[ChannelId | PersonId, None] = {}
    for agent in roost.agents:
        config = agent.config
        listed |= dict.fromkeys((*config.home, *config.listed_guest, *config.reads, *config.owners))
    has_all = True
    for id in (each for each in listed if each.platform == platform):
        try:
            name = await roost.platforms[platform].name_of(id.native)
        except PlatformError:
            name = id.native
        if name == id.native:
            # Ask again soon, since the bot may yet be invited to the channel.
            has_all = False
        elif name != await roost.db.read(history.known_name, id):
            await roost.db.write(history.set_name, id, name, is_channel=isinstance(id, ChannelId))
    return roost.clock.now() + (EVERY if has_all else RETRY_AFTER)
