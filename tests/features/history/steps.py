"""Waiting for a channel's import."""

from store import history


def progress(team, tx, place=None):
    return history.find_import(tx, team.id(place or team.garden))


async def imported(team, place=None):
    await team.stored(lambda tx: (found := progress(team, tx, place)) and found.is_done)
