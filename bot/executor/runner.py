"""Executes queued runs in this process."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing
from datetime import datetime

from bot.base.lanes import Lanes
from bot.executor.claims import claim_next
from bot.executor.execution import Execution
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.runs import endings
from store import runs
from store.database import Transaction

GRACE_SECONDS = 15

Claimed = Job | datetime | None


class Runner:
    def __init__(self, roost: Roost, platforms: Collection[str]) -> None:
        self._roost = roost
        self._platforms = platforms
        self._executions: set[Execution] = set()
        self._stepping = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._stopping = False

    def recover(self, tx: Transaction) -> None:
        """Settle what the last process left active."""
        for run in runs.all_active(tx):
            endings.abandon(tx, self._roost, run)

    async def run(self) -> None:
        """Drain each agent's queue whenever it changes, with one lane for each of its slots."""
        lanes: Lanes[tuple[str, int]] = Lanes(self._roost.clock, lambda key: self.step(key[0]))

        def wake(agent_id: str) -> None:
            if agent_id in self._roost.agents:
                for slot in range(self._roost.agents[agent_id].config.parallel_runs):
                    lanes.wake((agent_id, slot))

        async with aclosing(lanes):
            with self._roost.db.listen(runs.QUEUE, wake):
                for agent in self._roost.agents:
                    wake(agent.id)
                await asyncio.Future()

    async def step(self, agent_id: str) -> datetime | None:
        """Claim and execute one run. Returns when to look again, or None to wait for a wake-up."""
        agent = self._roost.agents[agent_id]
        return await self._take(lambda tx: claim_next(tx, self._roost, agent, self._platforms))

    async def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Claim nothing more, let active runs finish for a while, and interrupt the rest."""
        self._stopping = True
        clock = self._roost.clock
        finished = asyncio.create_task(self._idle.wait())
        patience = asyncio.create_task(clock.sleep(grace))
        await asyncio.wait([finished, patience], return_when=asyncio.FIRST_COMPLETED)
        patience.cancel()
        for execution in self._executions:
            execution.interrupt()
        await finished

    async def _take(self, claim: Callable[[Transaction], Claimed]) -> datetime | None:
        if self._stopping:
            return None
        roost = self._roost
        self._stepping += 1
        self._idle.clear()
        try:
            job = await roost.db.write(claim)
            if not isinstance(job, Job):
                return job
            await self._execute(Execution(job))
            return roost.clock.now()
        finally:
            self._stepping -= 1
            if not self._stepping:
                self._idle.set()

    async def _execute(self, execution: Execution) -> None:
        if self._stopping:
            execution.interrupt()
        self._executions.add(execution)
        try:
            await execution.run()
        finally:
            self._executions.remove(execution)


def runner_for(roost: Roost) -> Runner:
    """The runner of the process that holds the chat connections."""
    if roost.config.database_url:
        from bot.executor.workers import Dispatcher

        return Dispatcher(roost)
    return Runner(roost, set(roost.platforms))
