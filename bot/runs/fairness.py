"""Whose turn it is in an agent's queue. Whoever has had a turn goes to the back of the line."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from bot.kernel.access import refusing
from bot.kernel.agents import Agent
from store import runs, tallies
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Message, Run

MOST_IN_A_DAY = 10
"""For a member with a share: how often they can make the agent act without spending it."""


class Position(NamedTuple):
    """Where a person stands in the line. The lowest goes first."""

    has_active_run: bool
    since: datetime
    has_had_turn: bool = False
    order: int = 0
    person: str = ""


def has_shares(agent: Agent) -> bool:
    """Whether each member has a share. A run then serves one person, who is charged for it."""
    return agent.config.person_daily_tokens is not None


def has_personal_accounts(agent: Agent) -> bool:
    """Whether a run may act as its person. Two people's messages then wait for a run each."""
    return any(server.is_personal for server in agent.config.mcp_servers)


def positions(tx: Transaction, open_runs: Sequence[Run]) -> dict[str, Position]:
    """The position of each queued run, by its ID: that of its best-placed author."""
    queued = {run.id: run for run in open_runs if run.state == "queued"}
    if not queued:
        return {}
    busy = {run.requester for run in open_runs if run.is_active and run.requester}
    oldest = min(queued.values(), key=lambda run: run.queued_at)
    waiting = runs.queued_authors(tx, oldest.agent_id)
    waiting += [
        (run.id, run.requester, run.queued_at) for run in queued.values() if run.kind != CHAT
    ]
    turns = runs.last_turns(tx, oldest.agent_id, oldest.queued_at) if len(waiting) > 1 else {}
    found: dict[str, Position] = {}
    for order, (run_id, person, sent_at) in enumerate(waiting):
        if run := queued.get(run_id):
            asked_at = max(run.queued_at, min(sent_at, tx.now))
            since = max(asked_at, turns.get(person, asked_at))
            position = Position(person in busy, since, person in turns, order, person)
            found[run_id] = min(position, found.get(run_id, position))
    return found


def must_wait(tx: Transaction, agent: Agent, position: Position | None) -> bool:
    """Whether a member already has their one run, which keeps the other slots free for others."""
    if not position or not position.has_active_run or not has_shares(agent):
        return False
    return not refusing.is_owner(tx, agent, position.person)


def waits_for_own_run(tx: Transaction, agent: Agent, message: Message) -> bool:
    """Whether `must_wait` will hold a message back, even though a slot may be free."""
    if not has_shares(agent) or message.by_owner:
        return False
    open_runs = runs.open_runs(tx, agent.id)
    return any(run.is_active and run.requester == message.author for run in open_runs)


def may_join(agent: Agent, run: Run, message: Message) -> bool:
    """Whether a message may steer an active run, which would spend its requester's share."""
    return not has_shares(agent) or message.by_owner or message.author == run.requester


def times_too_many(tx: Transaction, agent: Agent, person: str, deed: str) -> int:
    """Count a deed that costs a member no tokens, and return how far it is past the day's limit."""
    if not has_shares(agent) or refusing.is_owner(tx, agent, person):
        return 0
    times = tallies.count(tx, person, f"{deed}:{agent.id}", tx.now + timedelta(days=1))
    return max(0, times - MOST_IN_A_DAY)
