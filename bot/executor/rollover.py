"""Decides whether a run goes on in its conversation's session, or rolls over to a new one."""

from typing import Any

from bot.executor.stream import Stream
from bot.kernel.choices import Choices
from bot.kernel.job import Job
from bot.runs import remarks
from bot.runs.reach_check import has_lost
from store import sessions, summaries, workspaces
from store.engine.transaction import Transaction
from store.reach import Reach
from store.tables import Conversation, Run, Session

FULL_AT = 2 / 3
"""The share of its limit that a session may fill with what clearing cannot free.

The rest is for the turns and tool results that come while its summary is being written.
"""
TURNS_BETWEEN_LOOKS = 5
"""How often the summary is brought up to date beside a runtime that compacts by itself."""

STARTED_AFRESH = (
    "Something that I had read can no longer be shown here, so I started again from the chat."
)


def choose_session(
    tx: Transaction,
    run: Run,
    conversation: Conversation,
    choices: Choices,
    reach: Reach,
    *,
    fresh: bool,
) -> Session:
    """The conversation's live session if it still fits, or else a new one.

    A change of tools is no reason for a new one, since `roost_use_tool` reaches any tool.
    """
    if fresh and run.saved_entries and run.session_id:
        retried = sessions.get(tx, run.session_id)
        if (
            is_whole(tx, run, retried)
            and fits(retried, choices)
            and not has_lost(tx, reach, retried)
        ):
            return retried
    if not fresh and (live := sessions.live(tx, conversation.id)):
        if has_lost(tx, reach, live):
            remarks.add_aside(run, STARTED_AFRESH)
        elif fits(live, choices) and not _is_due(tx, live):
            live.model = choices.model
            return live
        sessions.archive(tx, live)
    session = Session(
        conversation_id=conversation.id,
        model=choices.model,
        audience=workspaces.name_for(tx, conversation, reach),
        toolset="",
        archived_at=tx.now if fresh else None,
        **_must_match(choices),
    )
    return sessions.add(tx, session)


def fits(session: Session, choices: Choices) -> bool:
    return all(getattr(session, name) == value for name, value in _must_match(choices).items())


def is_whole(tx: Transaction, run: Run, session: Session) -> bool:
    """Whether a session still holds a run's last saved step."""
    return not session.lost and sessions.transcript_length(tx, session.id) >= run.saved_entries


def _must_match(choices: Choices) -> dict[str, Any]:
    workspace = choices.workspace
    return {
        "runtime": choices.runtime,
        "machine": choices.machine,
        "directory": f"{workspace.directory or ''}:{workspace.branch or ''}",
        "own_tools": choices.own_tools,
    }


def _is_due(tx: Transaction, live: Session) -> bool:
    """A full session goes on while its summary is being written, so that nobody waits for that."""
    if not live.is_full:
        return False
    summary = summaries.find(tx, live.conversation_id)
    return summary is None or summary.state != "wanted"


def context_percent(job: Job, stream: Stream) -> int:
    limit = _limit(job, stream)
    return min(100, 100 * stream.context_used // limit) if limit else 0


def note_size(tx: Transaction, run: Run, job: Job, stream: Stream) -> None:
    """Ask for the summary, after a turn, if the session's successor will need it."""
    session = sessions.get(tx, job.turn.session_id)
    limit = _limit(job, stream) or job.agent.config.context_budget
    if job.runtime.abilities.keeps_context:
        _note_own_compaction(session, stream.context_used)
        limit = min(limit, job.agent.config.context_budget)
        is_due = session.turns % TURNS_BETWEEN_LOOKS == 0
    elif session.is_full:
        # Messages are carried over as they are, but what tools gave only through the summary.
        is_due = bool(run.tool_calls) and not stream.has_folded
    else:
        kept = stream.context_kept or stream.context_used
        is_due = session.is_full = stream.has_folded or kept > limit * FULL_AT
    if job.run.started_at and run.reply_id:  # It was parked, so the summary may have passed it.
        summaries.note_late_reply(tx, job.conversation.id, run.reply_id)
    if is_due and not session.archived_at:
        summaries.want(tx, job.conversation, limit)


def _limit(job: Job, stream: Stream) -> int | None:
    """The most tokens that the session may hold, if that is known."""
    budget = None if job.runtime.abilities.keeps_context else job.agent.config.context_budget
    return min(filter(None, [budget, stream.context_window]), default=None)


def _note_own_compaction(session: Session, used: int) -> None:
    """Have a session that its runtime has compacted sent the current instructions afresh.

    Its summary may have lost the changes that it was told, and its cache is gone anyway.
    """
    if used:
        if used < (session.context_used or 0):
            sessions.fix_instructions(session, None)
        session.context_used = used
