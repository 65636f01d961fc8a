"""Queues each agent's reflection at the times that its config gives."""

from datetime import datetime, time

from bot.base.times.schedule import Schedule
from bot.features.reflection import reflecting
from bot.kernel import timers
from bot.kernel.access.reach import reach_of
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store.engine.transaction import Transaction
from store.features import feedback, reflections

NAME = "the reflection timer"


async def serve(roost: Roost) -> None:
    await timers.serve(roost, NAME, tick)


def tick(tx: Transaction, agent: Agent) -> datetime | None:
    """Queue a reflection if one is due and there is news. Return when the next is due."""
    stored = reflections.schedule_of(tx, agent.id)
    setting = f"{agent.config.reflection!r} in {agent.config.timezone}"
    if stored.setting != setting:
        stored.setting = setting
        stored.next_due_at = None
        if schedule := _configured(agent, tx.now):
            stored.schedule = schedule.to_json()
            stored.next_due_at = schedule.next_after(tx.now)
    elif due := stored.next_due_at:
        schedule = Schedule.from_json(stored.schedule)
        if due > tx.now:
            stored.next_due_at = timers.corrected(tx, agent.id, schedule, due)
        else:
            if _has_news(tx, agent) and timers.take_turn(tx, agent.id, schedule, due):
                reflecting.enqueue(tx, agent)
            stored.next_due_at = schedule.next_after(tx.now)
    return stored.next_due_at


def _has_news(tx: Transaction, agent: Agent) -> bool:
    since = reflections.last_began(tx, agent.id)
    # Main's sight is seldom current at this hour. What it last had is a good enough guess.
    last = reach_of(tx, agent, agent.main(tx))
    reach = last.including(*last.withheld)
    return reflections.has_news(tx, agent.id, reach.sources) or bool(
        feedback.readable_comments(tx, reach, 1, since)
    )


def _configured(agent: Agent, now: datetime) -> Schedule | None:
    when = agent.config.reflection
    if when is None:
        return None
    if isinstance(when, time):
        return Schedule.daily(when, agent.zone)
    return Schedule.interval(when, agent.zone, now)
