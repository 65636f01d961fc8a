"""Counts over all that is stored, for monitoring."""

from typing import Any, NamedTuple

from sqlalchemy import Select
from sqlalchemy import select as select_many
from sqlmodel import col, func, select

from store.engine.transaction import Transaction
from store.spending import Spent
from store.tables import Delivery, Run


class RunTotal(NamedTuple):
    agent_id: str
    state: str
    runs: int
    spent: Spent


def runs(tx: Transaction) -> list[RunTotal]:
    """Count runs and what they spent, for each agent and state."""
    group = (col(Run.agent_id), col(Run.state))
    amounts = (Run.input_tokens + Run.output_tokens, Run.priced_tokens, Run.dollars)
    sums: Select[*tuple[Any, ...]] = select_many(
        *group, func.count(), *map(func.sum, amounts)
    ).group_by(*group)
    return [
        RunTotal(agent_id, state, count, Spent(*spent))
        for agent_id, state, count, *spent in tx.connection().execute(sums)
    ]


def failed_deliveries(tx: Transaction) -> dict[str, int]:
    """Count the deliveries that were given up, by agent ID."""
    rows = tx.exec(
        select(Delivery.agent_id, func.count())
        .where(Delivery.state == "failed")
        .group_by(col(Delivery.agent_id))
    )
    return dict(rows.all())
