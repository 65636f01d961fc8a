"""Runtime sessions, and what each has seen."""

from collections.abc import Collection, Sequence

from sqlmodel import col, insert, select

from store.database import Transaction
from store.tables import Session, Sighting, TranscriptEntry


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
