"""Who is blocked, and how someone who keeps being refused is told only once."""

from datetime import timedelta

from bot.base.wording import literal
from bot.kernel.agents import Agent
from store import messages, tallies
from store.engine.transaction import Transaction
from store.features import blocks

TOLD_AGAIN_AFTER = timedelta(days=1)


def is_owner(tx: Transaction, agent: Agent, person: str) -> bool:
    """Whether a person is an owner, by their ID or by the roles of their newest message."""
    owners = set(agent.owners)
    return person in owners or not owners.isdisjoint(messages.keys_of(tx, person))


def why_blocked(tx: Transaction, agent: Agent, person: str) -> str | None:
    """What to tell a blocked person, or None. A block never holds against an owner."""
    if not blocks.find(tx, agent.id, person) or is_owner(tx, agent, person):
        return None
    return f"An owner has blocked you from using {literal(agent.name)}."


def is_news(tx: Transaction, person: str, reason: str, pause: timedelta = TOLD_AGAIN_AFTER) -> bool:
    """Count a refusal. True if it is the first for this reason, or the first after a pause."""
    return tallies.count(tx, person, reason, tx.now + pause, extend=True) == 1
