"""Watches one run from its claim until it ends or is parked."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from itertools import count

from bot.base.lanes import back_off
from bot.executor import rollover
from bot.executor.deadline import Deadline
from bot.executor.finishing import PARKED, TOO_LONG, Finish
from bot.executor.saving import Preview, save_preview
from bot.executor.steering import Steering
from bot.executor.stream import Stream
from bot.executor.turns import Turns
from bot.kernel.job import Job, Showing
from bot.runs import allowance, endings, reach_check
from bot.runs.endings import Ending
from bot.runtimes import protocol
from platforms.registry import spec_of
from store import runs, sights, workspaces
from store.engine.database import StoreError

log = logging.getLogger(__name__)

PREVIEW_SECONDS = 1
"""The time between previews, and before the first, so that a fast answer is a single post."""
RETRY_SECONDS = 1
STOP_SECONDS = 30
TRIES_BEFORE_LAST_RESORT = 3
ENDING_PART = "ending a run"


class Execution:
    """Lets a run take its turns, saves its progress, cuts it short if it must, and ends it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._clock = job.roost.clock
        self._stream = Stream(job.run.id, job.roost.redact)
        self._turns = Turns(job, self._stream, self._on_event)
        self._deadline = Deadline(self._clock, job.kind.time_limit)
        job.show_progress = self._deadline.note_progress
        job.count_usage = self._stream.count
        self._steering = Steering(job, self._deadline.note_progress)
        self._woken = asyncio.Event()
        self._saved_at = self._clock.monotonic()
        self._has_unsaved = True
        self._has_orders = False
        """There may be a stop, a steer or a card to read."""
        self._interrupted = False
        self._budget_notice: str | None = None
        self._fault_logged = False
        self._showing: Showing | None = None
        """The card on which the run is to be parked."""
        self._stream.go_on_from(job.contents.written)
        # The terminal's user leaves with the process, and a machine's turn is not in this one.
        is_elsewhere = job.choices.machine or spec_of(job.conversation.platform).is_local
        if not is_elsewhere and job.runtime.abilities.resumes:
            job.park_on = self._park_on

    async def run(self) -> None:
        """Return once the run has ended or is parked, whatever fails on the way."""
        job = self._job
        log.info("Run %s of %s began (%s)", job.run.id, job.agent.key, job.run.kind)
        cut_short: Ending | None = None
        error: BaseException | None = None
        db = job.roost.db
        with (
            db.listen(runs.CONTROL, self._on_control),
            db.listen(sights.EXPIRED, self._on_access_changed),
            db.listen(workspaces.HOLDS_MORE, self._on_workspace_changed),
        ):
            turns = asyncio.create_task(self._turns.take())
            turns.add_done_callback(lambda _: self._woken.set())
            try:
                cut_short = await self._watch(turns)
            except runs.ClaimLost:
                cut_short = endings.RESTARTED
            except Exception as fault:
                error = fault
            finally:
                turns.cancel()
                await asyncio.wait([turns], timeout=STOP_SECONDS)
                await self._steering.close(STOP_SECONDS)
        if turns.done() and not turns.cancelled():
            error = turns.exception() or error
        if error and not isinstance(error, protocol.RuntimeFailure | runs.ClaimLost | StoreError):
            log.error("Run %s failed", job.run.id, exc_info=error)
        try:
            finish = Finish(job, self._stream, self._steering, cut_short, error, self._showing)
            await self._end(finish)
        finally:
            job.roost.health.mark_working(ENDING_PART, job.run.id)

    def interrupt(self) -> None:
        """End the run now, since this process is stopping."""
        self._interrupted = True
        self._woken.set()

    def pause(self) -> None:
        """Park the run at its next safe point, if it can be, since this process is stopping."""
        if self._job.park_on:
            self._turns.is_pausing = True
            self._woken.set()

    def _park_on(self, showing: Showing) -> None:
        self._showing = showing
        self._woken.set()

    def _on_event(self, event: protocol.Event) -> None:
        if not isinstance(event, protocol.Notice):
            self._deadline.note_progress()
        if isinstance(event, protocol.Started):
            self._steering.open()
        if self._stream.too_long or self._turns.is_pausing:
            self._woken.set()
        only_alive = isinstance(event, protocol.Progress) and not event.characters
        if not self._has_unsaved and not only_alive:
            self._has_unsaved = True
            self._woken.set()

    def _on_control(self, run_id: str) -> None:
        if run_id == self._job.run.id:
            self._has_orders = True
            self._steering.wake()
            self._woken.set()

    def _on_access_changed(self, platform: str) -> None:
        self._job.is_reach_outdated = True
        self._woken.set()

    def _on_workspace_changed(self, name: str) -> None:
        """A run beside this one may have read, into their workspace, what this one may not."""
        if name == self._job.turn.workspace.audience:
            self._on_access_changed(name)

    async def _watch(self, turns: asyncio.Task[None]) -> Ending | None:
        """Return None when the turns are over, or the reason to cut them short."""
        while True:
            await self._wait_for_work()
            if self._stream.too_long:
                return TOO_LONG
            if ending := await self._check_reach():
                return ending
            if turns.done():
                return (
                    endings.failed_inside(asyncio.CancelledError()) if turns.cancelled() else None
                )
            if self._showing or (self._turns.is_pausing and self._turns.is_at_safe_point):
                self._stream.drop_unfinished_text()
                return PARKED
            if self._interrupted:
                return endings.RESTARTED
            try:
                if ending := await self._read_orders() or await self._save_progress():
                    return ending
            except runs.ClaimLost:
                raise
            except Exception as error:
                self._log_fault(error)
                await self._wait(RETRY_SECONDS)
                self._woken.set()

    async def _check_reach(self) -> Ending | None:
        """Give the ending if the run holds something that it must not show."""
        job = self._job
        if not self._interrupted:
            with suppress(StoreError):  # Nothing is shown either until the database is back.
                await reach_check.keep_current(job)
        if not (job.is_lost and self._turns.started):
            return None
        run = await job.roost.db.read(runs.held, job.run)
        return endings.stopped(run.stopped_by) if run.stopped_by else None

    async def _wait_for_work(self) -> None:
        """Wait to be woken, or until a save or the deadline is due."""
        save_at = self._saved_at + PREVIEW_SECONDS if self._has_unsaved else None
        moments = [moment for moment in (save_at, self._deadline.at) if moment is not None]
        await self._wait(min(moments) - self._clock.monotonic() if moments else None)

    async def _wait(self, seconds: float | None) -> None:
        until = None if seconds is None else self._clock.now() + timedelta(seconds=seconds)
        await self._clock.wait(self._woken, until)
        self._woken.clear()

    async def _read_orders(self) -> Ending | None:
        """Give the ending if the run has been stopped, or is past its deadline."""
        if not self._has_orders and not self._deadline.has_passed:
            return None
        # Cleared first, since another order may come during the read.
        self._has_orders = False
        try:
            run = await self._job.roost.db.read(runs.held, self._job.run)
        except Exception:
            self._has_orders = True
            raise
        if run.stopped_by:
            return endings.stopped(run.stopped_by)
        self._deadline.note_waiting(run.state == "waiting")
        return self._deadline.ending if self._deadline.has_passed else None

    async def _save_progress(self) -> Ending | None:
        """Save a preview if one is due. Gives the ending if the day's allowance is spent."""
        job, stream, now = self._job, self._stream, self._clock.monotonic()
        if not self._has_unsaved or now < self._saved_at + PREVIEW_SECONDS:
            return None
        self._has_unsaved = False
        self._saved_at = now
        try:
            percent = rollover.context_percent(job, stream)
            preview = Preview(stream.text(whole=False), stream.activity, stream.has_acted, percent)
            run = await job.save(save_preview, job, stream.records(whole=False), preview)
        except Exception:
            self._has_unsaved = True
            raise
        if run.stopped_by:
            return endings.stopped(run.stopped_by)
        # A spent budget is acted on one save late, to spare a run that is about to finish.
        if self._budget_notice:
            return Ending("failed", self._budget_notice)
        if allowance.is_limited(job.agent):
            self._budget_notice = await job.roost.db.read(
                allowance.why_run_is_spent, job.agent, run
            )
        return None

    async def _end(self, finish: Finish) -> None:
        """Write the ending. If it keeps failing, each further try is followed by the last resort.

        While the database is down both fail, so the full ending is written when it is back.
        """
        job = self._job
        state: str
        for failures in count(1):
            try:
                try:
                    state = await finish.write()
                except runs.ClaimLost:
                    raise
                except Exception as error:
                    self._log_fault(error)
                    if failures < TRIES_BEFORE_LAST_RESORT:
                        continue
                    state = await finish.write_last_resort(error)
            except runs.ClaimLost:
                state = "taken away"
            except Exception as error:
                if self._interrupted:
                    return  # The next start finds it active, and gives it its notice.
                if not isinstance(error, StoreError):
                    job.roost.health.mark_failing(ENDING_PART, error, job.run.id)
                self._woken.clear()
                await self._wait(back_off(failures - TRIES_BEFORE_LAST_RESORT).total_seconds())
                continue
            log.info("Run %s of %s is %s", job.run.id, job.agent.key, state)
            return

    def _log_fault(self, error: Exception) -> None:
        """Log the first fault that will be retried. The store logs its own outages."""
        if not self._fault_logged and not isinstance(error, StoreError):
            self._fault_logged = True
            log.error("Run %s met a fault, and is trying again", self._job.run.id, exc_info=error)
