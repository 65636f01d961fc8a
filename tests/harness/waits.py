"""Waiting for Roost to reach a state that shows in no post."""

from store import cursors, runs


async def scanned(team):
    now = team.clock.now()

    def done(tx):
        found = [cursors.find(tx, team.chat.name, c) for c in (team.garden.channel, cursors.DMS)]
        return all(cursor.readable and (now - cursor.scanned_at).days < 1 for cursor in found)

    await team.stored(done)


async def rescanned(team):
    before, name = team.clock.now(), team.chat.name
    await team.chat.drop_sockets()
    await team.stored(lambda tx: cursors.find(tx, name, team.garden.channel).scanned_at > before)


async def queued(team, count):
    agent = team.roost.agents.named("moss").id
    await team.stored(lambda tx: sum(runs.queued_counts(tx, agent).values()) == count)
