"""A run's dealings with its runtime: the turns it asks for, and the requests that come back."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from bot.executor.saving import save_start, save_step
from bot.executor.stream import Stream
from bot.kernel.choices import PLANNER, leave_plan_mode
from bot.kernel.job import Job
from bot.runs import cards
from bot.runs.retries import retry_write
from bot.runs.tool_calls import call_tool
from bot.runtimes import protocol
from bot.runtimes.protocol import Mode, Prompt
from store import conversations, runs
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Card, Run

APPROVED = "The plan is approved. Carry it out."


class Turns:
    """Takes a run's one turn, or two if it plans first. It is the runtime's `Host`."""

    def __init__(
        self, job: Job, stream: Stream, on_event: Callable[[protocol.Event], None]
    ) -> None:
        self._job = job
        self._stream = stream
        self._on_event = on_event
        self.started = False
        """The run is durably marked as started, so its prompt may have reached the model."""
        self.is_pausing = False
        """It begins no further tool call."""
        self._is_in_call = False

    @property
    def is_at_safe_point(self) -> bool:
        """Whether it could be cancelled now, and go on later with no call made twice."""
        return self.started and not self._is_in_call

    async def take(self) -> None:
        """Leave the answer in the stream, or raise what the runtime raised."""
        job = self._job
        if plan := await self._plan_under_review():
            await self._review_plan(plan)
            return
        attachments = await job.load(job.contents.files)
        prompt = Prompt(text=job.turn.prompt.text, attachments=attachments)
        outcome = await job.runtime.run(job.turn.model_copy(update={"prompt": prompt}), self)
        self._stream.conclude(outcome.answer, keep_narration=job.kind.streams)
        is_plan = job.choices.mode == "plan" and job.run.kind == CHAT and outcome.answer.strip()
        if is_plan and not self._stream.too_long:
            await self._review_plan(outcome.answer)

    async def emit(self, event: protocol.Event) -> None:
        job = self._job
        if isinstance(event, protocol.ToolStarted) and job.park_on:
            await self._begin_call()
        elif isinstance(event, protocol.ToolFinished):
            self._is_in_call = False
            job.cards.clear()
        self._stream.add(event)
        if isinstance(event, protocol.Started) and not self.started:
            if not await job.save(save_start, job, event.native_id, job.runtime.abilities.steers):
                raise protocol.SessionLost("Something that the session had read was deleted.")
            self.started = True
        self._on_event(event)

    async def call_tool(self, call: protocol.ToolCall) -> str:
        result = await call_tool(self._job, call)
        if self._job.is_lost:
            # The run is being stopped. Any result would go to the model, with all before it.
            await asyncio.Future()
        return result

    async def approve(self, approval: protocol.Approval) -> bool:
        card = await cards.approve(self._job, approval.title, approval.details)
        return card.state == "approved"

    async def ask(self, question: protocol.Question) -> str | None:
        return await cards.ask(self._job, question.question, question.options)

    async def _begin_call(self) -> None:
        """Save the step before a call is made, so that no crash hides that it may have been."""
        job, records = self._job, self._stream.records(whole=False)
        await retry_write(job, lambda: job.save(save_step, job, records))
        if self.is_pausing:
            await asyncio.Future()
        self._is_in_call = True

    async def _plan_under_review(self) -> str | None:
        """The plan on whose card the run was parked, if that is what it waited for."""
        for id in self._job.cards.values():
            card = await self._job.roost.db.read(runs.card, id)
            if card and card.kind == "plan":
                return card.details
        return None

    async def _review_plan(self, plan: str) -> None:
        """Show the plan on a card, and carry it out in a second turn if it is approved."""
        job, stream = self._job, self._stream
        stream.clear_text()
        card = Card(kind="plan", title="Carry out this plan?", details=plan)
        planner = job.conversation.choices.get(PLANNER)
        decided = await cards.wait_for(job, card, also=[planner] if planner else [])
        if decided.state != "approved":
            stream.conclude("The plan was not approved, so nothing changed.", keep_narration=False)
            return
        job.choices = replace(job.choices, mode=await job.write(self._leave_plan_mode))
        job.cards.clear()
        news = "" if self.started else job.turn.prompt.text
        changes = {
            "mode": job.choices.mode,
            "prompt": Prompt(text=f"{news}\n\n{APPROVED}".lstrip()),
            "resume_from": None,
            "native_id": stream.native_id or job.turn.native_id,
            "history": (*job.turn.history, *stream.transcript),
        }
        outcome = await job.runtime.run(job.turn.model_copy(update=changes), self)
        stream.conclude(outcome.answer, keep_narration=True)

    def _leave_plan_mode(self, tx: Transaction, run: Run) -> Mode:
        return leave_plan_mode(self._job.agent, conversations.get(tx, run.conversation_id))
