"""Teammates' machines: whose each is, who may use it, and what it last offered."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256

from sqlalchemy import JSON
from sqlmodel import Field, col, delete, func, select, update

from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Edit, Fate, Keep, Records, declare
from store.features.choices import Catalogue
from store.reach import channel_audience
from store.tables import Conversation, Message, Run, Session

TOKENS = "machine_tokens"
"""The topic for machines whose token has been revoked or replaced."""


class Machine(Stored, table=True):
    """A machine that someone lends.

    A revoked one keeps its row, so that nobody else inherits the conversations that chose it.
    """

    name: str = Field(primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    """Where it was added. That agent's owners may revoke it."""
    lender: str
    lender_name: str = Field(sa_type=Prose)
    token_hash: str | None = Field(default=None, unique=True)
    """None once revoked."""
    named: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """The name, by ID, of each person whom the lender has let use it."""
    runtimes: list[str] = Field(default_factory=list, sa_type=JSON)
    directories: list[str] = Field(default_factory=list, sa_type=JSON)
    """The first is the default."""
    seen_at: datetime | None = None

    @property
    def users(self) -> list[str]:
        """Everyone who may run on it and approve there."""
        return [self.lender, *self.named]


def _erase_person(tx: Transaction, person: str) -> None:
    """Delete a person's machines, and take them off other people's."""
    for machine in tx.exec(select(Machine)).all():
        if machine.lender != person:
            machine.named = {id: name for id, name in machine.named.items() if id != person}
            continue
        # All choices go: a mode or folder that was meant for this machine must apply on no other.
        chose_it = col(Conversation.choices)["machine"].as_string() == machine.name
        for conversation in tx.exec(select(Conversation).where(chose_it)).all():
            conversation.choices = {}
        for model in (Session, Run):
            tx.exec(update(model).filter_by(machine=machine.name).values(machine=None))
        tx.exec(delete(Catalogue).filter_by(machine=machine.name))
        tx.delete(machine)


declare(
    Machine,
    Fate(
        people="lender:lender_name named",
        words="name directories",
        plain="token_hash runtimes",
        user=Edit(_erase_person),
        before=Keep("It is lent until it is revoked."),
        export=Records("machines", "name lender lender_name named runtimes directories seen_at"),
    ),
)


def find(tx: Transaction, name: str) -> Machine | None:
    return tx.get(Machine, name)


def add(tx: Transaction, name: str, agent_id: str, lender: str, lender_name: str) -> Machine:
    """Register a machine. It counts as revoked until `set_token` gives it a token."""
    return tx.insert(Machine(name=name, agent_id=agent_id, lender=lender, lender_name=lender_name))


def listed(tx: Transaction) -> Sequence[Machine]:
    """The machines that are not revoked, by name."""
    live = col(Machine.token_hash).is_not(None)
    return tx.exec(select(Machine).where(live).order_by(Machine.name)).all()


def with_token(tx: Transaction, token: str) -> Machine | None:
    return tx.exec(select(Machine).where(Machine.token_hash == _hash(token))).first()


def set_token(tx: Transaction, machine: Machine, token: str | None) -> None:
    """Replace a machine's token, or revoke it with None. Its open link is told to close."""
    machine.token_hash = _hash(token) if token else None
    tx.notify(TOKENS, machine.name)


def open_runs(tx: Transaction, name: str) -> Sequence[Run]:
    """The active runs that were given to a machine, and the queued ones that last tried it."""
    unfinished = col(Run.state).in_(("queued", "running", "waiting"))
    return tx.exec(select(Run).where(unfinished, Run.machine == name)).all()


def speakers(tx: Transaction, here: Conversation, limit: int) -> dict[str, str]:
    """The name, by ID, of those who last wrote in a conversation's channel, newest first."""
    newest = (
        select(func.max(Message.id))
        .join(Conversation, col(Conversation.id) == Message.conversation_id)
        .where(
            Conversation.platform == here.platform,
            Conversation.channel == here.channel,
            col(Conversation.audience).in_(
                [here.audience, channel_audience(here.platform, here.channel)]
            ),
            Message.role == "person",
        )
        .group_by(Message.author)
    )
    rows = tx.exec(
        select(Message.author, Message.author_name)
        .where(col(Message.id).in_(newest))
        .order_by(col(Message.id).desc())
        .limit(limit)
    )
    return dict(rows.all())


def _hash(token: str) -> str:
    # Tokens are long and random, so a slow or salted hash would add nothing.
    return sha256(token.encode(errors="replace")).hexdigest()
