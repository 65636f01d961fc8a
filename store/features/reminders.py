"""Reminders that are still to come. One that has fired for the last time is deleted."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, col, func, or_, select

from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Edit, Fate, Keep, Pages, declare

REMINDERS = "reminders"
"""The topic for agents whose next reminder may have changed."""


class Reminder(Stored, table=True):
    __table_args__ = (Index(None, "agent_id", "due_at"), {"sqlite_autoincrement": True})

    id: int = Field(default=None, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    conversation_id: str = Field(foreign_key="conversation.id")
    """Where it was asked, which is where it posts."""
    text: str = Field(sa_type=Prose)
    author: str = Field(index=True)
    author_name: str = Field(sa_type=Prose)
    people: list[list[str]] = Field(sa_type=JSON)
    """The ID and name of each person to notify."""
    link: str = ""
    """To the message that asked for it."""
    schedule: dict[str, Any] = Field(sa_type=JSON)
    due_at: datetime = Field(default=None)
    planned_at: datetime = Field(default=None)
    """When `due_at` was worked out. It lies ahead only if the clock has been set back."""

    def notifies(self, person: str) -> bool:
        return any(id == person for id, _ in self.people)


def _leave_out_of_all(tx: Transaction, person: str) -> None:
    for reminder in tx.exec(select(Reminder)).all():
        if reminder.notifies(person):
            leave_out(tx, reminder, person)


declare(
    Reminder,
    Fate(
        people="author:author_name people",
        words="text",
        plain="link schedule",
        user=[Delete("author"), Edit(_leave_out_of_all)],
        before=Keep("It is still to come."),
        export=Pages("reminders"),
    ),
)


def find(tx: Transaction, id: int) -> Reminder | None:
    return tx.get(Reminder, id)


def add(tx: Transaction, reminder: Reminder, due: datetime) -> Reminder:
    set_due(tx, reminder, due)
    tx.notify(REMINDERS, reminder.agent_id)
    return tx.insert(reminder)


def set_due(tx: Transaction, reminder: Reminder, due: datetime) -> None:
    reminder.due_at = due
    reminder.planned_at = tx.now


def remove(tx: Transaction, reminder: Reminder) -> None:
    tx.delete(reminder)


def leave_out(tx: Transaction, reminder: Reminder, person: str) -> None:
    """Stop notifying a person. A reminder that is left with nobody is removed."""
    reminder.people = [each for each in reminder.people if each[0] != person]
    if not reminder.people:
        remove(tx, reminder)


def coming(tx: Transaction, agent_id: str) -> Sequence[Reminder]:
    """All of an agent's reminders, whatever their audience, the soonest first."""
    mine = select(Reminder).where(Reminder.agent_id == agent_id)
    return tx.exec(mine.order_by(col(Reminder.due_at), col(Reminder.id))).all()


def count_by(tx: Transaction, agent_id: str, author: str) -> int:
    theirs = select(func.count()).where(Reminder.agent_id == agent_id, Reminder.author == author)
    return tx.exec(theirs).one()


def needing_attention(tx: Transaction, agent_id: str, limit: int) -> Sequence[Reminder]:
    """Those that are due, and those that were planned by a clock that ran fast."""
    return tx.exec(
        select(Reminder)
        .where(
            Reminder.agent_id == agent_id,
            or_(Reminder.due_at <= tx.now, Reminder.planned_at > tx.now),
        )
        .order_by(col(Reminder.due_at), col(Reminder.id))
        .limit(limit)
    ).all()


def next_due(tx: Transaction, agent_id: str) -> datetime | None:
    return tx.exec(select(func.min(Reminder.due_at)).where(Reminder.agent_id == agent_id)).one()
