"""Holds an agent to its `daily_tokens`, with a warning to its owners at 80%."""

from datetime import datetime, time

from bot.kernel import posts
from bot.kernel.agents import Agent
from platforms.content import Post
from store import conversations, receipts, runs
from store.database import Transaction

WARN_AT = 0.8


def midnight(tx: Transaction, agent: Agent) -> datetime:
    return datetime.combine(tx.now.astimezone(agent.zone).date(), time(), agent.zone)


def used_today(tx: Transaction, agent: Agent) -> int:
    return runs.tokens_since(tx, agent.id, midnight(tx, agent))


def spent(tx: Transaction, agent: Agent) -> str | None:
    """The notice for a run that may not start or go on, once the day's tokens are spent."""
    limit = agent.config.daily_tokens
    if not limit or used_today(tx, agent) < limit:
        return None
    return (
        f"{agent.name} has used today's {limit:,} tokens. Retry after midnight in "
        f"{agent.config.timezone}, or ask an owner to raise `daily_tokens`."
    )


def warn(tx: Transaction, agent: Agent) -> None:
    limit = agent.config.daily_tokens
    if not limit or (used := used_today(tx, agent)) < limit * WARN_AT:
        return
    if receipts.first_time(tx, f"tokens:{agent.id}:{midnight(tx, agent):%F}:{limit}"):
        text = f"{agent.name} has used {used:,} of today's {limit:,} tokens (`daily_tokens`)."
        if not posts.tell_owners(tx, agent, text):
            posts.show(tx, conversations.get(tx, agent.id), Post(text))
