"""What runs have used, in tokens and in estimated dollars."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, exists, select
from sqlmodel import col, func

from store.engine.transaction import Transaction
from store.features.automations import Automation
from store.tables import Conversation, Run


@dataclass(frozen=True)
class Spent:
    tokens: int = 0
    priced_tokens: int = 0
    """Those of the tokens whose price was known, which `dollars` covers."""
    dollars: float = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.tokens + other.tokens,
            self.priced_tokens + other.priced_tokens,
            self.dollars + other.dollars,
        )


@dataclass(frozen=True)
class Counted:
    """Which of an agent's runs to count. What is left out narrows nothing."""

    agent_id: str
    since: datetime | None = None
    person: str | None = None
    """Their own runs, without those that anyone's message can start in their name."""
    audiences: Collection[str] | None = None


class RunSpent(NamedTuple):
    at: datetime
    person: str
    name: str
    kind: str
    spent: Spent


_TOKENS = col(Run.input_tokens) + col(Run.output_tokens)
_AMOUNTS = (_TOKENS, col(Run.priced_tokens), col(Run.dollars))
_TRIGGERED_BY_MESSAGE = exists().where(
    col(Automation.id) == Run.source, col(Automation.trigger) == "message"
)


def total(tx: Transaction, counted: Counted) -> Spent:
    sums = select(*(func.coalesce(func.sum(amount), 0) for amount in _AMOUNTS))
    return Spent(*_rows(tx, sums, counted)[0])


def by_run(tx: Transaction, counted: Counted) -> list[RunSpent]:
    """Each run that used any tokens, oldest first."""
    about = (col(Run.claimed_at), col(Run.requester), col(Run.requester_name), col(Run.kind))
    used = select(*about, *_AMOUNTS).where(_TOKENS > 0).order_by(col(Run.claimed_at))
    return [
        RunSpent(at, person, name, kind, Spent(*amounts))
        for at, person, name, kind, *amounts in _rows(tx, used, counted)
    ]


def cached_share(tx: Transaction, counted: Counted) -> float | None:
    """The share of input tokens that the provider had cached. None if none were counted."""
    sums = select(func.sum(Run.cached_tokens), func.sum(Run.input_tokens))
    cached, read = _rows(tx, sums.where(col(Run.cached_tokens).is_not(None)), counted)[0]
    return cached / read if read else None


def _rows(tx: Transaction, query: Select[*tuple[Any, ...]], counted: Counted) -> list[Any]:
    conditions: list[ColumnElement[bool]] = [col(Run.agent_id) == counted.agent_id]
    if counted.since:
        conditions.append(col(Run.claimed_at) >= counted.since)
    if counted.person is not None:
        conditions += [col(Run.requester) == counted.person, ~_TRIGGERED_BY_MESSAGE]
    if counted.audiences is not None:
        conditions += [
            col(Conversation.id) == Run.conversation_id,
            col(Conversation.audience).in_(counted.audiences),
        ]
    tx.save()
    return list(tx.connection().execute(query.where(*conditions)))
