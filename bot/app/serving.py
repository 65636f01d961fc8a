"""Runs a Roost: its connections, its three loops and its features' services."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial

from bot.app.reloading import run_services, watch_channels
from bot.app.supervisor import Supervisor
from bot.executor.runner import runner_for
from bot.inbox import leftovers
from bot.inbox.receiver import Inbox
from bot.inbox.resolver import Resolver
from bot.kernel.access import directory, watching
from bot.kernel.roost import Roost
from bot.outbox.sender import Sender
from bot.runs import endings
from platforms.errors import Misconfigured
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import outbox, runs
from store.engine.database import StoreError
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

FLUSH_SECONDS = 5
AGENT_REMOVED = "This was not answered, since its agent has been removed from Roost."


async def serve_roost(roost: Roost, stop: asyncio.Event) -> None:
    """Serve until `stop` is set, the terminal's user leaves or no platform can work."""
    runner = runner_for(roost)
    await roost.db.write(runner.recover)
    await roost.db.write(watch_channels, roost, roost.agents)
    async with AsyncExitStack() as stack:
        if roost.config.server and not any(spec_of(name).is_local for name in roost.platforms):
            from bot.app.server import listening

            await stack.enter_async_context(listening(roost, roost.config.server))
        supervisor = Supervisor(roost.clock, roost.health)
        await stack.enter_async_context(aclosing(supervisor))
        connections = [
            await _start_platform(roost, supervisor, each) for each in roost.platforms.values()
        ]
        supervisor.start("the features' services", partial(run_services, roost))
        supervisor.start(watching.PART, lambda: watching.Watch(roost).run())
        if roost.config.database_url:
            supervisor.start(directory.NAME, partial(directory.serve, roost))
        supervisor.start(leftovers.PART, leftovers.Sweeper(roost).run)
        supervisor.start("the queue", runner.run)
        supervisor.start("the queues of removed agents", partial(_end_runs_of_removed, roost))

        # One platform failing leaves the others working.
        all_ended = asyncio.create_task(asyncio.wait(connections))
        stopped = asyncio.create_task(stop.wait())
        for waiting in (all_ended, stopped):
            stack.callback(waiting.cancel)
        done, _ = await asyncio.wait([all_ended, stopped], return_when=asyncio.FIRST_COMPLETED)

        log.info("Stopping")
        await runner.stop()
        await _flush_outbox(roost)
        if all_ended in done:
            for connection in connections:
                connection.result()


async def _start_platform(
    roost: Roost, supervisor: Supervisor, platform: Platform
) -> asyncio.Task[None]:
    """Start the parts that work for one platform. Returns the task that holds its connection."""
    inbox = Inbox(roost, platform)
    await inbox.overflow.load()
    title = spec_of(platform.name).title

    async def once_connected(part: Callable[[], Awaitable[None]]) -> None:
        await roost.health.first_connection[platform.name].wait()
        await part()

    connection = supervisor.start(
        f"its connection to {title}", partial(_connect, roost, platform, inbox)
    )
    parts: dict[str, Callable[[], Awaitable[None]]] = {
        f"posting to {title}": lambda: Sender(roost, platform).run(),
        f"fetching names and files from {title}": lambda: Resolver(roost, platform).run(),
        f"taking in a flood of messages from {title}": inbox.overflow.run,
        f"catching up on {title}": inbox.catch_up.run,
        f"following invitations on {title}": inbox.joining.run,
        f"watching its connection to {title}": inbox.gap_alarm.run,
        f"preparing runtimes for {title}": roost.runtimes.warm,
    }
    tasks = [supervisor.start(name, partial(once_connected, part)) for name, part in parts.items()]

    def stop_parts(_: asyncio.Task[None]) -> None:
        for task in tasks:
            task.cancel()

    connection.add_done_callback(stop_parts)
    return connection


async def _connect(roost: Roost, platform: Platform, inbox: Inbox) -> None:
    try:
        await platform.run(inbox)
    except Misconfigured as error:
        roost.health.disconnect_reason[platform.name] = str(error)
        if len(roost.platforms) > 1:
            log.error("%s has stopped: %s", spec_of(platform.name).title, error)
        raise
    except Exception:
        roost.health.disconnect_reason[platform.name] = "reconnecting"
        raise


async def _end_runs_of_removed(roost: Roost) -> None:
    """End, each with a notice, the runs that wait for an agent which has left the config."""
    ending = endings.Ending("failed", AGENT_REMOVED)

    def end(tx: Transaction, id: str) -> None:
        if (run := runs.find(tx, id)) and run.state in ("queued", "parked"):
            endings.end(tx, roost, run, ending)

    # An ending may queue another run, such as a task's handoff.
    while ids := await roost.db.read(runs.queued_for_others, [each.id for each in roost.agents]):
        await roost.db.write_each(end, ids)


async def _flush_outbox(roost: Roost) -> None:
    """Give the last answers a few seconds to be posted. The next start posts whatever is left."""

    def is_empty(tx: Transaction) -> bool:
        return not outbox.backlog(tx, roost.health.connected_platforms)[0]

    with suppress(TimeoutError, StoreError):
        async with asyncio.timeout(FLUSH_SECONDS):
            await roost.db.until(is_empty)
