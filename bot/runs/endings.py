"""Every way that a run ends, so that each leaves one answer or one notice."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from bot.base.lanes import back_off
from bot.base.wording import literal
from bot.kernel import posts
from bot.kernel.roost import Roost
from bot.runs import allowance, queue
from bot.runs.quiet import NO_REPLY
from store import conversations, messages, outbox, runs, sessions, taking_back
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Card, CardState, Conversation, Run, RunState

log = logging.getLogger(__name__)

REPLY = "reply"
ENDING = "ending"
CARD = "card"
ANSWERED = "answered"
"""The topic for lanes in which a run has just asked for its reply to show."""

EXPIRED_BY_STOP = "Expired when the run was stopped. Nothing was done."
ROLLED_OVER = "The next turn starts a new session with the recent messages."
MAX_ATTEMPTS = 4
LONGEST_HOLD = timedelta(minutes=5)
WORTH_A_MENTION = timedelta(minutes=1)


@dataclass(frozen=True)
class Ending:
    state: RunState
    cause: str = ""
    """The text of the notice. An ending without one posts only the answer."""
    roll_over: bool = False
    """The run's session cannot go on."""


RESTARTED = Ending("interrupted", "Roost stopped before this finished, and has not run it again.")


def stopped(by: str) -> Ending:
    return Ending("cancelled", f"Stopped by {literal(by)}.")


def failed_inside(error: BaseException) -> Ending:
    """The ending for a fault in Roost. Only a `StoreError`'s own words are fit for the chat."""
    if isinstance(error, StoreError):
        return Ending("failed", str(error))
    return Ending("failed", f"Roost itself failed ({type(error).__name__}). Its log has the cause.")


def end(tx: Transaction, roost: Roost, run: Run, ending: Ending) -> None:
    """End a run. If any part of that raises, it gets the last-resort ending instead."""
    with _or_last_resort(tx, roost, run, ending):
        end_in_full(tx, roost, run, ending)


def end_in_full(tx: Transaction, roost: Roost, run: Run, ending: Ending) -> None:
    """End a run, or raise. It is for callers that would rather try again than fall back."""
    _leave_queue(tx, run)
    runs.finish(tx, run, ending.state, ending.cause)
    _expire_cards(tx, run)
    if ending.roll_over:
        _archive_session(tx, run)
    shows = _call_on_end(tx, roost, run)
    _close_reply(tx, run, shows=shows)
    if shows:
        _post_reply(tx, run)
    else:
        refresh(tx, REPLY, run.id)  # This takes down any preview.
    if run.agent_id in roost.agents:
        allowance.warn(tx, roost.agents[run.agent_id])
    if not shows:
        return
    conversation = conversations.get(tx, run.conversation_id)
    took_long = tx.now - (run.started_at or tx.now) > WORTH_A_MENTION
    if ending.cause:
        notice = posts.record_notice(tx, conversation, run.cause)
        outbox.want(tx, conversation, ENDING, run.id, message_id=notice.id)
    elif took_long and run.requester and queue.kind_of(roost, run).streams:
        # The answer arrives as an edit, which notifies nobody.
        outbox.want(tx, conversation, ENDING, run.id)


def end_as_last_resort(tx: Transaction, roost: Roost, run: Run, ending: Ending) -> None:
    """End a run that cannot be started or ended in the usual way.

    It frees the slot and posts the ending's cause. Every other step is skipped if it raises.
    """
    with best_effort(tx, run):
        _leave_queue(tx, run)
    runs.finish(tx, run, ending.state, ending.cause)
    with best_effort(tx, run):
        _expire_cards(tx, run)
    with best_effort(tx, run):
        # The session may lack this turn. A new one starts from the conversation's messages.
        _archive_session(tx, run)
    # Unless its hook says otherwise, text that was never previewed stays unshown.
    shows_reply = queue.kind_of(roost, run).streams
    shows_notice = True
    with best_effort(tx, run):
        shows_reply = shows_notice = _call_on_end(tx, roost, run)
    with best_effort(tx, run):
        _close_reply(tx, run, shows=shows_reply)
    if shows_reply:
        with best_effort(tx, run):
            _post_reply(tx, run)
    if shows_notice:
        conversation = conversations.get(tx, run.conversation_id)
        notice_id = None
        with best_effort(tx, run):
            notice_id = posts.record_notice(tx, conversation, run.cause).id
        outbox.want(tx, conversation, ENDING, run.id, message_id=notice_id)


@contextmanager
def best_effort(tx: Transaction, run: Run) -> Iterator[None]:
    """Undo and skip a step of the last-resort ending if it raises."""
    run_id = run.id
    try:
        with tx.savepoint():
            yield
    except Exception as error:
        log.warning("Run %s: a step of its ending was skipped (%s)", run_id, type(error).__name__)


@contextmanager
def _or_last_resort(tx: Transaction, roost: Roost, run: Run, ending: Ending) -> Iterator[None]:
    run_id = run.id
    try:
        with tx.savepoint():
            yield
    except Exception as error:
        end_as_last_resort(tx, roost, run, ending if ending.cause else failed_inside(error))
        log.exception("Run %s could not be ended as usual", run_id)


def _leave_queue(tx: Transaction, run: Run) -> None:
    if run.state == "queued":
        queue.take(tx, run, runs.messages(tx, run.id))
        queue.end_wait(tx, run)


def _expire_cards(tx: Transaction, run: Run) -> None:
    for card in runs.open_cards(tx, run.id):
        close_card(tx, card, "expired", "Expired when the run ended. Nothing was done.")


def _archive_session(tx: Transaction, run: Run) -> None:
    if run.session_id:
        sessions.archive(tx, sessions.get(tx, run.session_id))


def _call_on_end(tx: Transaction, roost: Roost, run: Run) -> bool:
    """Let the run's kind act on its ending. Returns whether anything is to be posted."""
    kind = queue.kind_of(roost, run)
    reply = messages.get(tx, run.reply_id) if run.reply_id else None
    is_empty = reply is not None and run.state == "completed" and not reply.text.strip()
    # A chat's own hook decides this, since a chat may end in silence.
    if reply and is_empty and kind.streams and run.kind != CHAT:
        reply.text = NO_REPLY
    return kind.on_end(roost, tx, run, reply) if kind.on_end else True


def _close_reply(tx: Transaction, run: Run, *, shows: bool) -> None:
    """Make the reply final and searchable. One that is not shown is emptied."""
    if not run.reply_id or (reply := messages.get(tx, run.reply_id)).deleted_at:
        return
    conversation = conversations.get(tx, run.conversation_id)
    reply.sent_at = conversation.active_at = tx.now
    messages.rewrite(tx, reply, reply.text if shows else "")


def _post_reply(tx: Transaction, run: Run) -> None:
    if run.reply_id and not messages.get(tx, run.reply_id).deleted_at:
        conversation = conversations.get(tx, run.conversation_id)
        delivery = outbox.want(tx, conversation, REPLY, run.id, message_id=run.reply_id)
        tx.notify(ANSWERED, delivery.lane)


def postpone(
    tx: Transaction, roost: Roost, run: Run, cause: str, *, until_released: bool = False
) -> None:
    """Queue a claimed run again, which is safe only because it never started.

    With a `cause`, it is held for a while. `until_released` does not count as a failed attempt.
    """
    if not until_released:
        runs.count_attempt(run)
    if run.stopped_by:
        end(tx, roost, run, stopped(run.stopped_by))
    elif run.attempts > MAX_ATTEMPTS or run.agent_id not in roost.agents:
        end(tx, roost, run, Ending("failed", cause or "It could not be started."))
    else:
        if cause:
            wait = LONGEST_HOLD if until_released else back_off(run.attempts)
            runs.hold(run, cause, tx.now + wait)
        queue.put_back(tx, roost.agents[run.agent_id], run)
        refresh(tx, REPLY, run.id)


def abandon(tx: Transaction, roost: Roost, run: Run) -> None:
    """End an active run whose executor is gone, unless it never started or is at a safe point."""
    ending = stopped(run.stopped_by) if run.stopped_by else RESTARTED
    with _or_last_resort(tx, roost, run, ending):
        if not run.started_at:
            postpone(tx, roost, run, "")
            return
        if run.safe_point:
            runs.park(tx, run, run.safe_point["cards"], until=None)
            return
        # The session has the turn that was cut off if a step was saved, or its runtime keeps it.
        is_native = run.session_id and sessions.get(tx, run.session_id).native_id
        forgotten = not (run.saved_entries or is_native)
        end_in_full(tx, roost, run, Ending(ending.state, ending.cause, roll_over=forgotten))


def stop(tx: Transaction, roost: Roost, run: Run, by: str) -> None:
    """Stop a run. An active one ends, and says so, only once its runtime has stopped."""
    if run.is_under_way:
        runs.request_stop(tx, run, by)
        for card in runs.open_cards(tx, run.id):
            close_card(tx, card, "expired", EXPIRED_BY_STOP)
    if run.state in ("queued", "parked"):
        end(tx, roost, run, stopped(by))


def close_deleted_thread(tx: Transaction, roost: Roost, conversation: Conversation) -> None:
    """Mark a thread as deleted, stop its runs, and post nothing more in it."""
    conversation.deleted_at = conversation.deleted_at or tx.now
    conversation.pending = False
    outbox.close_all(tx, conversation.id)
    for run in runs.open_runs(tx, conversation.agent_id):
        if run.conversation_id == conversation.id:
            stop(tx, roost, run, "the deletion of its thread")
    taking_back.fence_thread(tx, conversation.id)


def close_card(tx: Transaction, card: Card, state: CardState, verdict: str) -> None:
    card.state = state
    card.verdict = verdict
    refresh(tx, CARD, card.id)
    runs.wake(tx, runs.get(tx, card.run_id))


def refresh(tx: Transaction, subject: str, id: str) -> None:
    """Bring a subject's posts up to date, if it has ever been asked to show."""
    if delivery := outbox.find(tx, subject, id):
        outbox.want_again(tx, delivery)
