"""Wanted state: what should show where. Write it in the same transaction as its cause."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, case
from sqlmodel import col, func, select, update

from store.database import Transaction
from store.prepared import Prepared, one
from store.tables import Conversation, Delivery, Part

OUTBOX = "outbox"
"""The topic for lanes with something due."""


def get(tx: Transaction, id: int) -> Delivery:
    return one(tx, Delivery, id)


_FIND_ALL = Prepared(
    select(Delivery).where(
        Delivery.subject == bindparam("subject"),
        col(Delivery.subject_id).in_(bindparam("ids", expanding=True)),
    )
)


def find(tx: Transaction, subject: str, subject_id: str) -> Delivery | None:
    return next(iter(find_all(tx, subject, [subject_id])), None)


def find_all(tx: Transaction, subject: str, subject_ids: Collection[str]) -> Sequence[Delivery]:
    return _FIND_ALL.all(tx, subject=subject, ids=list(subject_ids))


def lane_of(conversation: Conversation) -> str:
    return f"{conversation.platform}:{conversation.id}"


def want(
    tx: Transaction,
    conversation: Conversation,
    subject: str,
    subject_id: str,
    *,
    payload: dict[str, Any] | None = None,
    message_id: int | None = None,
    lane: str | None = None,
    urgent: bool = True,
    pinned: bool = False,
    not_before: datetime | None = None,
) -> Delivery:
    """Ask for a subject's newest version to show in a conversation, or in a `lane` of its own."""
    if delivery := find(tx, subject, subject_id):
        if payload is not None:
            delivery.payload = payload
        want_again(tx, delivery, urgent=urgent)
        return delivery
    delivery = Delivery(
        subject=subject,
        subject_id=subject_id,
        payload=payload or {},
        agent_id=conversation.agent_id,
        conversation_id=conversation.id,
        message_id=message_id,
        lane=f"{conversation.platform}:{lane}" if lane else lane_of(conversation),
        state="closed" if conversation.deleted_at else "due",
        urgent=urgent,
        pinned=pinned,
        wanted_at=tx.now,
        not_before=not_before,
    )
    return add(tx, delivery)


def add(tx: Transaction, delivery: Delivery) -> Delivery:
    tx.notify(OUTBOX, delivery.lane)
    return tx.insert(delivery)


def want_again(tx: Transaction, delivery: Delivery, *, urgent: bool = True) -> None:
    if delivery.state == "closed":
        return
    # Its lane is otherwise already at work on it, or waiting for its time.
    if urgent or delivery.state != "due":
        tx.notify(OUTBOX, delivery.lane)
    if delivery.state != "due":
        delivery.state, delivery.wanted_at, delivery.urgent = "due", tx.now, urgent
    delivery.urgent |= urgent
    delivery.version += 1
    delivery.refusals = 0


_READY = func.coalesce(Delivery.retry_at, Delivery.not_before, Delivery.wanted_at)
_NEXT = Prepared(
    select(Delivery)
    .where(Delivery.state == "due", Delivery.lane == bindparam("lane"))
    .order_by(col(Delivery.urgent).desc(), case((~col(Delivery.urgent), _READY)), col(Delivery.id))
    .limit(1)
)


def next_due(tx: Transaction, lane: str) -> Delivery | None:
    """The oldest urgent one, which keeps first sends in order, or else the first to be ready."""
    return _NEXT.first(tx, lane=lane)


def due_lanes(tx: Transaction) -> Sequence[str]:
    return tx.exec(select(Delivery.lane).where(Delivery.state == "due").distinct()).all()


def backlog(tx: Transaction, platforms: Collection[str]) -> tuple[int, datetime | None]:
    """How many urgent deliveries are due on these platforms, and since when."""
    rows = tx.exec(
        select(Delivery.lane, func.count(), func.min(Delivery.wanted_at))
        .where(Delivery.state == "due", col(Delivery.urgent))
        .group_by(col(Delivery.lane))
    )
    lanes = [(count, since) for lane, count, since in rows if lane.split(":")[0] in platforms]
    return sum(count for count, _ in lanes), min((since for _, since in lanes), default=None)


def failed(
    tx: Transaction, agent_id: str, audiences: Collection[str], since: datetime
) -> Sequence[Delivery]:
    return tx.exec(
        select(Delivery)
        .join(Conversation, col(Conversation.id) == Delivery.conversation_id)
        .where(
            Delivery.state == "failed",
            Delivery.agent_id == agent_id,
            Delivery.wanted_at >= since,
            col(Conversation.audience).in_(audiences),
        )
    ).all()


_PARTS = Prepared(
    select(Part).where(Part.delivery_id == bindparam("id")).order_by(col(Part.position))
)


def parts(tx: Transaction, delivery_id: int) -> Sequence[Part]:
    """The posts that show a delivery, in order."""
    return _PARTS.all(tx, id=delivery_id)


def close_untried(tx: Transaction, lane: str, subject: str) -> None:
    """Give up what is ready to be shown in a lane, but is not urgent and was never tried."""
    tx.exec(
        update(Delivery)
        .filter_by(state="due", lane=lane, subject=subject, urgent=False, version=1, failures=0)
        .where(tx.now >= _READY)
        .values(state="closed")
    )


def close_all(tx: Transaction, conversation_id: str) -> None:
    """Fence a conversation: nothing that it has asked for is ever sent."""
    tx.exec(
        update(Delivery)
        .where(col(Delivery.conversation_id) == conversation_id)
        .values(state="closed")
    )
