"""Timers for work that is due at set times. Due times live in the database, not in memory."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, aclosing
from datetime import datetime, timedelta

from bot.base.times.schedule import Schedule
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store import receipts
from store.engine.transaction import Transaction

LONGEST_SLEEP = timedelta(minutes=5)
"""A sleep does not notice that the machine was suspended or its clock set, so none is longer."""

Tick = Callable[[Transaction, Agent], datetime | None]
"""Does what is due for one agent, and returns its next due time, if it has one.

Where much can be due at once, it does a part `briefly`, and returns a time that has come.
"""


async def serve(roost: Roost, name: str, tick: Tick, topic: str | None = None) -> None:
    """Call `tick` for each agent: at the start, at each due time, and when `topic` names it.

    While a tick keeps raising, health shows it under `name`.
    """

    async def step(agent_id: str) -> datetime | None:
        due = await roost.db.write_in_background(tick, roost.agents[agent_id])
        return min(due, roost.clock.now() + LONGEST_SLEEP) if due else None

    lanes = roost.lanes(name, step)

    def wake(agent_id: str) -> None:
        if agent_id in roost.agents:
            lanes.wake(agent_id)

    async with aclosing(lanes):
        with ExitStack() as listening:
            if topic:
                listening.enter_context(roost.db.listen(topic, wake))
            for agent in roost.agents:
                wake(agent.id)
            await asyncio.Future()


def take_turn(tx: Transaction, timer_id: str, schedule: Schedule, due: datetime) -> bool:
    """Record that a due time has come, and return whether its work should be done.

    When the clock is set back, a time can come twice. "Every day at 9" then runs only the first
    time, while "every 10 minutes" keeps its pace.
    """
    return schedule.is_frequent or receipts.first_time(tx, _receipt(timer_id, due))


def corrected(tx: Transaction, timer_id: str, schedule: Schedule, due: datetime) -> datetime:
    """Return a future due time, moved earlier if the clock was set back since it was worked out."""
    sooner = schedule.next_after(tx.now)
    if sooner and schedule.is_frequent:
        # Keep `due` if only one time lies before it: that one ran a moment ago.
        following = schedule.next_after(sooner)
        return sooner if following and following < due else due
    while sooner and sooner < due and receipts.exists(tx, _receipt(timer_id, sooner)):
        sooner = schedule.next_after(sooner)
    return min(sooner or due, due)


def _receipt(timer_id: str, due: datetime) -> str:
    return f"due:{timer_id}:{due.timestamp():.0f}"
