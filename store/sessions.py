"""Runtime sessions, and what each has seen."""

import json
from collections.abc import Collection, Sequence
from hashlib import blake2b
from typing import Any

from sqlalchemy import Integer, String, bindparam, exists, false
from sqlmodel import col, func, insert, select

from store.engine.prepared import Prepared
from store.engine.transaction import Transaction
from store.tables import Session, Sighting, ToolList, TranscriptEntry


def get(tx: Transaction, id: str) -> Session:
    return tx.get_one(Session, id)


_LIVE = Prepared(
    select(Session).where(
        Session.conversation_id == bindparam("id"), col(Session.archived_at).is_(None)
    )
)


def live(tx: Transaction, conversation_id: str) -> Session | None:
    return _LIVE.first(tx, id=conversation_id)


def add(tx: Transaction, session: Session) -> Session:
    return tx.insert(session)


def sent_tools(tx: Transaction, session: Session) -> list[dict[str, Any]]:
    """The specs of the tools that the session is sent. Empty if none are stored."""
    stored = tx.get(ToolList, session.toolset)
    return stored.specs if stored else []


def record_sent_tools(tx: Transaction, session: Session, specs: list[dict[str, Any]]) -> None:
    session.toolset = blake2b(json.dumps(specs).encode(), digest_size=16).hexdigest()
    if not tx.get(ToolList, session.toolset):
        tx.insert(ToolList(digest=session.toolset, specs=specs))


def fix_instructions(session: Session, instructions: str | None) -> None:
    """Set what the session is sent from now on. None leaves that to its next turn."""
    session.instructions = instructions
    session.told_instructions = None


def record_told_instructions(session: Session, current: str) -> None:
    """Record that the session has been told of all changes up to these instructions."""
    if session.instructions is not None:
        session.told_instructions = None if current == session.instructions else current


def archive(tx: Transaction, session: Session) -> None:
    """Close a session, so that the conversation's next run rolls over to a new one."""
    session.archived_at = session.archived_at or tx.now
    fix_instructions(session, None)
    tx.save()


_TRANSCRIPT = Prepared(
    select(TranscriptEntry.entry)
    .where(TranscriptEntry.session_id == bindparam("id"))
    .order_by(col(TranscriptEntry.id))
)
_LENGTH = Prepared(select(func.count()).where(TranscriptEntry.session_id == bindparam("id")))
_ADD_ENTRY = insert(TranscriptEntry)


def transcript(tx: Transaction, session_id: str) -> Sequence[str]:
    return _TRANSCRIPT.all(tx, id=session_id)


def transcript_length(tx: Transaction, session_id: str) -> int:
    return _LENGTH.first(tx, id=session_id) or 0


def extend_transcript(tx: Transaction, session_id: str, entries: Sequence[str]) -> None:
    if entries:
        rows = [{"session_id": session_id, "entry": entry} for entry in entries]
        tx.connection().execute(_ADD_ENTRY, rows)


_NEW_SIGHTING = select(
    bindparam("message", type_=Integer), bindparam("session", type_=String), false()
).where(
    ~exists().where(
        col(Sighting.message_id) == bindparam("message", type_=Integer),
        col(Sighting.session_id) == bindparam("session", type_=String),
    )
)
_ADD_SIGHTING = insert(Sighting).from_select(
    ["message_id", "session_id", "outdated"], _NEW_SIGHTING
)


def record_sightings(tx: Transaction, session_id: str, message_ids: Collection[int]) -> None:
    if rows := [{"session": session_id, "message": id} for id in message_ids]:
        tx.connection().execute(_ADD_SIGHTING, rows)


def has_seen(tx: Transaction, session_id: str, message_id: int) -> bool:
    seen = select(Sighting.message_id).filter_by(session_id=session_id, message_id=message_id)
    return tx.exec(seen).first() is not None


_OUTDATED = Prepared(
    select(Sighting).where(col(Sighting.outdated), Sighting.session_id == bindparam("id"))
)


def outdated(tx: Transaction, session_id: str) -> Sequence[Sighting]:
    """The messages that have been edited since the session read them."""
    return _OUTDATED.all(tx, id=session_id)


_STARTED = Prepared(
    select(Session.id).where(Session.conversation_id == bindparam("id"), Session.turns > 0).limit(1)
)


def has_started_one(tx: Transaction, conversation_id: str) -> bool:
    """Whether any session of the conversation has had a turn."""
    return _STARTED.first(tx, id=conversation_id) is not None


def record_corrected(tx: Transaction, session_id: str, message_ids: Collection[int]) -> None:
    """Record that the session has been told of these messages' edits."""
    for sighting in outdated(tx, session_id):
        sighting.outdated = sighting.message_id not in message_ids
