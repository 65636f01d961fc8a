"""Waiting for a channel's import."""

from store import messages
from store.features import history
from store.messages import PostKey


def progress(team, tx, place=None):
    return history.find_import(tx, team.id(place or team.garden))


async def imported(team, place=None):
    await team.stored(lambda tx: (found := progress(team, tx, place)) and found.is_done)


async def heard(team, text, place, by=None, **more):
    said = await team.say(text, place, by, **more)
    await team.stored(
        lambda tx: messages.behind(tx, PostKey(team.chat.name, place.channel, said.id))
    )
    return said
