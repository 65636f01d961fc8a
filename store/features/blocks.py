"""The people whom an agent's owners have blocked."""

from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Field, col, select

from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Fate, Keep, Pages, declare


class BlockedPerson(Stored, table=True):
    __tablename__ = "block"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    person: str = Field(primary_key=True)
    name: str = Field(sa_type=Prose)
    blocked_at: datetime

    @property
    def label(self) -> str:
        return self.name or self.person


declare(
    BlockedPerson,
    Fate(
        people="person:name",
        # The block itself stays, so that a purge lifts none.
        user=Blank("person", "name"),
        before=Keep("It holds until it is lifted."),
        export=Pages("blocked"),
    ),
)


def find(tx: Transaction, agent_id: str, person: str) -> BlockedPerson | None:
    return tx.get(BlockedPerson, (agent_id, person))


def of_agent(tx: Transaction, agent_id: str) -> Sequence[BlockedPerson]:
    """An agent's blocks, newest first."""
    theirs = select(BlockedPerson).where(BlockedPerson.agent_id == agent_id)
    return tx.exec(theirs.order_by(col(BlockedPerson.blocked_at).desc())).all()


def add(tx: Transaction, agent_id: str, person: str, name: str) -> None:
    tx.insert(BlockedPerson(agent_id=agent_id, person=person, name=name, blocked_at=tx.now))


def lift(tx: Transaction, block: BlockedPerson) -> None:
    tx.delete(block)
