"""Runtime sessions, and what each has seen."""

from collections.abc import Collection, Sequence

from sqlmodel import col, insert, select, update

from store.database import Transaction
from store.tables import Message, Session, Sighting, TranscriptEntry


def get(tx: Transaction, id: str) -> Session:
    return tx.get_one(Session, id)


def live(tx: Transaction, conversation_id: str) -> Session | None:
    return tx.exec(
        select(Session).where(
            Session.conversation_id == conversation_id, col(Session.archived_at).is_(None)
        )
    ).first()


def archive(tx: Transaction, session: Session) -> None:
    """The conversation's next run will roll over."""
    session.archived_at = session.archived_at or tx.now
    tx.flush()


def transcript(tx: Transaction, session_id: str) -> Sequence[str]:
    return tx.exec(
        select(TranscriptEntry.entry)
        .where(TranscriptEntry.session_id == session_id)
        .order_by(col(TranscriptEntry.id))
    ).all()


def extend_transcript(tx: Transaction, session_id: str, entries: Sequence[str]) -> None:
    if entries:
        rows = [{"session_id": session_id, "entry": entry} for entry in entries]
        tx.connection().execute(insert(TranscriptEntry), rows)


def record_sightings(tx: Transaction, session_id: str, message_ids: Collection[int]) -> None:
    if not message_ids:
        return
    seen = tx.exec(
        select(Sighting.message_id).where(
            Sighting.session_id == session_id, col(Sighting.message_id).in_(message_ids)
        )
    )
    if new := set(message_ids).difference(seen):
        rows = [{"session_id": session_id, "message_id": id, "withdrawn": False} for id in new]
        tx.connection().execute(insert(Sighting), rows)


def withdrawn(tx: Transaction, session_id: str) -> Sequence[Sighting]:
    return tx.exec(
        select(Sighting).where(col(Sighting.withdrawn), Sighting.session_id == session_id)
    ).all()


def withdraw_conversation(tx: Transaction, conversation_id: str) -> None:
    said_there = select(Message.id).where(Message.conversation_id == conversation_id)
    tx.exec(update(Sighting).where(col(Sighting.message_id).in_(said_there)).values(withdrawn=True))


def has_started_one(tx: Transaction, conversation_id: str) -> bool:
    started = select(Session.id).where(
        Session.conversation_id == conversation_id, Session.turns > 0
    )
    return tx.exec(started.limit(1)).first() is not None


def told_withdrawn(tx: Transaction, session_id: str, message_ids: Collection[int]) -> None:
    for sighting in withdrawn(tx, session_id):
        sighting.withdrawn = sighting.message_id not in message_ids
