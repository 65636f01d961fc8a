"""Which sessions and runs share one of a runtime's folders."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlmodel import col, func, select

from store import conversations
from store.engine.transaction import Transaction
from store.tables import Conversation, Run, Session

_AUDIENCE = func.coalesce(Session.audience, Conversation.audience)


class Home(NamedTuple):
    """Whose folders a session's files are in."""

    agent_id: str
    audience: str
    runtime: str


def of(tx: Transaction, session: Session) -> Home | None:
    """None for a session on a connected machine, whose files Roost does not hold."""
    there = conversations.get(tx, session.conversation_id)
    home = Home(there.agent_id, session.audience or there.audience, session.runtime)
    return None if session.machine else home


def sessions_in(tx: Transaction, home: Home) -> Sequence[Session]:
    """List the sessions that are live, or that the runtime may still keep there."""
    return tx.exec(
        select(Session)
        .join(Conversation, col(Conversation.id) == Session.conversation_id)
        .where(Conversation.agent_id == home.agent_id, home.audience == _AUDIENCE)
        .where(Session.runtime == home.runtime, col(Session.machine).is_(None))
        .where(col(Session.native_id).is_not(None) | col(Session.archived_at).is_(None))
    ).all()


def ran_since(tx: Transaction, home: Home, moment: datetime) -> bool:
    """Whether a run for this audience is active, or has ended since a moment."""
    recent = (
        select(Run.id)
        .join(Conversation, col(Conversation.id) == Run.conversation_id)
        .outerjoin(Session, col(Session.id) == Run.session_id)
        .where(Run.agent_id == home.agent_id, home.audience == _AUDIENCE)
        .where(col(Run.slot).is_not(None) | (col(Run.ended_at) >= moment))
    )
    return tx.exec(recent.limit(1)).first() is not None
