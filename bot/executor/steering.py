"""Moves queued messages into the run that is already under way."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass

from bot.kernel.job import Job
from bot.runs import fairness, prompt, queue, reach_check, remarks
from bot.runs.prompt import PromptBuilder
from bot.runs.retries import retry_write
from bot.runtimes.protocol import Prompt, RuntimeFailure
from store import conversations, messages, runs
from store.engine.transaction import Transaction
from store.tables import Attachment, Run

log = logging.getLogger(__name__)


@dataclass
class _Offer:
    """Messages that have left the queue, and whether the runtime has taken them."""

    message_ids: list[int]
    files: list[Attachment]
    accepted: bool = False


class Steering:
    """Offers a run's runtime the messages that have been asked to join it, one batch at a time."""

    def __init__(self, job: Job, on_accepted: Callable[[], None]) -> None:
        self._job = job
        self._on_accepted = on_accepted
        self._is_open = False
        self._woken = False
        self._task: asyncio.Task[None] | None = None
        self._unrecorded: _Offer | None = None

    def open(self) -> None:
        """Begin making offers, now that the run has started."""
        self._is_open = True
        self._start_if_woken()

    def wake(self) -> None:
        """Look for messages to offer."""
        self._woken = True
        self._start_if_woken()

    async def close(self, patience: float) -> None:
        """Make no more offers, and give the one under way so many seconds to finish."""
        self._is_open = False
        if self._task:
            await asyncio.wait([self._task], timeout=patience)
            self._task.cancel()

    def record_offer(self, tx: Transaction, run: Run) -> None:
        """Note that the session read the last offer, or put its messages back in the queue.

        The run's ending calls this too, in case the write after the offer failed.
        """
        if not (offer := self._unrecorded):
            return
        batch = [messages.get(tx, id) for id in offer.message_ids]
        if offer.accepted:
            self._job.saw(tx, offer.message_ids)
            remarks.on_attachments(self._job, run, offer.files)
            # An open question stays with the person who was asked.
            if not any(card.kind == "question" for card in runs.open_cards(tx, run.id)):
                run.requester = batch[-1].author
                run.requester_name = batch[-1].author_name
        elif kept := [each for each in batch if each.run_id == run.id and not each.deleted_at]:
            conversation = conversations.get(tx, run.conversation_id)
            queue.add(tx, self._job.agent, conversation, kept, since=min(tx.now, kept[0].sent_at))

    def _start_if_woken(self) -> None:
        if self._is_open and self._woken and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._offer_all())

    async def _offer_all(self) -> None:
        try:
            while self._is_open and self._woken:
                self._woken = False
                await self._record()
                await self._offer()
        except runs.ClaimLost:
            pass
        except Exception:
            # The messages are either still queued, or in the offer that the ending records.
            log.exception("Run %s could not be steered", self._job.run.id)

    async def _offer(self) -> None:
        job = self._job
        await reach_check.keep_current(job)
        if job.is_lost:
            return
        if not (steer := await retry_write(job, lambda: job.write(_take_from_queue, job))):
            return
        offer = self._unrecorded = _Offer(sorted(steer.shown), steer.files)
        attachments = await job.load(steer.files)
        try:
            offer.accepted = await job.runtime.steer(
                job.run.id, Prompt(text=steer.text, attachments=attachments)
            )
        except RuntimeFailure:
            offer.accepted = False
        if offer.accepted:
            self._on_accepted()
        await self._record()

    async def _record(self) -> None:
        if self._unrecorded:
            await retry_write(self._job, lambda: self._job.write(self.record_offer))
            self._unrecorded = None


def _take_from_queue(tx: Transaction, run: Run, job: Job) -> PromptBuilder | None:
    """Move the messages into the run before they are offered, so that no crash runs them twice."""
    waiting = runs.batch_of(tx, run.conversation_id)
    if not waiting or not run.steerable or run.stopped_by:
        return None
    asked = [m for m in runs.messages(tx, waiting.id) if m.steers == run.id and not m.pending]
    checks = job.roost.features.checks
    # The conversation may have changed its machine or folder since, so check it as it was claimed.
    batch = [
        message
        for message in asked
        if fairness.may_join(job.agent, run, message)
        and not any(check(tx, job.agent, job.conversation, message.author) for check in checks)
    ]
    if not batch:
        return None
    requester = run.requester, run.requester_name
    queue.take(tx, run, batch)
    run.requester, run.requester_name = requester
    queue.tidy(tx, waiting)
    return prompt.for_steer(tx, job.situation, batch, job.roost)
