"""Tasks that one agent has handed to another.

A task's ID is the `source` of each run that works on it, and a retried task has several.
"""

from collections.abc import Sequence

from sqlalchemy import UniqueConstraint
from sqlmodel import Field, col, select

from store.engine.columns import Prose, new_id
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Fate, Omit, declare
from store.tables import Run


class Task(Stored, table=True):
    __table_args__ = (UniqueConstraint("conversation_id", "request_id"),)

    id: str = Field(default_factory=new_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    """The agent that asked."""
    run_id: str = Field(foreign_key="run.id")
    """The run that asked. Reports go to its origin."""
    conversation_id: str = Field(foreign_key="conversation.id")
    request_id: str = Field(sa_type=Prose)
    digest: str
    """Of the request, to tell a repeat from another use of its ID."""
    post_id: int = Field(foreign_key="message.id")
    """The post in the delegate's home that the task's thread hangs from."""
    branch: str | None = Field(default=None, sa_type=Prose)


declare(
    Task,
    Fate(
        words="request_id branch",
        plain="digest",
        # A model names a task after what it is about.
        message=Blank("post_id", "branch", lambda tx: {"request_id": Task.id}),
        export=Omit("Its post and its thread are among the messages."),
    ),
)


def add(tx: Transaction, task: Task) -> None:
    tx.insert(task)


def get(tx: Transaction, id: str | None) -> Task:
    return tx.get_one(Task, id)


def requested(tx: Transaction, conversation_id: str, request_id: str) -> Task | None:
    return tx.exec(
        select(Task).where(Task.conversation_id == conversation_id, Task.request_id == request_id)
    ).first()


def newest_run(tx: Transaction, task: Task) -> Run:
    newest_first = select(Run).order_by(col(Run.queued_at).desc())
    return tx.exec(newest_first.where(Run.source == task.id).limit(1)).one()


def outstanding(tx: Transaction, agent_id: str) -> Sequence[Run]:
    """The runs, queued or under way, on tasks that an agent has handed out."""
    return tx.exec(
        select(Run)
        .join(Task, col(Run.source) == Task.id)
        .where(Task.agent_id == agent_id, col(Run.ended_at).is_(None))
    ).all()
