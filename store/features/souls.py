"""Every change to an agent's soul. The newest one holds the soul as it stands."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import BindParameter, ColumnElement, String, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import Field, col, select
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Keep, Pages, declare

Source = Literal["chat", "reflection", "edit", "undo", "config"]


class SoulChange(Stored, table=True):
    __tablename__ = "soul_change"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    revision: int = Field(primary_key=True)
    source: Source = Field(sa_type=String)
    author_name: str = Field(default="", sa_type=Prose)
    run_id: str | None = None
    reason: str = Field(sa_type=Prose)
    before: str = Field(sa_type=Prose)
    after: str = Field(sa_type=Prose)
    purpose: str = Field(sa_type=Prose)
    """The config's `purpose` at the time, so that a later one is noticed."""
    made_at: datetime
    undone_by: str | None = Field(default=None, sa_type=Prose)


def _is_superseded() -> ColumnElement[bool]:
    later = aliased(SoulChange)
    same = select(later).where(later.agent_id == SoulChange.agent_id)
    return same.where(later.revision > SoulChange.revision).exists()


declare(
    SoulChange,
    Fate(
        quotes="author_name undone_by",
        shared="reason before after",
        plain="source run_id purpose",
        user=Keep("The soul is the team's."),
        before=Delete(lambda moment: (col(SoulChange.made_at) < moment) & _is_superseded()),
        export=Pages("soul"),
    ),
)


def _newest_first(agent_id: str | BindParameter[str]) -> SelectOfScalar[SoulChange]:
    mine = select(SoulChange).where(SoulChange.agent_id == agent_id)
    return mine.order_by(col(SoulChange.revision).desc())


_LATEST = Prepared(_newest_first(bindparam("agent")).limit(1))


def append(tx: Transaction, change: SoulChange) -> None:
    tx.insert(change)


def find(tx: Transaction, agent_id: str, revision: int) -> SoulChange | None:
    return tx.get(SoulChange, (agent_id, revision))


def latest(tx: Transaction, agent_id: str) -> SoulChange | None:
    return _LATEST.first(tx, agent=agent_id)


def history(
    tx: Transaction, agent_id: str, limit: int, before: int | None = None
) -> Sequence[SoulChange]:
    statement = _newest_first(agent_id)
    if before is not None:
        statement = statement.where(SoulChange.revision < before)
    return tx.exec(statement.limit(limit)).all()


def undone(tx: Transaction, agent_id: str) -> Sequence[SoulChange]:
    return tx.exec(_newest_first(agent_id).where(col(SoulChange.undone_by).is_not(None))).all()


def made_by(tx: Transaction, agent_id: str, run_id: str) -> Sequence[SoulChange]:
    return tx.exec(_newest_first(agent_id).where(SoulChange.run_id == run_id)).all()
