"""Channel messages that came faster than Roost could take them in, and wait their turn."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam, tuple_
from sqlmodel import Field, col, delete, func, insert, select, update

from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Pages, declare
from store.messages import PostKey
from store.tables import Conversation, Run, on_posts_of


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


_ADD = insert(OverflowMessage)


def add(tx: Transaction, rows: Sequence[OverflowMessage]) -> None:
    tx.exec(_ADD, [row.model_dump(exclude={"id"}) for row in rows])


def oldest(
    tx: Transaction, platform: str, limit: int, channel: str | None = None
) -> Sequence[OverflowMessage]:
    waiting = select(OverflowMessage).where(OverflowMessage.platform == platform)
    if channel:
        waiting = waiting.where(OverflowMessage.channel == channel)
    return tx.exec(waiting.order_by(col(OverflowMessage.id)).limit(limit)).all()


_HELD_THERE = (
    OverflowMessage.platform == bindparam("platform"),
    OverflowMessage.channel == bindparam("channel"),
)
_IN_ORDER = select(OverflowMessage).where(*_HELD_THERE).order_by(col(OverflowMessage.id))
_OLDEST_IDS = (
    _IN_ORDER.with_only_columns(col(OverflowMessage.native_id))
    .limit(bindparam("limit"))
    .correlate(None)
)
_NEXT_BATCH = Prepared(_IN_ORDER.where(col(OverflowMessage.native_id).in_(_OLDEST_IDS)))


def next_batch(
    tx: Transaction, platform: str, channel: str, limit: int
) -> Sequence[OverflowMessage]:
    """A channel's oldest held messages, with every edit of them that is held further back."""
    return _NEXT_BATCH.all(tx, platform=platform, channel=channel, limit=limit)


_ANY = Prepared(select(OverflowMessage.id).limit(1))
_BESIDE_FLOOD = Prepared(
    select(Run.id)
    .join(Conversation, col(Conversation.id) == Run.conversation_id)
    .where(Run.agent_id == bindparam("agent"), Run.state == "queued")
    .where(
        tuple_(col(Conversation.platform), col(Conversation.channel)).in_(
            select(OverflowMessage.platform, OverflowMessage.channel)
        )
    )
)


def runs_beside_flood(tx: Transaction, agent_id: str) -> set[str]:
    """The IDs of an agent's queued runs whose channel has messages that are still held."""
    return set(_BESIDE_FLOOD.all(tx, agent=agent_id)) if _ANY.first(tx) else set()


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
