"""Keeps a queued run from starting for someone who is barred, or has nothing left to spend."""

from collections.abc import Sequence

from bot.kernel.agents import Agent
from bot.kernel.choices import choices_for
from bot.kernel.roost import Roost
from bot.runs import allowance, endings, queue
from store.engine.transaction import Transaction
from store.tables import Conversation, Message, Run

NOT_AGAIN = "Until then, your messages get no answer and no further notice."


def turn_away(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    conversation: Conversation,
    run: Run,
    batch: Sequence[Message],
) -> bool:
    """Refuse one person in a run who may not have it, and return whether there was one.

    The other authors' messages keep their place.
    """
    own_tools = roost.features.kinds[run.kind].own_tools
    checks = roost.features.checks if own_tools else ()
    is_owner = {message.author: message.by_owner for message in batch} or {run.requester: False}
    for person in is_owner:
        theirs = [message for message in batch if message.author == person]
        others = [message for message in batch if message.author != person]
        cause = allowance.why_spent(tx, agent, person, owners_chat=is_owner[person])
        if cause and theirs and not is_owner[person]:
            if not allowance.is_news(tx, agent, person, cause):
                queue.drop(tx, run, theirs)
                return True
            cause = f"{cause} {NOT_AGAIN}"
        if not cause and agent.config.daily_dollars:
            choices = choices_for(agent, conversation, on_host=not own_tools)
            cause = allowance.why_unpriced(agent, choices)
        barred = (check(tx, agent, conversation, person) for check in checks)
        if cause := cause or next(filter(None, barred), None):
            for message in others:
                message.run_id = None
            endings.end(tx, roost, run, endings.Ending("failed", cause))
            if others:
                queue.add(tx, agent, conversation, others, since=run.queued_at)
            return True
    return False
