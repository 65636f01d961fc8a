"""Automations, and the runs that each has had."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel, col, func, select

from store.engine.columns import Prose, new_id
from store.engine.database import Transaction
from store.fates import Blank, Edit, Fate, Pages, declare
from store.tables import Conversation, Run

SCHEDULES = "schedules"
"""The topic for agents whose next due time may have moved."""


class Automation(SQLModel, table=True):
    __table_args__ = (Index(None, "agent_id", "next_due_at"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    """Also the `source` of its runs."""
    agent_id: str = Field(foreign_key="agent.id")
    conversation_id: str = Field(foreign_key="conversation.id")
    """Where it was asked. It is listed to that audience, and a scheduled one runs there."""
    to_id: str | None = None
    """The conversation that it posts in, if that is another, or the channel that it watches."""
    notify: list[list[str]] = Field(default_factory=list, sa_type=JSON)
    """The ID and name of each person whom its results notify."""
    confirmed: bool = True
    """False while its author has yet to agree that this prompt may reach its place and people."""
    name: str = Field(default="", sa_type=Prose)
    prompt: str = Field(default="", sa_type=Prose)
    schedule: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    when: str = Field(default="", sa_type=Prose)
    """The schedule as it was typed."""
    trigger: str = ""
    """Either "message" or "webhook". Its schedule then holds only a time zone."""
    words: str = Field(default="", sa_type=Prose)
    """What an event must contain."""
    sender: str = ""
    sender_name: str = Field(default="", sa_type=Prose)
    """Who must have written the message. With no `sender`, it is any bot of this name."""
    secret: str = ""
    """A webhook's, kept whole because a signature cannot be checked against a hash."""
    quiet: bool = False
    """Posts only when there is something to report."""
    author: str = ""
    """Who last wrote the prompt, or chose its place, people or trigger."""
    author_name: str = Field(default="", sa_type=Prose)
    author_keys: list[str] = Field(default_factory=list, sa_type=JSON)
    """The author, and the roles that they then had."""
    revision: int = 0
    paused: str | None = Field(default=None, sa_type=Prose)
    """Why it is paused, in words for the chat. None while it is not."""
    next_due_at: datetime | None = None
    """None while it is paused, and once it has no more times."""
    created_at: datetime
    resumed_at: datetime
    """Failures before this moment no longer count against it."""
    deleted_at: datetime | None = None


def _stop_notifying(tx: Transaction, person: str) -> None:
    for automation in tx.exec(select(Automation)).all():
        automation.notify = [each for each in automation.notify if each[0] != person]


declare(
    Automation,
    Fate(
        people="author:author_name sender:sender_name author_keys notify",
        words="name prompt words when",
        quotes="paused",
        plain="to_id schedule trigger secret",
        user=[
            Blank(
                "author",
                "name prompt words when secret author author_name author_keys notify next_due_at",
                lambda tx: {"deleted_at": tx.now},
            ),
            Blank("sender", "sender_name"),
            Edit(_stop_notifying),
        ],
        before=Blank("deleted_at", "name prompt words when"),
        export=Pages("automations"),
    ),
)


def get(tx: Transaction, id: str) -> Automation:
    return tx.get_one(Automation, id)


def find(tx: Transaction, id: str) -> Automation | None:
    return tx.get(Automation, id)


def add(tx: Transaction, automation: Automation) -> Automation:
    return tx.insert(automation)


def visible(tx: Transaction, agent_id: str, audiences: Collection[str]) -> Sequence[Automation]:
    return tx.exec(
        select(Automation)
        .join(Conversation, col(Conversation.id) == Automation.conversation_id)
        .where(
            Automation.agent_id == agent_id,
            col(Automation.deleted_at).is_(None),
            col(Conversation.audience).in_(audiences),
        )
        .order_by(col(Automation.created_at))
    ).all()


def set_due(tx: Transaction, automation: Automation, due: datetime | None) -> None:
    """Set the next due time, and wake the scheduler."""
    automation.next_due_at = due
    tx.notify(SCHEDULES, automation.agent_id)


def scheduled(tx: Transaction, agent_id: str) -> Sequence[Automation]:
    """An agent's automations that have a due time, the soonest first."""
    return tx.exec(
        select(Automation)
        .where(Automation.agent_id == agent_id, col(Automation.next_due_at).is_not(None))
        .order_by(col(Automation.next_due_at))
    ).all()


def next_due(tx: Transaction, agent_id: str) -> datetime | None:
    soonest = select(func.min(Automation.next_due_at)).where(Automation.agent_id == agent_id)
    return tx.exec(soonest).one()


def history(
    tx: Transaction, automation_id: str, limit: int, *, until: datetime | None = None
) -> Sequence[Run]:
    """Its newest runs, newest first."""
    mine = select(Run).where(Run.source == automation_id)
    if until:
        mine = mine.where(Run.queued_at <= until)
    return tx.exec(mine.order_by(col(Run.queued_at).desc()).limit(limit)).all()
