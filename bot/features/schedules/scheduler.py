"""Turns due times into queued runs. It keeps nothing in memory, and executes nothing."""

import asyncio
from contextlib import aclosing
from datetime import datetime, time, timedelta

from bot.base.lanes import Lanes
from bot.base.times.schedule import Schedule
from bot.base.wording import literal
from bot.features.reflection import reflecting
from bot.features.schedules.automations import enqueue, obstacle_to, pause, schedule_of
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store import automations, receipts, reflections
from store.automations import SCHEDULES
from store.database import Transaction

LONGEST_SLEEP = timedelta(minutes=5)
"""Timers stand still while the machine sleeps, and know nothing of a clock that is set."""


async def serve(roost: Roost) -> None:
    lanes: Lanes[str] = Lanes(roost.clock, lambda id: roost.db.write(tick, roost.agents[id]))

    def wake(agent_id: str) -> None:
        if agent_id in roost.agents:
            lanes.wake(agent_id)

    async with aclosing(lanes):
        with roost.db.listen(SCHEDULES, wake):
            for agent in roost.agents:
                wake(agent.id)
            await asyncio.Future()


def tick(tx: Transaction, agent: Agent) -> datetime | None:
    """Enqueue what is due, and return when to look again.

    The next time is counted from now, so missed times collapse into one.
    """
    ahead = [due for due in (_automate(tx, agent), _reflect(tx, agent)) if due]
    return min(*ahead, tx.now + LONGEST_SLEEP) if ahead else None


def _automate(tx: Transaction, agent: Agent) -> datetime | None:
    for automation in automations.due(tx, agent.id):
        assert automation.next_due_at
        if obstacle := obstacle_to(tx, agent, automation):
            pause(tx, automation, obstacle)
            paused = f"Your automation **{literal(automation.name)}** is paused. {obstacle}"
            posts.tell(tx, agent, automation.author, paused)
            continue
        if _first_time(tx, automation.id, automation.next_due_at):
            enqueue(tx, agent, automation)
        automation.next_due_at = schedule_of(automation).next_after(tx.now)
    return automations.next_due(tx, agent.id)


def _reflect(tx: Transaction, agent: Agent) -> datetime | None:
    row, when = reflections.schedule_of(tx, agent.id), agent.config.reflection
    if row.setting != (setting := f"{when!r} in {agent.config.timezone}"):
        row.setting, row.next_due_at = setting, None
        if when is not None:
            schedule = (
                Schedule.daily(when, agent.zone)
                if isinstance(when, time)
                else Schedule.interval(when, agent.zone, tx.now)
            )
            row.schedule, row.next_due_at = schedule.to_json(), schedule.next_after(tx.now)
    elif (due := row.next_due_at) and due <= tx.now:
        if reflections.has_news(tx, agent.id) and _first_time(tx, agent.id, due):
            reflecting.enqueue(tx, agent)
        row.next_due_at = Schedule.from_json(row.schedule).next_after(tx.now)
    return row.next_due_at


def _first_time(tx: Transaction, schedule_id: str, due: datetime) -> bool:
    return receipts.first_time(tx, f"due:{schedule_id}:{due.timestamp():.0f}")
