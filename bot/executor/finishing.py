"""Ends a run according to how its turns came out."""

from dataclasses import dataclass, replace

from bot.base.wording import literal
from bot.executor import rollover
from bot.executor.parked import LONGEST_WAIT
from bot.executor.saving import save_records, save_step
from bot.executor.steering import Steering
from bot.executor.stream import MAX_CHARACTERS, Stream
from bot.kernel.job import Job, Showing, add_postscript
from bot.runs import cards, citations, endings, quiet, remarks
from bot.runs.endings import ROLLED_OVER, Ending
from bot.runs.silence import may_become_silence
from bot.runs.views import WORKING
from bot.runtimes import protocol
from platforms.parts import shorten
from store import conversations, messages, outbox, runs, sessions
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Card, Run, RunState

MAX_DETAIL = 2_000
PARKED = Ending("interrupted", endings.RESTARTED.cause)
"""The turns were stopped at a safe point. It is the run's ending only if parking it fails."""
TOO_LONG = Ending(
    "failed",
    f"Stopped after the model wrote {MAX_CHARACTERS:,} characters. Ask for less at a time. "
    + ROLLED_OVER,
    roll_over=True,
)


@dataclass(frozen=True)
class Finish:
    """A run whose turns are over. Either write may be repeated after it has failed."""

    job: Job
    stream: Stream
    steering: Steering
    cut_short: Ending | None
    """Why the executor stopped the turns, if it did."""
    error: BaseException | None
    showing: Showing | None
    """The card that the turns were waiting to show."""

    async def write(self) -> RunState:
        """End the run, park it, or queue it again if it never started and may yet."""
        if self.cut_short is PARKED and not self.error and not self.job.is_lost:
            self.stream.rewind()
            if await self.job.save(self._park):
                return "parked"
        self.stream.abort_tools()
        return await self.job.save(self._end)

    async def write_last_resort(self, fault: Exception) -> RunState:
        """End the run with a notice, saving as much of it as can be saved."""
        return await self.job.write(self._end_as_last_resort, fault)

    def _park(self, tx: Transaction, run: Run) -> bool:
        """Save the safe point and show the card, in one write. False if it has been stopped."""
        job, stream = self.job, self.stream
        if run.stopped_by:
            return False
        save_step(tx, run, job, stream.records(whole=False))
        self.steering.record_offer(tx, run)
        self._add_notices(run)
        shown, until = dict(job.cards), None
        if self.showing:
            card = Card(**self.showing.card.model_dump(exclude={"run_id", "created_at"}))
            cards.show(tx, run, job, card, self.showing.also)
            shown[self.showing.digest] = card.id
            until = tx.now + LONGEST_WAIT if card.state == "open" else None
        else:
            run.restarted = True
        if until or (not self.showing and quiet.is_in_sight(tx, run)):
            run.activity = WORKING
        reply = messages.get(tx, run.reply_id) if job.kind.streams and run.reply_id else None
        if reply and not reply.deleted_at:
            text = citations.with_links(tx, job.reach, stream.text(whole=True))
            reply.text = "" if may_become_silence(text) else text
            job.saw(tx, [reply.id])
            if run.activity:
                there = conversations.get(tx, run.conversation_id)
                outbox.want(tx, there, endings.REPLY, run.id, message_id=reply.id)
        runs.park(tx, run, shown, None if run.stopped_by else until)
        return True

    def _add_notices(self, run: Run) -> None:
        """In a chat they only qualify an answer. Work in the background reports them regardless."""
        add = remarks.add_aside if run.kind == CHAT else add_postscript
        for notice in self.stream.notices:
            add(run, literal(notice))

    def _end(self, tx: Transaction, run: Run) -> RunState:
        job = self.job
        ending = self._ending(run)
        self._save_records(tx, run, ending)
        self.steering.record_offer(tx, run)
        if isinstance(self.error, protocol.SessionLost):
            sessions.archive(tx, sessions.get(tx, job.turn.session_id))
        if not run.started_at and self._postpone(tx, run):
            return run.state
        if run.safe_point and self.cut_short is endings.RESTARTED:
            endings.abandon(tx, job.roost, run)
            return run.state

        if isinstance(self.error, protocol.RuntimeFailure) and self.error.detail:
            run.detail = shorten(job.roost.redact(self.error.detail), MAX_DETAIL)
        self._add_notices(run)
        self._save_reply(tx, run, ending)
        if run.started_at:
            run.context_percent = rollover.context_percent(job, self.stream)
            rollover.note_size(tx, run, job, self.stream)
            if self._is_unrecorded(tx, ending):
                ending = replace(ending, roll_over=True)
        endings.end_in_full(tx, job.roost, run, ending)
        return run.state

    def _end_as_last_resort(self, tx: Transaction, run: Run, fault: Exception) -> RunState:
        ending = self._ending(run)
        with endings.best_effort(tx, run):
            self._save_records(tx, run, ending)
        with endings.best_effort(tx, run):
            self._save_reply(tx, run, ending)
        if not ending.cause:
            ending = endings.failed_inside(fault)
        endings.end_as_last_resort(tx, self.job.roost, run, ending)
        return run.state

    def _ending(self, run: Run) -> Ending:
        ending = self.cut_short or _ending_for(self.error)
        if run.stopped_by and ending.state != "completed":
            return endings.stopped(run.stopped_by)
        return ending

    def _postpone(self, tx: Transaction, run: Run) -> bool:
        """Queue an unstarted run again if what stopped it may pass. False if it must end."""
        roost, error = self.job.roost, self.error
        may_pass = isinstance(error, protocol.SessionLost | StoreError)
        if isinstance(error, protocol.NotReady):
            offline = isinstance(error, protocol.Offline)
            endings.postpone(tx, roost, run, str(error), until_released=offline)
        elif may_pass or self.cut_short is endings.RESTARTED:
            endings.postpone(tx, roost, run, "")
        else:
            return False
        return True

    def _save_records(self, tx: Transaction, run: Run, ending: Ending) -> None:
        save_records(tx, run, self.job, self.stream.records(whole=ending.state == "completed"))

    def _save_reply(self, tx: Transaction, run: Run, ending: Ending) -> None:
        if self.job.is_lost:
            return  # What it has not shown yet may repeat what it must not.
        if run.reply_id and not (reply := messages.get(tx, run.reply_id)).deleted_at:
            text = self.stream.text(whole=ending.state == "completed")
            reply.text = citations.with_links(tx, self.job.reach, text)
            if run.started_at:
                self.job.saw(tx, [reply.id])

    def _is_unrecorded(self, tx: Transaction, ending: Ending) -> bool:
        """Whether the session has no record of this unfinished turn."""
        recorded = self.stream.transcript or sessions.get(tx, self.job.turn.session_id).native_id
        return bool(ending.cause) and not recorded and not self.job.run.started_at


def _ending_for(error: BaseException | None) -> Ending:
    match error:
        case None:
            return Ending("completed")
        case protocol.ContextFull():
            return Ending("failed", f"{error} {ROLLED_OVER}", roll_over=True)
        case protocol.Interrupted():
            return Ending("interrupted", str(error))
        case protocol.RuntimeFailure():
            return Ending("failed", str(error))
    return endings.failed_inside(error)
