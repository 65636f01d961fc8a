"""Finding people: who has spoken somewhere, and a worker's questions to a platform."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, col, delete, select

from store.engine.columns import Prose, new_id
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Edit, Fate, Omit, declare
from store.tables import Conversation, Message

ASKED = "lookup"
"""The topic for questions that wait for the process that holds the chat connections."""
ANSWERED = "lookup-answered"
KEPT_FOR = timedelta(minutes=5)
RECENT_MESSAGES = 1_000


class Lookup(Stored, table=True):
    """A question that a worker cannot put to a platform itself. It goes once it is answered."""

    id: str = Field(default_factory=new_id, primary_key=True)
    platform: str
    question: str
    arguments: list[str] = Field(sa_type=JSON)
    asked_at: datetime
    is_answered: bool = False
    answer: Any = Field(default=None, sa_type=JSON, nullable=True)
    error: str = Field(default="", sa_type=Prose)


def _erase_all(tx: Transaction, person: str) -> None:
    tx.exec(delete(Lookup))


declare(
    Lookup,
    Fate(
        words="arguments answer error",
        plain="platform question",
        # No worker waits for an answer during a purge, and any answer may name the person.
        user=Edit(_erase_all),
        before=Delete("asked_at"),
        export=Omit("It lasts only until it is answered."),
    ),
)


def ask(tx: Transaction, platform: str, question: str, arguments: list[str]) -> str:
    """Store a question, and drop those that a worker left behind when it died."""
    tx.exec(delete(Lookup).where(col(Lookup.asked_at) < tx.now - KEPT_FOR))
    lookup = Lookup(platform=platform, question=question, arguments=arguments, asked_at=tx.now)
    tx.notify(ASKED, lookup.id)
    return tx.insert(lookup).id


def find(tx: Transaction, id: str) -> Lookup | None:
    return tx.get(Lookup, id)


def unanswered(tx: Transaction) -> Sequence[str]:
    return tx.exec(select(Lookup.id).where(~col(Lookup.is_answered))).all()


def answered(tx: Transaction, id: str) -> Lookup | None:
    lookup = find(tx, id)
    return lookup if lookup and lookup.is_answered else None


def record_answer(tx: Transaction, id: str, answer: object, error: str) -> None:
    if lookup := find(tx, id):
        lookup.is_answered = True
        lookup.answer = answer
        lookup.error = error
        tx.notify(ANSWERED, id)


def forget(tx: Transaction, id: str) -> None:
    tx.exec(delete(Lookup).where(col(Lookup.id) == id))


def speakers(tx: Transaction, conversation: Conversation, role: str = "person") -> dict[str, str]:
    """The newest name of each recent author in a conversation, by ID."""
    recent = (
        select(Message.author, Message.author_name)
        .where(Message.conversation_id == conversation.id, Message.role == role)
        .order_by(col(Message.id).desc())
        .limit(RECENT_MESSAGES)
    )
    return {author: name for author, name in reversed(tx.exec(recent).all()) if name}
