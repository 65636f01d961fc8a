"""Hands work to worker processes through Procrastinate, which also knows which are alive.

A job only says that an agent has a run to claim. The runs table stays the queue, so a job too many
is harmless, and none is ever retried.
"""

from collections.abc import Awaitable, Callable

from procrastinate import App, JobContext, PsycopgConnector, SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import text
from sqlmodel import col, select

from store.engine.database import StoreError, cause
from store.engine.postgres import Postgres
from store.engine.transaction import Transaction
from store.tables import Run

DRAIN = "drain"
HEARTBEAT_SECONDS = 5
STALLED_SECONDS = 30
"""A worker that is silent this long is dead. A stopping one is silent too, but for less time."""

_LIVE_WORKERS = (
    "SELECT id FROM procrastinate_workers "
    f"WHERE last_heartbeat > now() - interval '{STALLED_SECONDS} seconds'"
)


def any_worker(tx: Transaction) -> bool:
    """Whether any worker process has sent a heartbeat lately."""
    return bool(tx.scalar(text(f"SELECT EXISTS ({_LIVE_WORKERS})")))


def live(tx: Transaction) -> set[int]:
    """Return the IDs of the jobs that a living worker is doing."""
    doing = "SELECT id FROM procrastinate_jobs WHERE status = 'doing'"
    return set(tx.scalars(text(f"{doing} AND worker_id IN ({_LIVE_WORKERS})")))


def agents_waiting(tx: Transaction) -> list[str]:
    """Return the IDs of the agents that have a queued run, and no job that a worker will take."""
    is_ready = (col(Run.state) == "parked") & col(Run.not_before).is_(None)
    can_go = (col(Run.state) == "queued") | is_ready
    waiting = tx.exec(select(Run.agent_id).where(can_go).distinct()).all()
    if not waiting or not any_worker(tx):
        return list(waiting)
    jobs = "SELECT queueing_lock FROM procrastinate_jobs WHERE status = 'todo'"
    return list(set(waiting) - set(tx.scalars(text(jobs))))


def defer(tx: Transaction, agent_id: str) -> None:
    """Have a worker look at the agent's queue once this has committed."""
    waiting = "SELECT 1 FROM procrastinate_jobs WHERE status = 'todo' AND queueing_lock = :agent"
    if not tx.scalar(text(waiting), {"agent": agent_id}):
        App(connector=SyncPsycopgConnector()).configure_task(
            DRAIN, queueing_lock=agent_id, connection=tx.connection().connection.driver_connection
        ).defer(agent_id=agent_id)


def forget_orphans(tx: Transaction) -> None:
    """Delete the jobs of dead workers, once Procrastinate has forgotten the workers themselves."""
    tx.connection().execute(
        text("DELETE FROM procrastinate_jobs WHERE status = 'doing' AND worker_id IS NULL")
    )


async def work(
    database: Postgres, drain: Callable[[str, int], Awaitable[None]], at_once: int
) -> None:
    """Call `drain(agent_id, job_id)` for each job, until cancelled or the connection is lost.

    Either way, the jobs in hand are finished first.
    """
    app = App(connector=PsycopgConnector())

    @app.task(name=DRAIN, pass_context=True)
    async def task(context: JobContext, agent_id: str) -> None:
        assert context.job.id is not None
        await drain(agent_id, context.job.id)

    pool = AsyncConnectionPool(
        database.conninfo,
        min_size=1,
        max_size=3,
        open=False,
        check=AsyncConnectionPool.check_connection,
    )
    try:
        async with pool, app.open_async(pool):
            await app.run_worker_async(
                concurrency=at_once,
                delete_jobs="always",
                install_signal_handlers=False,
                # Poll as well: Procrastinate misses a notification that arrives during a fetch.
                fetch_job_polling_interval=1,
                update_heartbeat_interval=HEARTBEAT_SECONDS,
                stalled_worker_timeout=STALLED_SECONDS,
            )
    except ConnectorException as error:
        raise StoreError(f"PostgreSQL cannot be reached: {cause(error.__cause__)}.") from None
