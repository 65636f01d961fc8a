"""Every way that a run ends, so that each leaves one answer or one notice."""

from dataclasses import dataclass
from datetime import timedelta

from bot.base.lanes import back_off
from bot.base.wording import literal
from bot.kernel import posts
from bot.kernel.roost import Roost
from bot.runs import allowance, queue
from store import conversations, messages, outbox, runs, sessions
from store.database import Transaction
from store.tables import Card, CardState, Conversation, Run, RunState

REPLY = "reply"
ENDING = "ending"
CARD = "card"

EXPIRED_BY_STOP = "Expired when the run was stopped. Nothing was done."
MAX_ATTEMPTS = 4
WORTH_A_MENTION = timedelta(minutes=1)


@dataclass(frozen=True)
class Ending:
    state: RunState
    cause: str = ""
    roll_over: bool = False


RESTARTED = Ending("interrupted", "Roost stopped before this finished, and has not run it again.")


def stopped(by: str) -> Ending:
    return Ending("cancelled", f"Stopped by {literal(by)}.")


def end(tx: Transaction, roost: Roost, run: Run, ending: Ending) -> None:
    conversation = conversations.get(tx, run.conversation_id)
    if run.state == "queued":
        queue.take(tx, run, runs.messages(tx, run.id))
        queue.end_wait(tx, run)
    runs.release(tx, run, ending.state)
    run.cause = ending.cause
    for card in runs.open_cards(tx, run.id):
        close_card(tx, card, "expired", "Expired when the run ended. Nothing was done.")
    if ending.roll_over and run.session_id:
        sessions.archive(tx, sessions.get(tx, run.session_id))

    kind = roost.features.kinds[run.kind]
    reply = messages.get(tx, run.reply_id) if run.reply_id else None
    if reply and ending.state == "completed" and kind.streams and not reply.text.strip():
        reply.text = "*Finished without a reply.*"
    shows = kind.on_end(roost, tx, run, reply) if kind.on_end else True
    if reply and not reply.deleted_at:
        reply.sent_at = conversation.active_at = tx.now
        messages.rewrite(tx, reply, reply.text if shows else "")
        if shows:
            outbox.want(tx, conversation, REPLY, run.id, message_id=reply.id)
    if run.agent_id in roost.agents:
        allowance.warn(tx, roost.agents[run.agent_id])
    if not shows:
        return
    if ending.cause:
        notice = posts.record_notice(tx, conversation, run.cause)
        outbox.want(tx, conversation, ENDING, run.id, message_id=notice.id)
    elif kind.streams and run.requester and tx.now - (run.claimed_at or tx.now) > WORTH_A_MENTION:
        # The answer arrives as an edit, which notifies nobody.
        outbox.want(tx, conversation, ENDING, run.id)


def postpone(
    tx: Transaction, roost: Roost, run: Run, cause: str, *, until_released: bool = False
) -> None:
    """Queue a claimed run again, which is safe only because it never started."""
    run.attempts += not until_released
    if run.stopped_by:
        end(tx, roost, run, stopped(run.stopped_by))
    elif run.attempts > MAX_ATTEMPTS or run.agent_id not in roost.agents:
        end(tx, roost, run, Ending("failed", cause or "It could not be started."))
    else:
        if cause:
            wait = timedelta(minutes=5) if until_released else back_off(run.attempts)
            run.held_by, run.not_before = cause, tx.now + wait
        queue.put_back(tx, roost.agents[run.agent_id], run)
        refresh(tx, REPLY, run.id)


def abandon(tx: Transaction, roost: Roost, run: Run) -> None:
    """Settle an active run whose executor is gone."""
    if not run.started_at:
        postpone(tx, roost, run, "")
        return
    ending = stopped(run.stopped_by) if run.stopped_by else RESTARTED
    # Only a runtime that keeps its own sessions still has the turn that was cut off.
    forgotten = not (run.session_id and sessions.get(tx, run.session_id).native_id)
    end(tx, roost, run, Ending(ending.state, ending.cause, roll_over=forgotten))


def stop(tx: Transaction, roost: Roost, run: Run, by: str) -> None:
    """An active run ends, and says so, only once its runtime has stopped."""
    if run.state == "queued":
        end(tx, roost, run, stopped(by))
    elif run.slot is not None:
        run.stopped_by = run.stopped_by or by
        tx.notify(runs.CONTROL, run.id)
        for card in runs.open_cards(tx, run.id):
            close_card(tx, card, "expired", EXPIRED_BY_STOP)


def close_deleted_thread(tx: Transaction, roost: Roost, conversation: Conversation) -> None:
    """Leave a tombstone for a deleted thread."""
    conversation.deleted_at, conversation.pending = conversation.deleted_at or tx.now, False
    outbox.close_all(tx, conversation.id)
    sessions.withdraw_conversation(tx, conversation.id)
    for run in runs.open_runs(tx, conversation.agent_id):
        if run.conversation_id == conversation.id:
            stop(tx, roost, run, "the deletion of its thread")


def close_card(tx: Transaction, card: Card, state: CardState, verdict: str) -> None:
    card.state, card.verdict = state, verdict
    refresh(tx, CARD, card.id)
    tx.notify(runs.CONTROL, card.run_id)


def refresh(tx: Transaction, subject: str, id: str) -> None:
    if delivery := outbox.find(tx, subject, id):
        outbox.want_again(tx, delivery)
