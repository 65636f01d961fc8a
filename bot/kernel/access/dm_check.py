"""Asks the platform, before each run in a DM, which channels its person is in."""

import asyncio
from collections.abc import Collection
from contextlib import aclosing
from functools import partial

from bot.kernel.access import audiences
from bot.kernel.roost import Roost
from platforms.ids import PersonId
from store import conversations, runs
from store.engine.database import Transaction
from store.features import history
from store.tables import Conversation

PART = "checking who is in a channel"


async def check_access(roost: Roost) -> None:
    """Answer each run that asks. A run asks again if it has had no answer for a few seconds."""
    async with aclosing(roost.lanes(PART, partial(_check, roost))) as lanes:
        with roost.db.listen(audiences.CHECK, lanes.wake):
            await asyncio.Future()


async def _check(roost: Roost, run_id: str) -> None:
    dm = await roost.db.read(_dm_of_queued, run_id)
    if dm and dm.person and dm.agent_id in roost.agents and dm.platform in roost.platforms:
        agent = roost.agents[dm.agent_id]
        joined = await audiences.ask_platform(roost, agent, PersonId(dm.person))
        await roost.db.write(_record, dm, run_id, joined)


def _dm_of_queued(tx: Transaction, run_id: str) -> Conversation | None:
    run = runs.find(tx, run_id)
    return conversations.get(tx, run.conversation_id) if run and run.state == "queued" else None


def _record(tx: Transaction, dm: Conversation, run_id: str, joined: Collection[str]) -> None:
    audiences.drop_lost(tx, dm.id, joined)
    history.record_access(tx, dm.id, run_id, joined)
    tx.notify(runs.QUEUE, dm.agent_id)
