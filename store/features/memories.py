"""Short facts that an agent has saved. Each belongs to one audience, or to one person."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import BindParameter, Index, String, bindparam, cast
from sqlmodel import Field, col, delete, select
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Edit, Fate, Pages, declare
from store.reach import personal_fact
from store.tables import Conversation, Session, runs_for

_PERSON = "person:"


class Memory(Stored, table=True):
    __table_args__ = (Index(None, "agent_id", "audience"), {"sqlite_autoincrement": True})

    id: int = Field(default=None, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    audience: str
    text: str = Field(sa_type=Prose)
    run_id: str
    """The run that last saved or forgot it."""
    saved_at: datetime
    forgotten: bool = False
    """Only a home fact stays as a row once forgotten, so that reflection cannot bring it back."""
    overruled: bool = False
    """A person had it forgotten or brought it back, and reflection must leave it so."""


def memory_id(memory: Memory) -> str:
    return f"f{memory.id}"


def about(person: str) -> str:
    """The audience of the facts that follow a person. It is in no reach."""
    return f"{_PERSON}{person}"


def is_personal(memory: Memory) -> bool:
    return memory.audience.startswith(_PERSON)


def _erase_forgotten(tx: Transaction, person: str) -> None:
    """Delete every forgotten fact, since its row no longer says who had it saved."""
    tx.exec(delete(Memory).where(col(Memory.forgotten)))


declare(
    Memory,
    Fate(
        words="text",
        plain="audience run_id",
        user=[
            Delete(lambda person: col(Memory.run_id).in_(runs_for(person))),
            Delete(
                lambda person: col(Memory.audience).in_(
                    select(Conversation.audience).where(Conversation.person == person)
                )
            ),
            Delete(lambda person: col(Memory.audience) == about(person)),
            Edit(_erase_forgotten),
        ],
        before=Delete(lambda moment: (col(Memory.saved_at) < moment) & col(Memory.forgotten)),
        export=Pages("memory"),
    ),
)


def _newest_first(
    agent_id: str | BindParameter[str], audiences: Collection[str] | BindParameter[str]
) -> SelectOfScalar[Memory]:
    return (
        select(Memory)
        .where(Memory.agent_id == agent_id, col(Memory.audience).in_(audiences))
        .order_by(col(Memory.saved_at).desc(), col(Memory.id).desc())
    )


_KEPT = Prepared(
    _newest_first(bindparam("agent"), bindparam("audiences", expanding=True)).where(
        ~col(Memory.forgotten)
    )
)


def add(tx: Transaction, agent_id: str, audience: str, text: str, run_id: str) -> Memory:
    return tx.insert(
        Memory(agent_id=agent_id, audience=audience, text=text, run_id=run_id, saved_at=tx.now)
    )


def kept(tx: Transaction, agent_id: str, audiences: Collection[str]) -> Sequence[Memory]:
    """The facts of these audiences that are not forgotten, newest first."""
    return _KEPT.all(tx, agent=agent_id, audiences=list(audiences))


def find(tx: Transaction, agent_id: str, audiences: Collection[str], id: int) -> Memory | None:
    return tx.exec(_newest_first(agent_id, audiences).where(Memory.id == id)).first()


def overruled(tx: Transaction, agent_id: str, audiences: Collection[str]) -> Sequence[Memory]:
    """The facts that a person had forgotten or brought back."""
    return tx.exec(_newest_first(agent_id, audiences).where(col(Memory.overruled))).all()


def changed_by(tx: Transaction, agent_id: str, run_id: str) -> Sequence[Memory]:
    changed = select(Memory).filter_by(agent_id=agent_id, run_id=run_id)
    return tx.exec(changed.order_by(col(Memory.saved_at).desc(), col(Memory.id).desc())).all()


def sessions_given(tx: Transaction, memory: Memory) -> list[str]:
    """The sessions that hold a fact about a person."""
    has_it = cast(col(Session.has_read), String).contains(f'"{personal_fact(memory.id)}"')
    return list(tx.exec(select(Session.id).where(has_it, ~col(Session.lost))))


def erase(tx: Transaction, memory: Memory) -> None:
    tx.delete(memory)
    tx.save()
