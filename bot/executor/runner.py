"""Executes queued runs in this process."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import aclosing
from datetime import datetime

from bot.executor.claims import Claim, Claimed
from bot.executor.execution import Execution
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.runs import endings
from store import runs
from store.database import StoreError, Transaction

log = logging.getLogger(__name__)

GRACE_SECONDS = 15
PART = "starting a run"


class Runner:
    """Claims and executes the runs whose origin is on one of `platforms`."""

    def __init__(self, roost: Roost, platforms: Collection[str]) -> None:
        self._roost = roost
        self._platforms = platforms
        self._executions: set[Execution] = set()
        self._stepping = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._stopping = False

    def recover(self, tx: Transaction) -> None:
        """End, or queue again, the runs that the last process left active."""
        for run in runs.all_active(tx):
            endings.abandon(tx, self._roost, run)

    async def run(self) -> None:
        """Drain each agent's queue whenever it changes, with one lane for each of its slots."""

        async def step(lane: tuple[str, int]) -> datetime | None:
            agent_id, _ = lane
            return await self.step(agent_id)

        lanes = self._roost.lanes(PART, step)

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
        claim = Claim(self._roost, self._roost.agents[agent_id], self._platforms)
        return await self._claim_and_execute(claim, claim.take_next)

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

    async def _claim_and_execute(
        self, claim: Claim, take: Callable[[Transaction], Claimed]
    ) -> datetime | None:
        """`take` is the transaction that calls `claim.take_next`."""
        if self._stopping:
            return None
        roost = self._roost
        self._stepping += 1
        self._idle.clear()
        try:
            job = await self._claim(claim, take)
            if not isinstance(job, Job):
                return job
            await self._execute(Execution(job))
            return roost.clock.now()
        finally:
            self._stepping -= 1
            if not self._stepping:
                self._idle.set()

    async def _claim(self, claim: Claim, take: Callable[[Transaction], Claimed]) -> Claimed:
        roost = self._roost
        for prepare in roost.features.preparations:
            try:
                await prepare(roost, claim.agent)
            except Exception:
                log.exception("A preparation for the runs of %s failed", claim.agent.key)
        try:
            claimed = await roost.db.write(take)
        except Exception as error:
            if not claim.run_id:
                raise
            if not isinstance(error, StoreError):
                log.exception("Run %s could not be claimed", claim.run_id)
            await roost.db.write(claim.charge_failure, error)
            return roost.clock.now()
        # A lane reports only when its step returns, which would be after the whole run.
        for slot in range(claim.agent.config.parallel_runs):
            roost.health.mark_working(PART, (claim.agent.id, slot))
        return claimed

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
