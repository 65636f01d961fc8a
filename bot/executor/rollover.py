"""Decides whether a run goes on in its conversation's session, or rolls over to a new one."""

from typing import Any

from bot.kernel.choices import Choices
from bot.kernel.job import add_postscript
from bot.runs.reach_check import has_lost
from store import sessions, workspaces
from store.engine.database import Transaction
from store.reach import Reach
from store.tables import Conversation, Run, Session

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
            add_postscript(run, STARTED_AFRESH)
        elif fits(live, choices):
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
