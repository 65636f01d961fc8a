"""What a to-do has besides its text: a short ID, an owner, a due date and a thread.

Its text and its tick are in the note. A row outlives its block, so that no number is used twice
and a restored to-do is the same one again.
"""

from collections.abc import Collection, Sequence
from datetime import date, datetime

from sqlalchemy import UniqueConstraint, bindparam
from sqlmodel import Field, col, func, insert, select

from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Fate, Keep, Pages, declare

DUE = "todo_due"
"""The topic for agents whose next due notice may have moved."""


class Todo(Stored, table=True):
    __table_args__ = (UniqueConstraint("agent_id", "block_id"),)

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    block_id: str
    owner: str = ""
    owner_name: str = Field(default="", sa_type=Prose)
    due: date | None = None
    notice_at: datetime | None = None
    """When to say that it is due. None once that has been done."""
    home_id: str | None = None
    """The home conversation that it was last assigned or dated in."""
    post_id: int | None = None
    """The message that its thread hangs from."""


declare(
    Todo,
    Fate(
        people="owner:owner_name",
        plain="block_id home_id",
        user=Blank("owner", "owner owner_name"),
        before=Keep("It is part of the note as it stands."),
        export=Pages("note"),
    ),
)


def track(tx: Transaction, agent_id: str, block_ids: Sequence[str]) -> None:
    """Give each of these blocks the next number, unless it has one."""
    known = {todo.block_id for todo in of_blocks(tx, agent_id, block_ids)}
    if new := [id for id in block_ids if id not in known]:
        newest = tx.exec(select(func.max(Todo.number)).where(Todo.agent_id == agent_id)).one()
        rows = [
            {"agent_id": agent_id, "number": number, "block_id": block_id}
            for number, block_id in enumerate(new, (newest or 0) + 1)
        ]
        tx.exec(insert(Todo), params=rows)


def of_blocks(tx: Transaction, agent_id: str, block_ids: Collection[str]) -> Sequence[Todo]:
    if not block_ids:
        return []
    return tx.exec(
        select(Todo).where(Todo.agent_id == agent_id, col(Todo.block_id).in_(block_ids))
    ).all()


def numbered(tx: Transaction, agent_id: str, number: int) -> Todo | None:
    return tx.exec(select(Todo).where(Todo.agent_id == agent_id, Todo.number == number)).first()


def owners(tx: Transaction, agent_id: str) -> Sequence[tuple[str, str]]:
    """The ID and name of everyone who has a to-do, whether or not it is still in the note."""
    owned = select(Todo.owner, Todo.owner_name).where(Todo.agent_id == agent_id, Todo.owner != "")
    return tx.exec(owned.distinct()).all()


_WITH_POST = Prepared(
    select(Todo).where(Todo.agent_id == bindparam("agent"), Todo.post_id == bindparam("post"))
)


def with_post(tx: Transaction, agent_id: str, post_id: int) -> Todo | None:
    return _WITH_POST.first(tx, agent=agent_id, post=post_id)


def set_due(tx: Transaction, todo: Todo, due: date | None, notice_at: datetime | None) -> None:
    """Set the date, and wake the timer for its notice."""
    todo.due = due
    todo.notice_at = notice_at
    tx.notify(DUE, todo.agent_id)


def awaiting_notice(tx: Transaction, agent_id: str) -> Sequence[Todo]:
    """The to-dos whose due notice is still to come, the soonest first."""
    return tx.exec(
        select(Todo)
        .where(Todo.agent_id == agent_id, col(Todo.notice_at).is_not(None))
        .order_by(col(Todo.notice_at), col(Todo.number))
    ).all()
