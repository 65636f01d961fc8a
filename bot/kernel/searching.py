"""What every search of the team's documents shares, whether in chat or from an editor."""

from bot.base.documents import sections
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store.engine.transaction import Transaction
from store.features import knowledge
from store.features.knowledge import Excerpt
from store.search.finding import Bounds

MAX_QUERY = 500


def best_passages(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    bounds: Bounds,
    query: str,
    limit: int,
) -> list[Excerpt]:
    """Find the best passages in `knowledge`, in attachments and in what features offer."""
    offering = () if bounds.is_narrowed else roost.features.searchable
    offered = [
        Excerpt(name, *section)
        for offer in offering
        for name, markdown in offer(tx, agent, bounds.reach).items()
        for section in sections.split(markdown)
    ]
    folders = agent.knowledge_within(bounds.reach)
    return knowledge.best(tx, bounds, folders, query, limit, offered)
