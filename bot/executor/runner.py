"""Executes queued runs in this process."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from datetime import datetime

from bot.base.lanes import unless_cancelled
from bot.executor.claims import Claim, Claimed
from bot.executor.execution import Execution
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.runs import endings
from store import runs
from store.engine.database import StoreError
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

GRACE_SECONDS = 15
PART = "starting a run"


class Runner:
    """Claims and executes the runs whose origin is on one of `platforms`."""

    def __init__(self, roost: Roost, platforms: Collection[str]) -> None:
        self._roost = roost
        self._platforms = platforms
        self._executions: dict[asyncio.Task[None], Execution] = {}
        self._claiming = 0
        self._idle = asyncio.Event()
        self._idle.set()
        self._stopping = False

    def recover(self, tx: Transaction) -> None:
        """End, queue again or park the runs that the last process left active."""
        for run in runs.all_active(tx):
            endings.abandon(tx, self._roost, run)

    async def run(self) -> None:
        """Look at an agent's queue whenever it changes. Each claimed run gets a task of its own."""
        lanes = self._roost.lanes(PART, self.step)

        def wake(agent_id: str) -> None:
            if agent_id in self._roost.agents:
                lanes.wake(agent_id)

        try:
            async with aclosing(lanes):
                with self._roost.db.listen(runs.QUEUE, wake):
                    for agent in self._roost.agents:
                        wake(agent.id)
                    await asyncio.Future()
        finally:
            for task in self._executions:
                task.cancel()
            await asyncio.gather(*self._executions, return_exceptions=True)

    async def step(self, agent_id: str) -> datetime | None:
        """Claim and start one run. Returns when to look again, or None to wait for a wake-up."""
        claim = Claim(self._roost, self._roost.agents[agent_id], self._platforms)
        started = await self._claim_and_start(claim, claim.take_next)
        return claim.look_again if isinstance(started, asyncio.Task) else started

    async def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Claim nothing more, and park each run that can be. The rest have a while to finish."""
        self._stopping = True
        for execution in self._executions.values():
            execution.pause()
        clock = self._roost.clock
        finished = asyncio.create_task(self._idle.wait())
        patience = asyncio.create_task(clock.sleep(grace))
        await asyncio.wait([finished, patience], return_when=asyncio.FIRST_COMPLETED)
        patience.cancel()
        for execution in self._executions.values():
            execution.interrupt()
        await finished

    async def _claim_and_start(
        self, claim: Claim, take: Callable[[Transaction], Claimed]
    ) -> asyncio.Task[None] | datetime | None:
        """Return the task that executes the claimed run, or else when to look again.

        `take` is the transaction that calls `claim.take_next`.
        """
        if self._stopping:
            return None
        self._claiming += 1
        self._idle.clear()
        try:
            job = await self._claim(claim, take)
            return self._start(job) if isinstance(job, Job) else job
        finally:
            self._claiming -= 1
            self._note_if_idle()

    async def _claim(self, claim: Claim, take: Callable[[Transaction], Claimed]) -> Claimed:
        roost = self._roost
        for prepare in roost.features.preparations:
            try:
                await prepare(roost, claim.agent)
            except Exception:
                log.exception("A preparation for the runs of %s failed", claim.agent.key)
        try:
            return await roost.db.write_for(claim.agent.id, take)
        except Exception as error:
            if not claim.run_id:
                raise
            if not isinstance(error, StoreError):
                log.exception("Run %s could not be claimed", claim.run_id)
            await roost.db.write(claim.charge_failure, error)
            return roost.clock.now()

    def _start(self, job: Job) -> asyncio.Task[None]:
        execution = Execution(job)
        if self._stopping:
            execution.interrupt()
        task = asyncio.create_task(self._execute(job, execution))
        self._executions[task] = execution
        task.add_done_callback(self._forget)
        return task

    async def _execute(self, job: Job, execution: Execution) -> None:
        """If the execution itself fails, end or requeue its run, which would else keep its slot."""
        try:
            await unless_cancelled(execution.run())
        except Exception:
            log.exception("The execution of run %s failed", job.run.id)
            with suppress(runs.ClaimLost):
                await job.write(lambda tx, run: endings.abandon(tx, self._roost, run))

    def _forget(self, task: asyncio.Task[None]) -> None:
        del self._executions[task]
        self._note_if_idle()
        if not task.cancelled() and (error := task.exception()):
            log.error("A run could not be ended", exc_info=error)

    def _note_if_idle(self) -> None:
        if not self._claiming and not self._executions:
            self._idle.set()


def runner_for(roost: Roost) -> Runner:
    """The runner of the process that holds the chat connections."""
    if roost.config.database_url:
        from bot.executor.workers import Dispatcher

        return Dispatcher(roost)
    return Runner(roost, set(roost.platforms))
