"""Counts over all that is stored, for monitoring."""

from typing import NamedTuple

from sqlmodel import col, func, select

from store.database import Transaction
from store.tables import Delivery, Run


class RunTotal(NamedTuple):
    agent_id: str
    state: str
    runs: int
    tokens: int


def runs(tx: Transaction) -> list[RunTotal]:
    """Count runs and their tokens, for each agent and state."""
    tokens = func.sum(Run.input_tokens + Run.output_tokens)
    rows = tx.exec(
        select(Run.agent_id, col(Run.state), func.count(), tokens).group_by(
            col(Run.agent_id), col(Run.state)
        )
    )
    return [RunTotal(*row) for row in rows]


def failed_deliveries(tx: Transaction) -> dict[str, int]:
    """Count the deliveries that were given up, by agent ID."""
    rows = tx.exec(
        select(Delivery.agent_id, func.count())
        .where(Delivery.state == "failed")
        .group_by(col(Delivery.agent_id))
    )
    return dict(rows.all())
