"""Tells an agent's owners, once, when people wait long because all of its slots are taken."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.base.wording import counted, literal
from bot.config.models import MAX_PARALLEL_RUNS
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.choices import CODING_RUNTIMES
from store import receipts
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Run

LONG_WAIT = timedelta(seconds=20)
USUAL_SLOTS = 8


def watch_waits(tx: Transaction, agent: Agent, open_runs: Sequence[Run]) -> datetime | None:
    """Call this while no slot is free. Returns when to call it again, if a wait may grow long."""
    slots = agent.config.parallel_runs
    busy = {run.conversation_id for run in open_runs if run.is_active}
    # More slots would not help a run that is held, or that waits for its own conversation.
    waiting = [
        run
        for run in open_runs
        if run.state == "queued"
        and run.kind == CHAT
        and run.conversation_id not in busy
        and not run.held_by
    ]
    receipt = f"slots:{agent.id}:{slots}"
    if not waiting or slots == MAX_PARALLEL_RUNS or receipts.exists(tx, receipt):
        return None
    # Count no time from before the start, or before a reload that may have added slots.
    since = max(min(run.queued_at for run in waiting), agent.loaded_at)
    is_long_at = since + LONG_WAIT
    if tx.now < is_long_at:
        return is_long_at
    receipts.first_time(tx, receipt)
    posts.tell_owners(tx, agent, _advice(agent))
    return None


def _advice(agent: Agent) -> str:
    slots = agent.config.parallel_runs
    more = min(max(USUAL_SLOTS, 2 * slots), MAX_PARALLEL_RUNS)
    caution = ""
    if agent.config.runtime in CODING_RUNTIMES:
        more = min(2 * slots, MAX_PARALLEL_RUNS)
        caution = " Runs in one folder may then edit the same files, unless each has a worktree."
    return (
        f"Someone has waited over {LONG_WAIT.seconds} seconds for {literal(agent.name)}, which "
        f"works on only {counted(slots, 'conversation')} at a time. To shorten such waits, set "
        f"`parallel_runs = {more}` under `[agents.{agent.key}]` in the config, and run "
        f"`/roost reload`.{caution}"
    )
