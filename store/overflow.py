"""Channel messages that came faster than Roost could take them in, and wait their turn."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlmodel import Field, col, delete, func, select, update

from store.engine.database import Transaction
from store.engine.rows import Stored
from store.fates import Delete, Fate, Pages, declare
from store.messages import PostKey
from store.tables import on_posts_of


class OverflowMessage(Stored, table=True):
    """One event. A message that is edited, or delivered again, may have several."""

    id: int = Field(default=None, primary_key=True)
    platform: str
    channel: str
    native_id: str
    author: str
    sent_at: datetime
    held_at: datetime
    event: str
    """The `ChatMessage` as JSON, or empty once it is deleted. The columns above are for a purge."""


declare(
    OverflowMessage,
    Fate(
        people="author",
        words="event",
        plain="platform channel native_id",
        user=Delete("author"),
        before=Delete("sent_at"),
        message=Delete(lambda ids: on_posts_of(OverflowMessage, ids)),
        export=Pages("held"),
    ),
)


def add(tx: Transaction, rows: Sequence[OverflowMessage]) -> None:
    tx.add_all(rows)


def oldest(
    tx: Transaction, platform: str, limit: int, channel: str | None = None
) -> Sequence[OverflowMessage]:
    waiting = select(OverflowMessage).where(OverflowMessage.platform == platform)
    if channel:
        waiting = waiting.where(OverflowMessage.channel == channel)
    return tx.exec(waiting.order_by(col(OverflowMessage.id)).limit(limit)).all()


def events_of(
    tx: Transaction, platform: str, channel: str, native_ids: Collection[str]
) -> Sequence[OverflowMessage]:
    """All that is held for these messages, oldest first: each one, and its edits."""
    waiting = select(OverflowMessage).filter_by(platform=platform, channel=channel)
    waiting = waiting.where(col(OverflowMessage.native_id).in_(native_ids))
    return tx.exec(waiting.order_by(col(OverflowMessage.id))).all()


def count(tx: Transaction, platform: str) -> int:
    return tx.exec(select(func.count()).where(OverflowMessage.platform == platform)).one()


def keys(tx: Transaction, platform: str) -> Sequence[tuple[str, str]]:
    """The channel and the message's ID of each event."""
    waiting = select(OverflowMessage.channel, OverflowMessage.native_id)
    return tx.exec(waiting.where(OverflowMessage.platform == platform)).all()


def holds(tx: Transaction, key: PostKey) -> bool:
    waiting = select(OverflowMessage.id).filter_by(**key._asdict())
    return tx.exec(waiting.limit(1)).first() is not None


def blank(tx: Transaction, platform: str, channel: str, native_id: str | None = None) -> None:
    """Erase a waiting message, or all of a channel's. Its row keeps its place in the line."""
    waiting = update(OverflowMessage).filter_by(platform=platform, channel=channel)
    waiting = waiting.filter_by(native_id=native_id) if native_id else waiting
    tx.exec(waiting.values(event=""))


def remove(tx: Transaction, ids: Collection[int]) -> None:
    tx.exec(delete(OverflowMessage).where(col(OverflowMessage.id).in_(ids)))


def clear(tx: Transaction) -> None:
    tx.exec(delete(OverflowMessage))
