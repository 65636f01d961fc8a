"""Deliveries, which say what should show where, and every change of their state.

A delivery is `due` until the platform shows its newest version, and then `done`. One that cannot
be shown is `failed`. `want_again` makes either due again, but a `closed` one is never sent again.
Ask for a delivery in the same transaction as its cause.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, case
from sqlmodel import and_, col, func, or_, select, update

from store.engine.columns import new_id
from store.engine.prepared import Prepared
from store.engine.transaction import Transaction
from store.tables import Conversation, Delivery, Message, Part

OUTBOX = "outbox"
"""The topic for lanes with something due."""
_PACED = "paced:"
LONGEST_PAUSE = timedelta(minutes=3)
"""No delivery is held back for longer. A later time was stored while the clock ran fast."""
LONGEST_RETRY = timedelta(minutes=15)
"""The same, for the wait after a failure."""


def get(tx: Transaction, id: int) -> Delivery:
    return tx.get_one(Delivery, id)


_FIND_ALL = Prepared(
    select(Delivery).where(
        Delivery.subject == bindparam("subject"),
        col(Delivery.subject_id).in_(bindparam("ids", expanding=True)),
    )
)


_FIND = Prepared(
    select(Delivery).where(
        Delivery.subject == bindparam("subject"), Delivery.subject_id == bindparam("id")
    )
)


def find(tx: Transaction, subject: str, subject_id: str) -> Delivery | None:
    return _FIND.first(tx, subject=subject, id=subject_id)


def find_all(tx: Transaction, subject: str, subject_ids: Collection[str]) -> Sequence[Delivery]:
    return _FIND_ALL.all(tx, subject=subject, ids=list(subject_ids))


def lane_of(conversation: Conversation) -> str:
    """The lane in which a conversation's posts are sent, one after another."""
    return f"{conversation.platform}:{conversation.id}"


def is_paced(lane: str) -> bool:
    return lane.partition(":")[2].startswith(_PACED)


def platform_of(lane: str) -> str:
    return lane.partition(":")[0]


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
    return _add(tx, delivery)


def want_dm(
    tx: Transaction, agent_id: str, person: str, subject: str, payload: dict[str, Any]
) -> Delivery:
    """Ask for something to show in the DM with a person, who has a lane of their own."""
    delivery = Delivery(
        subject=subject,
        subject_id=new_id(),
        payload=payload,
        agent_id=agent_id,
        person=person,
        lane=person,
        wanted_at=tx.now,
    )
    return _add(tx, delivery)


def _add(tx: Transaction, delivery: Delivery) -> Delivery:
    tx.notify(OUTBOX, delivery.lane)
    return tx.insert(delivery)


def want_again(tx: Transaction, delivery: Delivery, *, urgent: bool = True) -> None:
    """Make a delivery due in a new version, unless it is closed."""
    if delivery.state == "closed":
        return
    # Its lane is otherwise already at work on it, or waiting for its time.
    if urgent or delivery.state != "due":
        tx.notify(OUTBOX, delivery.lane)
    if delivery.state != "due":
        delivery.state = "due"
        delivery.wanted_at = tx.now
        delivery.urgent = urgent
    elif urgent:
        delivery.urgent = True
    delivery.version += 1
    delivery.refusals = 0


def begin_attempt(
    tx: Transaction, delivery: Delivery, attempt: dict[str, Any], wait: timedelta
) -> None:
    """Record a send that is about to be made. After a crash, it is looked for after `wait`."""
    delivery.attempt = attempt
    delivery.retry_at = tx.now + wait


def end_attempt(tx: Transaction, delivery: Delivery) -> None:
    """Forget the recorded send, now that its outcome is known."""
    delivery.attempt = None
    delivery.retry_at = None


def mark_done(tx: Transaction, delivery: Delivery, version: int, pause: timedelta) -> None:
    """Finish the work on one version. If a newer one is wanted, the delivery stays due."""
    delivery.failures = 0
    delivery.not_before = tx.now + min(pause, LONGEST_PAUSE)
    if delivery.state == "due" and delivery.version == version:
        delivery.state = "done"


def skip(tx: Transaction, delivery: Delivery) -> None:
    """Leave a due delivery unsent. It can still be wanted again."""
    if delivery.state == "due":
        delivery.state = "done"
        end_attempt(tx, delivery)


def is_untried(tx: Transaction, delivery: Delivery) -> bool:
    """Whether nothing of a due delivery can have reached the platform."""
    is_new = delivery.state == "due" and delivery.version == 1 and not delivery.failures
    return is_new and not delivery.attempt and not parts(tx, delivery.id)


def postpone(tx: Transaction, delivery: Delivery, error: str, wait: timedelta) -> None:
    """Count a failure that may pass, and try again after `wait`."""
    delivery.failures += 1
    # A simpler form quotes the error that called for it.
    if not delivery.refusals:
        delivery.error = error
    delivery.retry_at = tx.now + min(wait, LONGEST_RETRY)


def mark_refused(tx: Transaction, delivery: Delivery, error: str) -> None:
    """Count a form of this version that cannot be shown, so that a simpler one is tried."""
    delivery.refusals += 1
    delivery.error = error


def mark_failed(tx: Transaction, delivery: Delivery, error: str) -> None:
    """Give up a delivery that cannot be shown in any form."""
    delivery.retry_at = None
    if delivery.state != "closed":
        delivery.state = "failed"
        delivery.error = error


def close(tx: Transaction, delivery: Delivery) -> None:
    """End a delivery for good. Its payload goes, since it may quote what is later deleted."""
    delivery.state = "closed"
    delivery.payload = {}
    end_attempt(tx, delivery)


def close_untried(tx: Transaction, lane: str, subject: str) -> None:
    """Close what is ready to be shown in a lane, but is not urgent and was never tried."""
    tx.exec(
        update(Delivery)
        .filter_by(state="due", lane=lane, subject=subject, urgent=False, version=1, failures=0)
        .where(tx.now >= _READY)
        .values(state="closed")
    )


def close_all(tx: Transaction, conversation_id: str) -> None:
    """Close a conversation's deliveries, so that nothing that it has asked for is ever sent."""
    tx.exec(
        update(Delivery)
        .where(col(Delivery.conversation_id) == conversation_id)
        .values(state="closed")
    )


def erase_unsent(tx: Transaction, subject: str) -> None:
    """Erase the text that closed deliveries keep, and the failed ones of this subject."""
    tx.exec(update(Delivery).filter_by(state="failed", subject=subject).values(payload={}))
    tx.exec(update(Delivery).filter_by(state="closed").values(payload={}, attempt=None))
    tx.exec(update(Delivery).filter_by(state="failed").values(attempt=None))


def move(tx: Transaction, delivery: Delivery, conversation: Conversation, lane: str) -> None:
    """Send a delivery's next versions to another conversation, in a `lane` as `want` takes it."""
    delivery.conversation_id = conversation.id
    delivery.lane = f"{conversation.platform}:{lane}"


def change_lane(tx: Transaction, delivery: Delivery, lane: str) -> None:
    """Put a delivery in another lane of its own platform, which its conversation may have left."""
    delivery.lane = f"{platform_of(delivery.lane)}:{lane}"


def pace(tx: Transaction, delivery: Delivery, conversation: Conversation) -> None:
    """Put a timer's post in its channel's paced lane, so that answers pass however many are due."""
    # A thread that waits for its first post would hold up the whole lane.
    if conversation.thread is not None:
        change_lane(tx, delivery, _PACED + conversation.channel)
        tx.notify(OUTBOX, delivery.lane)


def time_to_wait(tx: Transaction, delivery: Delivery) -> timedelta:
    """How long a due delivery must still wait for its pause or its retry."""

    def until(moment: datetime | None, longest: timedelta) -> timedelta:
        if moment and tx.now < moment <= tx.now + longest:
            return moment - tx.now
        return timedelta()

    pause = timedelta() if delivery.urgent else until(delivery.not_before, LONGEST_PAUSE)
    return max(pause, until(delivery.retry_at, LONGEST_RETRY))


_READY = func.coalesce(Delivery.retry_at, Delivery.not_before, Delivery.wanted_at)
_NEXT = Prepared(
    select(Delivery)
    .where(Delivery.state == "due", Delivery.lane == bindparam("lane"))
    .order_by(col(Delivery.urgent).desc(), case((~col(Delivery.urgent), _READY)), col(Delivery.id))
    .limit(bindparam("limit"))
)


def next_due(tx: Transaction, lane: str, other_than: Collection[int] = ()) -> Delivery | None:
    """The oldest urgent one, which keeps first sends in order, or else the first to be ready."""
    due = _NEXT.all(tx, lane=lane, limit=len(other_than) + 1)
    return next((each for each in due if each.urgent or each.id not in other_than), None)


def only_due(tx: Transaction, lane: str) -> Delivery | None:
    """The lane's due delivery, if it has just one."""
    due = _NEXT.all(tx, lane=lane, limit=2)
    return due[0] if len(due) == 1 else None


def due_lanes(tx: Transaction) -> Sequence[str]:
    return tx.exec(select(Delivery.lane).where(Delivery.state == "due").distinct()).all()


def backlog(tx: Transaction, platforms: Collection[str]) -> tuple[int, datetime | None]:
    """How many urgent deliveries are due on these platforms, and since when."""
    rows = tx.exec(
        select(Delivery.lane, func.count(), func.min(Delivery.wanted_at))
        .where(Delivery.state == "due", col(Delivery.urgent))
        .group_by(col(Delivery.lane))
    )
    lanes = [(count, since) for lane, count, since in rows if platform_of(lane) in platforms]
    return sum(count for count, _ in lanes), min((since for _, since in lanes), default=None)


def is_due(tx: Transaction, platform: str, subject: str) -> bool:
    """Whether any delivery of this subject has yet to be sent on a platform, urgent or not."""
    lanes = select(Delivery.lane).where(Delivery.state == "due", Delivery.subject == subject)
    return any(platform_of(lane) == platform for lane in tx.exec(lanes))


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


def on_behalf_of(
    tx: Transaction, agent_id: str, subject: str, author: str, since: datetime
) -> Sequence[Delivery]:
    """The deliveries of a subject whose message has this author, and is no older than that."""
    return tx.exec(
        select(Delivery)
        .join(Message, col(Message.id) == Delivery.message_id)
        .where(
            Message.author == author,
            Message.sent_at >= since,
            Delivery.agent_id == agent_id,
            Delivery.subject == subject,
        )
    ).all()


def with_messages(
    tx: Transaction, agent_id: str, subject: str, since: datetime
) -> Sequence[tuple[Delivery, Message]]:
    """The deliveries of a subject, oldest first, each with its message if that is no older."""
    return tx.exec(
        select(Delivery, Message)
        .join(Message, col(Message.id) == Delivery.message_id)
        .where(Delivery.agent_id == agent_id, Delivery.subject == subject, Message.sent_at >= since)
        .order_by(col(Delivery.id))
    ).all()


def last_heard_before(tx: Transaction, delivery: Delivery) -> datetime | None:
    """When a person last spoke in a delivery's conversation, as far as IDs show it was earlier."""
    if not delivery.conversation_id:
        return None
    newest_shown = select(func.max(Delivery.message_id)).where(
        Delivery.conversation_id == delivery.conversation_id, Delivery.id <= delivery.id
    )
    spoken = select(Message.sent_at).where(
        Message.conversation_id == delivery.conversation_id,
        Message.role == "person",
        Message.id < newest_shown.scalar_subquery(),
    )
    return tx.exec(spoken.order_by(col(Message.id).desc()).limit(1)).first()


def attempts(tx: Transaction, platform: str, since: datetime) -> list[Mapping[str, Any]]:
    """The sends that may have made a post which has no part: those due, or failed since then."""
    failed_since = and_(Delivery.state == "failed", Delivery.wanted_at >= since)
    recorded = select(Delivery.attempt).where(
        col(Delivery.lane).startswith(f"{platform}:"), or_(Delivery.state == "due", failed_since)
    )
    return [attempt for attempt in tx.exec(recorded) if attempt]


_PARTS = Prepared(
    select(Part).where(Part.delivery_id == bindparam("id")).order_by(col(Part.position))
)


def parts(tx: Transaction, delivery_id: int) -> Sequence[Part]:
    """The posts that show a delivery, in order."""
    return _PARTS.all(tx, id=delivery_id)
