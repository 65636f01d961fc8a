"""The messages and webhook deliveries that have triggered automations."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Index, bindparam
from sqlmodel import Field, col, delete, func, or_, select, update

from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Delete, Fate, Omit, declare
from store.features.automations import REPLY, SCHEDULES, Automation
from store.run_kinds import TRIGGER
from store.tables import Conversation, Message, Run


class TriggerEvent(Stored, table=True):
    __tablename__ = "trigger_event"
    __table_args__ = (Index(None, "automation_id", "key"), Index(None, "batch", "automation_id"))

    id: int = Field(default=None, primary_key=True)
    automation_id: str = Field(foreign_key="automation.id")
    message_id: int | None = Field(default=None, foreign_key="message.id")
    key: str = ""
    """The same for each delivery of one webhook event."""
    body: str = Field(default="", sa_type=Prose)
    """A webhook's. It is erased once a run has completed with it."""
    received_at: datetime
    batch: str | None = None
    """Shared by the events of one run. None while it waits for one."""


declare(
    TriggerEvent,
    Fate(
        words="body",
        plain="key batch",
        user=Delete(
            lambda person: col(TriggerEvent.automation_id).in_(
                select(Automation.id).where(Automation.author == person)
            )
        ),
        # Its key stays, so that it never runs again.
        before=Blank("received_at", "body"),
        export=Omit("It is kept only until a run has dealt with it."),
    ),
)


def add(tx: Transaction, automation: Automation, event: TriggerEvent) -> None:
    tx.insert(event)
    tx.notify(SCHEDULES, automation.agent_id)


def find(tx: Transaction, id: int) -> TriggerEvent | None:
    return tx.get(TriggerEvent, id)


def last_received(tx: Transaction, automation_id: str, key: str) -> datetime | None:
    times = select(TriggerEvent.received_at).filter_by(automation_id=automation_id, key=key)
    return tx.exec(times.order_by(col(TriggerEvent.id).desc()).limit(1)).first()


def ids_in(tx: Transaction, automation_id: str, batch: str | None) -> Sequence[int]:
    """The events of a batch, oldest first. With None, those that wait for one."""
    ids = select(TriggerEvent.id).filter_by(automation_id=automation_id, batch=batch)
    return tx.exec(ids.order_by(col(TriggerEvent.id))).all()


def with_waiting_events(tx: Transaction, agent_id: str) -> Sequence[Automation]:
    waiting = select(TriggerEvent.automation_id).filter_by(batch=None)
    theirs = select(Automation).where(Automation.agent_id == agent_id)
    return tx.exec(theirs.where(col(Automation.id).in_(waiting))).all()


def gather(tx: Transaction, automation_id: str, batch: str) -> None:
    """Put all of an automation's waiting events in one batch."""
    waiting = update(TriggerEvent).filter_by(automation_id=automation_id, batch=None)
    tx.exec(waiting.values(batch=batch))


def drop_waiting(tx: Transaction, automation_id: str) -> None:
    tx.exec(delete(TriggerEvent).filter_by(automation_id=automation_id, batch=None))


def erase_bodies(tx: Transaction, batch: str) -> None:
    tx.exec(update(TriggerEvent).filter_by(batch=batch).values(body=""))


_LISTENING = Prepared(
    select(Automation)
    .where(
        Automation.agent_id == bindparam("agent"),
        or_(Automation.trigger == "message", Automation.trigger == REPLY),
        col(Automation.paused).is_(None),
        col(Automation.deleted_at).is_(None),
    )
    .order_by(col(Automation.created_at))
)
_LISTENING_IN = Prepared(
    _LISTENING.statement.join(
        Conversation,
        col(Conversation.id) == func.coalesce(Automation.to_id, Automation.conversation_id),
    ).where(
        Conversation.platform == bindparam("platform"), Conversation.channel == bindparam("channel")
    )
)


def listening(tx: Transaction, conversation: Conversation) -> Sequence[Automation]:
    """The automations that watch this conversation's channel, or a thread of it."""
    agent, platform, channel = conversation.agent_id, conversation.platform, conversation.channel
    # Unlike the second answer, the first outlasts a change to a conversation.
    if not _LISTENING.first(tx, agent=agent):
        return ()
    return _LISTENING_IN.all(tx, agent=agent, platform=platform, channel=channel)


def has_replies(tx: Transaction, follow_up: Automation, *, after: int) -> bool:
    """Whether anyone but its author has written in its conversation since a message."""
    replies = select(Message.id).where(
        Message.conversation_id == follow_up.conversation_id,
        Message.id > after,
        col(Message.role).in_(("person", "bot")),
        Message.author != follow_up.author,
        ~col(Message.imported),
        col(Message.deleted_at).is_(None),
    )
    return tx.exec(replies.limit(1)).first() is not None


def is_reply_to_triggered_run(
    tx: Transaction, conversation: Conversation, answered: Collection[int]
) -> bool:
    """Whether a triggered run has worked in this thread, or wrote one of these messages."""
    signs: list[ColumnElement[bool]] = [col(Run.reply_id).in_(answered)]
    if conversation.parent_id:
        signs.append(col(Run.conversation_id) == conversation.id)
    places = [conversation.id, conversation.parent_id]
    near = select(Run.id).where(col(Run.conversation_id).in_(places), Run.kind == TRIGGER)
    return tx.exec(near.where(or_(*signs)).limit(1)).first() is not None
