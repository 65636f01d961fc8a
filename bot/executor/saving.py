"""The transactions that save a run while it is under way: its start, records and previews."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.base.wording import excerpt
from bot.config import prices
from bot.executor.stream import Records
from bot.kernel.access import reach
from bot.kernel.job import Job, add_postscript
from bot.runs import citations, quiet, remarks
from bot.runs.endings import REPLY
from bot.runs.silence import may_become_silence
from bot.runs.views import MAX_PREVIEW, WORKING
from bot.runtimes.protocol import RuntimeFailure, Usage
from store import conversations, messages, outbox, runs, sessions
from store.engine.transaction import Transaction
from store.tables import Run

SAVE_AFTER_GROWTH = 1.5
"""Text beyond the preview is saved each time it grows by this factor, so writes stay linear."""


@dataclass(frozen=True)
class Preview:
    text: str
    activity: str
    has_acted: bool
    context_percent: int
    """Zero until the runtime has said."""


def save_start(tx: Transaction, run: Run, job: Job, native_id: str | None, steers: bool) -> bool:
    """Mark the run as started, and its prompt as read by the session.

    Returns False instead if something in the prompt or the session has since been deleted.
    """
    if run.stopped_by:
        raise RuntimeFailure("Stopped.")
    if job.contents.corrected:
        sessions.record_corrected(tx, job.turn.session_id, job.contents.corrected)
    job.saw(tx, job.contents.messages)
    job.read_from(tx, job.situation.has_read)
    if reach.unanswered(tx, job.outputs.viewers):
        job.is_reach_outdated = True  # It may have changed before the execution began to listen.
    if job.is_lost:
        return False
    runs.start(tx, run, steerable=run.steerable and steers)
    session = sessions.get(tx, job.turn.session_id)
    sessions.record_told_instructions(session, job.contents.instructions)
    if job.run.started_at:
        return True  # It goes on from a safe point.
    session.turns += 1
    session.seen_until = job.contents.newest_message
    session.native_id = native_id or session.native_id
    if not job.kind.fresh:
        conversations.get(tx, run.conversation_id).heard_at = run.claimed_at or tx.now
    for file in messages.attachments(tx, [message.id for message in runs.messages(tx, run.id)]):
        if file.spoken and file.text and not quiet.may_pass(tx, run):
            add_postscript(run, f"🎤 Heard: “{excerpt(job.roost.redact(file.text), 300)}”")
    remarks.on_attachments(job, run, job.contents.files)
    if job.kind.on_start:
        job.kind.on_start(job.roost, tx, run)
    return True


def save_records(tx: Transaction, run: Run, job: Job, records: Records) -> None:
    """Store the records that the database lacks.

    What it lacks is read from the rows, so after a failed write nothing is lost or stored twice.
    """
    session = sessions.get(tx, job.turn.session_id)
    job.read_from(tx, job.situation.has_read)
    at_claim = job.run
    if not session.lost:
        session.native_id = records.native_id or session.native_id
        runs.record_tool_uses(tx, run, records.tool_uses[run.tool_calls - at_claim.tool_calls :])
    if records.transcript and not session.lost:
        saved = sessions.transcript_length(tx, session.id) - len(job.turn.history)
        sessions.extend_transcript(tx, session.id, records.transcript[saved:])
        if records.tool_uses and records.transcript[saved:]:
            runs.share_outputs(tx, run, len(records.transcript[saved:]))
    usage = records.usage
    run.input_tokens = at_claim.input_tokens + sum(each.input_tokens for each in usage)
    run.cached_tokens = (at_claim.cached_tokens or 0) + sum(each.cached_tokens for each in usage)
    run.output_tokens = at_claim.output_tokens + sum(each.output_tokens for each in usage)
    _save_cost(run, job, usage)


def save_step(tx: Transaction, run: Run, job: Job, records: Records) -> None:
    """Store the records as a step that the run, or a retry of it, can go on from."""
    save_records(tx, run, job, records)
    run.saved_entries = len(job.turn.history) + len(records.transcript)


def _save_cost(run: Run, job: Job, usage: Sequence[Usage]) -> None:
    """Price each request by itself, since the model may change and a long prompt may cost more."""
    config = job.agent.config
    usual = prices.model_of(config, job.choices.runtime, job.turn.model)
    dollars, priced_tokens = job.run.dollars, job.run.priced_tokens
    for each in usage:
        tokens = each.input_tokens + each.output_tokens
        model = prices.spender_of(each, config, usual)
        if tokens and (cost := model.cost(each, run.claimed_at)) is not None:
            dollars += cost
            priced_tokens += tokens
    run.dollars = dollars
    run.priced_tokens = priced_tokens


def save_preview(tx: Transaction, run: Run, job: Job, records: Records, preview: Preview) -> Run:
    """Store the records and the text so far, and ask for the preview to be shown."""
    save_records(tx, run, job, records)
    text = "" if may_become_silence(preview.text) else preview.text
    if not text and not preview.has_acted and not quiet.is_in_sight(tx, run):
        return run
    run.activity = preview.activity or WORKING
    run.context_percent = preview.context_percent or run.context_percent or _last_percent(tx, run)
    reply = messages.get(tx, run.reply_id) if job.kind.streams and run.reply_id else None
    if reply and not reply.deleted_at:
        text = citations.with_links(tx, job.reach, text)
        if _is_worth_saving(text, reply.text):
            reply.text = text
        # The job's copy of the conversation would not show that its thread has been deleted.
        conversation = conversations.get(tx, run.conversation_id)
        outbox.want(tx, conversation, REPLY, run.id, message_id=reply.id, urgent=False)
    return run


def _last_percent(tx: Transaction, run: Run) -> int:
    last = runs.last_chat(tx, run.conversation_id)
    return last.context_percent if last and last.session_id == run.session_id else 0


def _is_worth_saving(text: str, saved: str) -> bool:
    shown = MAX_PREVIEW + 1  # The character after the last decides on the ellipsis.
    return text[:shown] != saved[:shown] or len(text) >= len(saved) * SAVE_AFTER_GROWTH
