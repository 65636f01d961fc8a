"""Personal tokens for `/mcp`. Only a digest of each is stored."""

from collections.abc import Sequence
from datetime import datetime
from hashlib import sha256
from secrets import token_urlsafe

from sqlmodel import Field, col, select

from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Keep, Omit, declare

PREFIX = "roost_pt_"


class PersonalToken(Stored, table=True):
    """A personal token for `/mcp`, with which a client reads what one person may."""

    __tablename__ = "personal_token"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    person: str = Field(primary_key=True)
    person_name: str = Field(sa_type=Prose)
    digest: str = Field(unique=True)
    made_at: datetime
    reads_beyond_main: bool = True
    """False for one from 0.2.0, whose holder handed it out to read no more than the homes."""


declare(
    PersonalToken,
    Fate(
        people="person:person_name",
        plain="digest",
        user=Delete("person"),
        before=Keep("It works until it is revoked."),
        export=Omit("It is a secret."),
    ),
)


def issue(tx: Transaction, agent_id: str, person: str, person_name: str) -> str:
    """Make a token in place of the person's earlier one. This is the only time that it is known."""
    revoke(tx, agent_id, person)
    secret = PREFIX + token_urlsafe(32)
    tx.insert(
        PersonalToken(
            agent_id=agent_id,
            person=person,
            person_name=person_name,
            digest=_digest(secret),
            made_at=tx.now,
        )
    )
    return secret


def revoke(tx: Transaction, agent_id: str, person: str) -> bool:
    """Delete a person's token. Returns False if they had none."""
    if token := held_by(tx, agent_id, person):
        tx.delete(token)
        tx.save()
    return token is not None


def held_by(tx: Transaction, agent_id: str, person: str) -> PersonalToken | None:
    return tx.get(PersonalToken, (agent_id, person))


def of_agent(tx: Transaction, agent_id: str) -> Sequence[PersonalToken]:
    tokens = select(PersonalToken).where(PersonalToken.agent_id == agent_id)
    return tx.exec(tokens.order_by(col(PersonalToken.made_at))).all()


def matching(tx: Transaction, secret: str) -> PersonalToken | None:
    return tx.exec(select(PersonalToken).where(PersonalToken.digest == _digest(secret))).first()


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()
