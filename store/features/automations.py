"""Automations, and the runs that each has had."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, col, delete, func, select

from store.engine.columns import Prose, new_id
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Delete, Edit, Fate, Omit, Pages, declare
from store.tables import Conversation, Run

SCHEDULES = "schedules"
"""The topic for agents whose next due time may have moved."""
REPLY = "reply"
"""The trigger of a follow-up that watches its conversation."""


class Automation(Stored, table=True):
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
    """With "message" or "webhook", its schedule holds only a time zone. See also `REPLY`."""
    is_follow_up: bool = False
    """It runs in its conversation's session, and only while it has a due time does it wait."""
    hosts: list[str] = Field(default_factory=list, sa_type=JSON)
    """Where it may open any address."""
    adds_to_note: bool = False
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
    """The author, and those of the roles that they then had which they still have."""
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
        plain="to_id schedule trigger secret hosts",
        user=[
            Blank(
                "author",
                "name prompt words when secret author author_name author_keys notify hosts "
                "next_due_at",
                lambda tx: {"deleted_at": tx.now},
            ),
            Blank("sender", "sender_name"),
            Edit(_stop_notifying),
        ],
        before=Blank("deleted_at", "name prompt words when"),
        export=Pages("automations"),
    ),
)


class AutomationState(Stored, table=True):
    """What a run saved for the next. It counts only once that run has completed."""

    __tablename__ = "automation_state"

    run_id: str = Field(primary_key=True)
    automation_id: str = Field(index=True)
    session_id: str
    """The session that wrote it, and so knows what it may repeat."""
    text: str = Field(sa_type=Prose)


declare(
    AutomationState,
    Fate(
        words="text",
        plain="run_id automation_id session_id",
        user=Delete(
            lambda person: col(AutomationState.automation_id).in_(
                select(Automation.id).where(Automation.author == person)
            )
        ),
        session=Delete("session_id"),
        run=Delete("run_id"),
        export=Omit("It is the model's working copy of what it read."),
    ),
)


def get(tx: Transaction, id: str) -> Automation:
    return tx.get_one(Automation, id)


def find(tx: Transaction, id: str) -> Automation | None:
    return tx.get(Automation, id)


def confirmed_for(tx: Transaction, run: Run) -> Automation | None:
    """A run's automation, if the run may use what its author has confirmed.

    One that has been told to stop may not, since it may have begun under other terms.
    """
    automation = find(tx, run.source) if run.source else None
    return automation if automation and automation.confirmed and not run.stopped_by else None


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


def private_threads_of(tx: Transaction, author: str) -> Sequence[Conversation]:
    """The private threads in which a person has an automation."""
    theirs = select(Automation.conversation_id).filter_by(author=author, deleted_at=None)
    threads = select(Conversation).filter_by(setting="private_thread", deleted_at=None)
    return tx.exec(threads.where(col(Conversation.id).in_(theirs))).all()


def limit_author(tx: Transaction, author: str, keys: Collection[str]) -> None:
    """Take from a person's automations each role that is no longer among their `keys`."""
    for automation in tx.exec(select(Automation).filter_by(author=author, deleted_at=None)):
        if (
            kept := [key for key in automation.author_keys if key in keys]
        ) != automation.author_keys:
            automation.author_keys = kept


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


def last_completed(tx: Transaction, automation_id: str) -> Run | None:
    done = select(Run).where(Run.source == automation_id, Run.state == "completed")
    return tx.exec(done.order_by(col(Run.ended_at).desc()).limit(1)).first()


def count_follow_ups(tx: Transaction, agent_id: str, author: str) -> int:
    theirs = select(func.count()).select_from(Automation)
    return tx.exec(
        theirs.filter_by(agent_id=agent_id, author=author, is_follow_up=True, deleted_at=None)
    ).one()


def state_of(tx: Transaction, automation_id: str) -> AutomationState | None:
    saved = select(AutomationState).filter_by(automation_id=automation_id)
    with_run = saved.join(Run, col(Run.id) == AutomationState.run_id)
    return tx.exec(with_run.where(Run.state == "completed")).first()


def save_state(tx: Transaction, run: Run, text: str) -> None:
    assert run.source and run.session_id
    if saved := tx.get(AutomationState, run.id):
        saved.text = text
    else:
        ids = {"automation_id": run.source, "session_id": run.session_id}
        tx.insert(AutomationState(run_id=run.id, text=text, **ids))


def settle_state(tx: Transaction, run: Run) -> None:
    """Make what an ended run saved the state, or drop it if the run failed or was told to stop."""
    if not (saved := tx.get(AutomationState, run.id)):
        return
    if run.state != "completed" or run.stopped_by:
        tx.delete(saved)
        return
    earlier = select(Run.id).where(Run.source == run.source, Run.id != run.id)
    ended = earlier.where(col(Run.ended_at).is_not(None))
    tx.exec(delete(AutomationState).where(col(AutomationState.run_id).in_(ended)))


def drop_state(tx: Transaction, automation_id: str) -> None:
    tx.exec(delete(AutomationState).filter_by(automation_id=automation_id))
