"""What the scenarios about soul, memory and schedules have in common."""

import json
from uuid import uuid4

from store import runs, sessions
from store.engine import snapshots
from store.tables import Session
from tests.fakes.model import Call


def reflecting(request):
    return "This is your reflection" in request.prompt


def append(line, reason="They asked."):
    return Call("update_soul", reason=reason, new=line)


def results(model):
    return [json.loads(result) for result in model.requests[-1].results]


async def have_it(team, *calls, place=None, by=None, opening=""):
    """Have the agent make these calls in one turn, and return their results."""
    mark = uuid4().hex[:8]
    team.model.on(f"Please {mark}", *calls, f"Done {mark}")
    await team.say(f"{opening}Please {mark}", place, by)
    await team.post(f"Done {mark}", place)
    await team.settled()
    done = (r for r in reversed(team.model.requests) if f"Please {mark}" in r.text)
    return [json.loads(each) if each.startswith("{") else each for each in next(done).results]


async def end_sessions(team):
    def close_sessions(tx):
        for session in snapshots.every(tx, Session, archived_at=None):
            sessions.archive(tx, session)

    await team.settled()
    await team.roost.db.write(close_sessions)


async def system_prompt(team, place=None, by=None, opening=""):
    """The instructions that a new session gets. One under way keeps those that it began with."""
    await end_sessions(team)
    await have_it(team, place=place, by=by, opening=opening)
    return team.model.requests[-1].system


async def queued(team, kind):
    def found(tx):
        agents = team.roost.agents
        return [r for a in agents for r in runs.open_runs(tx, a.id) if r.kind == kind]

    return await team.stored(found)
