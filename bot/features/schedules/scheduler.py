"""Queues a run for each automation that is due, or whose gathered events may now run."""

from datetime import datetime

from bot.features.schedules import follow_ups
from bot.features.schedules.automations import enqueue, may_run, schedule_of
from bot.features.schedules.triggers import start_gathered
from bot.kernel import timers
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store.engine.database import briefly
from store.engine.transaction import Transaction
from store.features import automations
from store.features.automations import SCHEDULES

NAME = "the scheduler"


async def serve(roost: Roost) -> None:
    await timers.serve(roost, NAME, tick, SCHEDULES)


def tick(tx: Transaction, agent: Agent) -> datetime | None:
    """Queue the agent's due automations, and return when the next one is due.

    Each one's next time is counted from now, so missed times collapse into one run.
    """
    come = []
    for automation in automations.scheduled(tx, agent.id):
        schedule, due = schedule_of(automation), automation.next_due_at
        assert due
        if due > tx.now:
            automation.next_due_at = timers.corrected(tx, automation.id, schedule, due)
        else:
            come.append((automation, schedule, due))
    for automation, schedule, due in briefly(come):
        if automation.is_follow_up:
            follow_ups.on_due(tx, agent, automation)
        elif may_run(tx, agent, automation):
            if timers.take_turn(tx, automation.id, schedule, due):
                enqueue(tx, agent, automation)
            automation.next_due_at = schedule.next_after(tx.now)
    times = [automations.next_due(tx, agent.id), start_gathered(tx, agent)]
    return min(filter(None, times), default=None)
