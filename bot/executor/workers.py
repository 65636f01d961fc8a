"""Runs on PostgreSQL, where worker processes execute what the leading process hands them."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from typing import Any, NoReturn, cast

from bot.base.clock import Clock
from bot.base.wording import counted
from bot.executor.claims import Claim, Claimed
from bot.executor.runner import Runner
from bot.kernel.agents import Agent
from bot.kernel.choices import choices_for
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.runs import endings
from platforms.registry import spec_of
from store import runs
from store.engine import postgres, postgres_jobs
from store.engine.database import Database, InUse, StoreError
from store.engine.postgres import Postgres
from store.engine.transaction import Transaction
from store.tables import Conversation, Run

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2
TIDY_EVERY = 300
"""One sweep in this many always writes, to delete old jobs and wake-ups."""
SWEEP_PART = "looking for lost workers"
RETRY_SECONDS = 1


async def lead(
    database: Database,
    clock: Clock,
    stop: asyncio.Event,
    serve: Callable[[], Coroutine[Any, Any, None]],
    *,
    stand_by: bool,
) -> None:
    """Call `serve` once no other process holds the chat connections, unless `stop` comes first."""
    standing_by = False
    while not stop.is_set():
        async with AsyncExitStack() as stack:
            try:
                holding = await stack.enter_async_context(cast(Postgres, database).leading())
            except StoreError:
                if not standing_by:
                    raise
                holding = None
            if holding:
                await _while_leading(holding, asyncio.create_task(serve()))
                return
        if not stand_by:
            raise InUse("Another Roost holds this database's connections. Stop it first.")
        if not standing_by:
            log.info("Another Roost holds the chat connections. Standing by to take over.")
        standing_by = True
        await clock.wait(stop, clock.now() + timedelta(seconds=RETRY_SECONDS))


async def _while_leading(holding: asyncio.Task[NoReturn], serving: asyncio.Task[None]) -> None:
    """Serve until the lead is lost, then stop at once: another process may already be posting."""
    done, _ = await asyncio.wait([serving, holding], return_when=asyncio.FIRST_COMPLETED)
    serving.cancel()
    await asyncio.wait([serving])
    (serving if serving in done else holding).result()


class Dispatcher(Runner):
    """Hands runs to the workers, and executes them itself while there are none."""

    def __init__(self, roost: Roost) -> None:
        super().__init__(roost, set(roost.platforms))
        self._claims: dict[Claim, str | None] = {}
        """The token of each claim that this process is executing."""

    def recover(self, tx: Transaction) -> None:
        """End or requeue the runs that neither this process nor a living worker is executing."""
        for run in self._lost(tx):
            log.warning("Run %s has lost the process that was executing it", run.id)
            endings.abandon(tx, self._roost, run)

    async def run(self) -> None:
        db = cast(Postgres, self._roost.db)
        async with db.following(), asyncio.TaskGroup() as tasks:
            tasks.create_task(super().run())
            for sweeps in count(1):
                await self._roost.clock.sleep(SWEEP_SECONDS)
                await self._sweep_if_needed(tidy=sweeps % TIDY_EVERY == 0)

    async def step(self, agent_id: str) -> datetime | None:
        claim = Claim(self._roost, self._roost.agents[agent_id], self._platforms)

        def take(tx: Transaction) -> Claimed:
            claimed = claim.take_next(tx, partial(_hand_over, tx, claim.agent))
            if isinstance(claimed, Job):
                self._claims[claim] = claimed.run.claim
                runs.record_job(claimed.run, None)
            return claimed

        try:
            started = await self._claim_and_start(claim, take)
        except BaseException:
            self._claims.pop(claim, None)
            raise
        if not isinstance(started, asyncio.Task):
            self._claims.pop(claim, None)
            return started
        started.add_done_callback(lambda _: self._claims.pop(claim))
        return claim.look_again

    async def _sweep_if_needed(self, *, tidy: bool) -> None:
        """Sweep without raising, since that would cancel the runs that this process executes."""
        db, health = self._roost.db, self._roost.health
        try:
            # An empty write succeeds even on a full disk, and would pass for health.
            if tidy or await db.read(self._needs_sweep):
                await db.write(self._sweep)
        except StoreError:
            pass
        except Exception as error:
            log.exception("The search for lost workers failed")
            health.mark_failing(SWEEP_PART, error)
        else:
            health.mark_working(SWEEP_PART)

    def _lost(self, tx: Transaction) -> list[Run]:
        jobs, own = postgres_jobs.live(tx), self._claims.copy().values()
        active = runs.all_active(tx)
        return [run for run in active if run.job_id not in jobs and run.claim not in own]

    def _needs_sweep(self, tx: Transaction) -> bool:
        return bool(self._lost(tx) or postgres_jobs.agents_waiting(tx))

    def _sweep(self, tx: Transaction) -> None:
        self.recover(tx)
        # The worker that a queued run was handed to may have gone without claiming it.
        for agent_id in postgres_jobs.agents_waiting(tx):
            tx.notify(runs.QUEUE, agent_id)
        postgres_jobs.forget_orphans(tx)
        postgres.forget_old_wakeups(tx)


class Worker(Runner):
    """Executes one run for each job. The run's end wakes the dispatcher for the next."""

    def __init__(self, roost: Roost, at_once: int | None) -> None:
        super().__init__(roost, roost.config.platforms)
        self._database = cast(Postgres, roost.db)
        self._at_once = at_once or sum(agent.config.parallel_runs for agent in roost.agents)

    async def serve(self, stop: asyncio.Event) -> None:
        async with self._database.following():
            working = asyncio.create_task(self.run())
            working.add_done_callback(lambda _: stop.set())
            await stop.wait()
            working.cancel()
            await self.stop()
            with suppress(asyncio.CancelledError, StoreError):
                await working

    async def run(self) -> None:
        await self._roost.runtimes.warm()
        log.info("Working on up to %s at once", counted(self._at_once, "run"))
        while not self._stopping:
            try:
                await postgres_jobs.work(self._database, self._drain, self._at_once)
            except StoreError as error:
                log.warning("%s", error)
            await self._roost.clock.sleep(RETRY_SECONDS)

    async def _drain(self, agent_id: str, job_id: int) -> None:
        if agent_id not in self._roost.agents:
            log.error("This worker's config lacks an agent. Give every process the same config.")
            return
        claim = Claim(self._roost, self._roost.agents[agent_id], self._platforms)

        def take(tx: Transaction) -> Claimed:
            # The run may be the first in a channel that the bot has just been invited to.
            self._roost.agents.follow(tx)
            claim.agent = self._roost.agents[agent_id]
            claimed = claim.take_next(tx, partial(_needs_connection, claim.agent))
            if isinstance(claimed, Job):
                runs.record_job(claimed.run, job_id)
            if claim.look_again == tx.now:
                # Another run could go at once, and only the dispatcher hands runs out.
                tx.notify(runs.QUEUE, agent_id)
            return claimed

        try:
            started = await self._claim_and_start(claim, take)
        except StoreError as error:
            log.warning("%s", error)
            return
        if isinstance(started, asyncio.Task):
            await started


def _hand_over(tx: Transaction, agent: Agent, conversation: Conversation) -> bool:
    """Ask a worker to claim the agent's next run. False if this process must execute it."""
    if _needs_connection(agent, conversation) or not postgres_jobs.any_worker(tx):
        return False
    postgres_jobs.defer(tx, agent.id)
    return True


def _needs_connection(agent: Agent, conversation: Conversation) -> bool:
    """Whether the run needs the terminal or a connected machine, which no worker can reach."""
    is_local = spec_of(conversation.platform).is_local
    return is_local or bool(choices_for(agent, conversation).machine)
