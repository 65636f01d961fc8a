"""Keeps a run's reach current while it works, and stops one that holds what it may no longer."""

from dataclasses import replace

from bot.kernel.access import reach
from bot.kernel.job import Job
from store import runs, sessions, workspaces
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.reach import Reach
from store.tables import Run, Session

STOPPED_BY = "a change in who may see something that it had read"


async def keep_current(job: Job) -> None:
    """Call this before a run reads more or shows more. It costs nothing while its reach holds."""
    async with job.checking_reach:
        is_due = job.is_reach_outdated or job.roost.clock.now() >= job.reach.holds_until
        if is_due and not job.is_lost:
            await _check(job)


async def _check(job: Job) -> None:
    roost = job.roost
    job.is_reach_outdated = False
    await reach.refresh(roost, *job.outputs.places)

    def check(tx: Transaction, run: Run) -> None:
        current = job.outputs.reach(tx, job.agent)
        job.has_had |= job.reach.sources - current.sources
        job.situation = replace(job.situation, reach=current)
        session = sessions.get(tx, job.turn.session_id)
        if current.lost(job.situation.has_read) or has_lost(tx, current, session):
            job.is_lost = True
            runs.request_stop(tx, run, STOPPED_BY)

    # A reload may have taken a channel away.
    if job.agent.id in roost.agents:
        job.agent = roost.agents[job.agent.id]
    try:
        await job.save(check)
    except StoreError:
        job.is_reach_outdated = True
        raise


def has_lost(tx: Transaction, current: Reach, session: Session) -> bool:
    """Whether a session, or its workspace, holds something from beyond a reach."""
    if current.lost(session.has_read):
        return True
    workspace = workspaces.find(tx, current.agent_id, session.audience or "")
    return bool(workspace and session.own_tools and current.lost(workspace.has_read))
