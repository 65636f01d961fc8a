"""One run, watched from its claim to its ending. It is also the runtime's `Host`."""

import asyncio
import logging
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count

from bot.base.lanes import back_off
from bot.base.wording import literal
from bot.executor import steering
from bot.executor.stream import Stream, Unsaved
from bot.kernel.attachments import load
from bot.kernel.choices import PLANNER, leave_plan_mode
from bot.kernel.job import Job, add_postscript
from bot.kernel.kinds import CHAT
from bot.runs import cards, endings
from bot.runs.endings import REPLY, Ending
from bot.runs.tool_calls import call_tool
from bot.runtimes import protocol
from bot.runtimes.protocol import Mode, Prompt, RuntimeFailure
from store import conversations, messages, outbox, runs, sessions
from store.database import StoreError, Transaction
from store.tables import Card, Run

log = logging.getLogger(__name__)

NO_PROGRESS = timedelta(minutes=10)
PREVIEW_EVERY = timedelta(seconds=1)
"""Also the wait before the first, so that a fast answer is a single post."""
STOP_SECONDS = 30
ROLLED_OVER = "The next turn starts a new session with the recent messages."


class Execution:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._clock = job.roost.clock
        self._stream = Stream(job.run.id, job.roost.redact)
        self._began = self._progress_at = self._saved_at = self._clock.now()
        self._woken = asyncio.Event()
        self._dirty = True
        self._ordered = False
        """There may be a stop, a steer or a card to read."""
        self._started = self._waiting = self._interrupted = False
        self._steering: asyncio.Task[None] | None = None
        self._steer_again = False

    async def run(self) -> None:
        job = self._job
        log.info("Run %s of %s began (%s)", job.run.id, job.agent.key, job.run.kind)
        with job.roost.db.listen(runs.CONTROL, self._on_control):
            turns = asyncio.create_task(self._converse())
            turns.add_done_callback(lambda _: self._woken.set())
            try:
                cut_short = await self._watch(turns)
            except runs.ClaimLost:
                cut_short = endings.RESTARTED
            finally:
                turns.cancel()
                for task in filter(None, [turns, self._steering]):
                    await asyncio.wait([task], timeout=STOP_SECONDS)
        self._stream.abort_tools()
        await self._finish(cut_short, turns.exception() if _ran_out(turns) else None)

    def interrupt(self) -> None:
        self._interrupted = True
        self._woken.set()

    async def emit(self, event: protocol.Event) -> None:
        self._stream.add(event)
        if not isinstance(event, protocol.Notice):
            self._progress_at = self._clock.now()
        if isinstance(event, protocol.Started) and not self._started:
            await self._job.write(self._start, self._job.runtime.abilities.steers)
            self._started = True
            if self._steer_again:
                self._on_control(self._job.run.id)
        if not self._dirty and not isinstance(event, protocol.Progress):
            self._dirty = True
            self._woken.set()

    async def call_tool(self, call: protocol.ToolCall) -> str:
        return await call_tool(self._job, call)

    async def approve(self, approval: protocol.Approval) -> bool:
        card = await cards.approve(self._job, approval.title, approval.details)
        return card.state == "approved"

    async def ask(self, question: protocol.Question) -> str | None:
        return await cards.ask(self._job, question.question, question.options)

    async def _converse(self) -> None:
        job, stream = self._job, self._stream
        attachments = await load(job.roost.config.data_dir, job.contents.files)
        prompt = Prompt(text=job.turn.prompt.text, attachments=attachments)
        outcome = await job.runtime.run(job.turn.model_copy(update={"prompt": prompt}), self)
        stream.conclude(outcome.answer, keep_narration=job.kind.streams)
        if job.choices.mode != "plan" or job.run.kind != CHAT or not outcome.answer.strip():
            return
        stream.clear_text()
        plan = Card(kind="plan", title="Carry out this plan?", details=outcome.answer)
        planner = filter(None, [job.conversation.choices.get(PLANNER)])
        if (await cards.wait_for(job, plan, also=list(planner))).state != "approved":
            stream.conclude("The plan was not approved, so nothing changed.", keep_narration=False)
            return
        job.choices = replace(job.choices, mode=await job.write(self._leave_plan_mode))
        going_on = {
            "mode": job.choices.mode,
            "prompt": Prompt(text="The plan is approved. Carry it out."),
            "native_id": stream.native_id or job.turn.native_id,
            "history": (*job.turn.history, *stream.transcript),
        }
        outcome = await job.runtime.run(job.turn.model_copy(update=going_on), self)
        stream.conclude(outcome.answer, keep_narration=True)

    async def _watch(self, turns: asyncio.Task[None]) -> Ending | None:
        """Return when the turns are over, or with the reason to cut them short."""
        while True:
            save_at = self._saved_at + PREVIEW_EVERY if self._dirty else None
            deadline, too_long = self._deadline()
            await self._clock.wait(
                self._woken, min(filter(None, [save_at, deadline]), default=None)
            )
            self._woken.clear()
            now = self._clock.now()
            if turns.done():
                return None
            if self._interrupted:
                return endings.RESTARTED
            deadline, too_long = self._deadline()
            overdue = deadline is not None and now >= deadline
            if overdue or self._ordered or (save_at and now >= save_at):
                try:
                    run = await self._save_progress()
                except StoreError:
                    await self._clock.sleep(1)
                    continue
                if run.stopped_by:
                    return endings.stopped(run.stopped_by)
                if self._waiting or run.state == "waiting":
                    self._progress_at = now
                self._waiting = run.state == "waiting"
                if (deadline := self._deadline()[0]) and now >= deadline:
                    return too_long
                self._offer_steers()

    def _deadline(self) -> tuple[datetime | None, Ending]:
        if limit := self._job.kind.time_limit:
            minutes = limit // timedelta(minutes=1)
            return self._began + limit, Ending("timed_out", f"It ran out of its {minutes} minutes.")
        cause = f"Timed out after ten minutes without progress. {ROLLED_OVER}"
        deadline = None if self._waiting else self._progress_at + NO_PROGRESS
        return deadline, Ending("timed_out", cause, roll_over=True)

    def _on_control(self, run_id: str) -> None:
        if run_id == self._job.run.id:
            self._ordered = self._steer_again = True
            self._woken.set()

    def _offer_steers(self) -> None:
        async def offer() -> None:
            while self._steer_again:
                self._steer_again = False
                if await steering.steer(self._job):
                    self._progress_at = self._clock.now()

        if self._started and self._steer_again and (not self._steering or self._steering.done()):
            self._steering = asyncio.create_task(offer())

    async def _save_progress(self) -> Run:
        stream, now = self._stream, self._clock.now()
        self._ordered = False
        if not self._dirty or now < self._saved_at + PREVIEW_EVERY:
            return await self._job.roost.db.read(runs.held, self._job.run)
        self._dirty, self._saved_at = False, now
        shown = stream.text(whole=False), stream.activity
        return await self._job.write(self._preview, stream.take_unsaved(), *shown)

    async def _finish(self, cut_short: Ending | None, error: BaseException | None) -> None:
        job, unsaved = self._job, self._stream.take_unsaved()
        if error and not isinstance(error, RuntimeFailure | runs.ClaimLost | StoreError):
            log.error("Run %s failed", job.run.id, exc_info=error)
        for failures in count():
            try:
                state = await job.write(self._end, unsaved, cut_short, error)
            except runs.ClaimLost:
                state = "taken away"
            except StoreError:
                if self._interrupted:
                    return  # The next start finds it active, and gives it its notice.
                self._woken.clear()
                await self._clock.wait(self._woken, self._clock.now() + back_off(failures))
                continue
            log.info("Run %s of %s is %s", job.run.id, job.agent.key, state)
            return

    def _start(self, tx: Transaction, run: Run, steers: bool) -> None:
        job = self._job
        if run.stopped_by:
            raise RuntimeFailure("Stopped.")
        run.started_at, run.steerable = tx.now, run.steerable and steers
        session = sessions.get(tx, job.turn.session_id)
        session.turns, session.seen_until = session.turns + 1, job.contents.newest_message
        session.native_id = self._stream.native_id or session.native_id
        job.saw(tx, job.contents.messages)
        if job.contents.withdrawn:
            sessions.told_withdrawn(tx, session.id, job.contents.withdrawn)
        if not job.kind.fresh:
            conversations.get(tx, run.conversation_id).heard_at = run.claimed_at or tx.now
        if job.kind.on_start:
            job.kind.on_start(job.roost, tx, run)

    def _leave_plan_mode(self, tx: Transaction, run: Run) -> Mode:
        return leave_plan_mode(self._job.agent, conversations.get(tx, run.conversation_id))

    def _preview(
        self, tx: Transaction, run: Run, unsaved: Unsaved, text: str, activity: str
    ) -> Run:
        job = self._job
        unsaved.save(tx, run, job.turn.session_id)
        run.activity = activity
        if job.kind.streams and run.reply_id:
            messages.get(tx, run.reply_id).text = text
            outbox.want(tx, job.conversation, REPLY, run.id, message_id=run.reply_id, urgent=False)
        return run

    def _end(
        self,
        tx: Transaction,
        run: Run,
        unsaved: Unsaved,
        cut_short: Ending | None,
        error: BaseException | None,
    ) -> str:
        job, stream = self._job, self._stream
        unsaved.save(tx, run, job.turn.session_id)
        session = sessions.get(tx, job.turn.session_id)
        if isinstance(error, protocol.SessionLost):
            sessions.archive(tx, session)
        if not run.started_at:
            if isinstance(error, protocol.NotReady):
                offline = isinstance(error, protocol.Offline)
                endings.postpone(tx, job.roost, run, str(error), until_released=offline)
                return run.state
            if cut_short is endings.RESTARTED or isinstance(
                error, protocol.SessionLost | StoreError
            ):
                endings.postpone(tx, job.roost, run, "")
                return run.state

        for notice in stream.notices:
            add_postscript(run, literal(notice))
        ending = cut_short or _ending_for(error)
        if run.stopped_by and ending.state != "completed":
            ending = endings.stopped(run.stopped_by)
        if run.reply_id and not (reply := messages.get(tx, run.reply_id)).deleted_at:
            reply.text = stream.text(whole=ending.state == "completed")
            if run.started_at:
                job.saw(tx, [reply.id])
        if run.started_at:
            budget = (
                None if job.runtime.abilities.keeps_context else job.agent.config.context_budget
            )
            window = min(filter(None, [budget, stream.context_window]), default=None)
            run.context_percent = min(100, 100 * stream.context_used // window) if window else 0
            forgotten = ending.cause and not session.native_id and not stream.transcript
            if forgotten or (budget and stream.context_used > budget):
                ending = replace(ending, roll_over=True)
        endings.end(tx, job.roost, run, ending)
        return run.state


def _ran_out(task: asyncio.Task[None]) -> bool:
    return task.done() and not task.cancelled()


def _ending_for(error: BaseException | None) -> Ending:
    match error:
        case None:
            return Ending("completed")
        case protocol.Overflow():
            return Ending("failed", f"{error} {ROLLED_OVER}", roll_over=True)
        case protocol.Interrupted():
            return Ending("interrupted", str(error))
        case RuntimeFailure() | StoreError():
            return Ending("failed", str(error))
    return Ending("failed", f"Roost itself failed ({type(error).__name__}). Its log has the cause.")
