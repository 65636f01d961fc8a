"""What the tests of who sees what share."""

import asyncio
import json

from store import sights


async def finds(team, word, place=None, by=None):
    """Whether a search from this place finds the line that starts with this word."""
    result = await team.use("read_conversations", place, by, query=word)
    return f"{word} is the news" in json.dumps(result)


async def changed(team, change):
    """Make a change that has an event, and wait until Roost has heard of it."""
    heard = asyncio.Event()
    with team.roost.db.listen(sights.EXPIRED, lambda _: heard.set()):
        await change
        await team.soon(heard)


async def leaves(team, person, place):
    await changed(team, team.chat.leave(person, place))
