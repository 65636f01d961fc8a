"""When each agent next reflects, and what has happened since it last did."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, col, select

from store import conversations, messages, reactions
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import declare, impersonal
from store.run_kinds import REFLECTION
from store.tables import Message, Run, RunState


class ReflectionSchedule(Stored, table=True):
    __tablename__ = "reflection_schedule"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    setting: str = ""
    """The config that `schedule` was made from."""
    schedule: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    next_due_at: datetime | None = None


declare(ReflectionSchedule, impersonal("setting schedule", "It comes from the config."))


def schedule_of(tx: Transaction, agent_id: str) -> ReflectionSchedule:
    """An agent's stored schedule, created empty if there is none."""
    return tx.get(ReflectionSchedule, agent_id) or tx.insert(ReflectionSchedule(agent_id=agent_id))


def source(agent_id: str) -> str:
    """The `source` of an agent's reflection runs."""
    return f"{REFLECTION}:{agent_id}"


def last(
    tx: Transaction, agent_id: str, *, state: RunState | None = None, other_than: str = ""
) -> Run | None:
    """The reflection that ended last."""
    ended = select(Run).where(
        Run.source == source(agent_id), col(Run.ended_at).is_not(None), Run.id != other_than
    )
    if state:
        ended = ended.where(Run.state == state)
    # A reply's ID gives the true order even if the clock has been set back.
    newest_first = col(Run.reply_id if state == "completed" else Run.ended_at).desc().nulls_last()
    return tx.exec(ended.order_by(newest_first).limit(1)).first()


def last_began(tx: Transaction, agent_id: str) -> datetime | None:
    """When the last completed reflection began."""
    previous = last(tx, agent_id, state="completed")
    return previous.claimed_at if previous else None


def has_news(tx: Transaction, agent_id: str, audiences: Collection[str]) -> bool:
    """Whether a person has spoken or reacted there since the last completed reflection began."""
    previous = last(tx, agent_id, state="completed")
    # Its reply was stored as it began, and IDs rise even when catch-up brings in older messages.
    spoken = messages.visible(agent_id, audiences).where(
        Message.agent_id == agent_id,
        Message.role == "person",
        ~col(Message.imported),
        Message.id > ((previous and previous.reply_id) or 0),
    )
    since = previous.claimed_at if previous else None
    return bool(
        tx.exec(spoken.limit(1)).first() or reactions.feedback(tx, agent_id, audiences, 1, since)
    )


def prompts_of(tx: Transaction, message: Message, limit: int) -> Sequence[Message]:
    """The messages that an answer was given to, or else the one before it. Oldest first."""
    here = conversations.get(tx, message.conversation_id)
    earlier = messages.visible(message.agent_id, [here.audience]).order_by(col(Message.id).desc())
    answered = select(Run.id).where(
        Run.conversation_id == message.conversation_id, Run.reply_id == message.id
    )
    if run_id := tx.exec(answered).first():
        return tx.exec(earlier.where(Message.run_id == run_id).limit(limit)).all()[::-1]
    beside = earlier.where(Message.conversation_id == message.conversation_id)
    return tx.exec(beside.where(Message.id < message.id).limit(1)).all()
