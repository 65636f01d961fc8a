"""The only wiring: builds a Roost from its config, serves it, and shuts it down."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from typing import Any

from bot.base.clock import Clock
from bot.base.redaction import Redactor
from bot.config import Config
from bot.executor.runner import runner_for
from bot.features.chat import feature as chat
from bot.features.delegation import feature as delegation
from bot.features.machines import feature as machines
from bot.features.notes import feature as notes
from bot.features.schedules import feature as schedules
from bot.features.settings import feature as settings
from bot.features.soul import feature as soul
from bot.features.welcome import feature as welcome
from bot.inbox.receiver import Inbox
from bot.inbox.resolver import Resolver
from bot.kernel.agents import TERMINAL, register_agents
from bot.kernel.feature import Feature
from bot.kernel.health import Health
from bot.kernel.roost import Roost
from bot.kernel.runtime_pool import Runtimes
from bot.outbox.sender import Sender
from platforms.errors import Misconfigured
from platforms.protocol import Platform
from store import cursors, outbox
from store.database import Database, StoreError, Transaction

log = logging.getLogger(__name__)

FLUSH_SECONDS = 5


def features() -> Feature:
    parts = (settings, notes, soul, schedules, delegation, machines, welcome)
    return sum((part.FEATURE for part in parts), chat.FEATURE) + chat.DECISIONS


def slack_options(config: Config) -> dict[str, Any]:
    return {
        "bot_token": config.env["SLACK_BOT_TOKEN"],
        "app_token": config.env.get("SLACK_APP_TOKEN"),
        "signing_secret": config.env.get("SLACK_SIGNING_SECRET"),
        "api_url": config.slack.api_url,
        "transport": config.slack.transport,
        "canvases": config.slack.note_canvas != "off",
    }


def connect(config: Config, name: str) -> Platform:
    if name == "slack":
        from platforms.slack import SlackPlatform

        return SlackPlatform(**slack_options(config))
    from platforms.discord import DiscordPlatform

    discord = config.discord
    return DiscordPlatform(config.env["DISCORD_TOKEN"], discord.api_url, discord.gateway_url)


@asynccontextmanager
async def assemble(
    config: Config, clock: Clock, database: Database, platforms: Iterable[Platform]
) -> AsyncIterator[Roost]:
    by_name = {platform.name: platform for platform in platforms}
    async with aclosing(Runtimes(config)) as runtimes:
        yield Roost(
            config=config,
            clock=clock,
            db=database,
            agents=await database.write(register_agents, config),
            features=features(),
            runtimes=runtimes,
            platforms=by_name,
            health=Health(database, by_name),
            redact=Redactor(config.secrets),
        )


async def serve(roost: Roost, stop: asyncio.Event) -> None:
    """Serve until `stop` is set, the terminal's user leaves or no platform can work."""
    runner = runner_for(roost)
    await roost.db.write(runner.recover)
    await roost.db.write(_watch_channels, roost)
    async with AsyncExitStack() as stack:

        def start(work: Awaitable[Any]) -> asyncio.Future[Any]:
            task = asyncio.ensure_future(work)
            stack.push_async_callback(_cancel, task)
            return task

        if roost.config.server and TERMINAL not in roost.platforms:
            from bot.app.server import listening

            await stack.enter_async_context(listening(roost, roost.config.server))
        connections = [start(_attend(roost, platform)) for platform in roost.platforms.values()]
        services = [start(service(roost)) for service in roost.features.services]
        essential = {start(runner.run()), start(stop.wait()), start(_until_all_end(connections))}
        for service in services:
            service.add_done_callback(_report)
        done, _ = await asyncio.wait(essential, return_when=asyncio.FIRST_COMPLETED)

        log.info("Stopping")
        await runner.stop()
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(FLUSH_SECONDS):
                await roost.db.until(
                    lambda tx: not outbox.backlog(tx, roost.health.connected_platforms)[0]
                )
        for task in done:
            task.result()


def _watch_channels(tx: Transaction, roost: Roost) -> None:
    for name in roost.platforms.keys() - {TERMINAL}:
        cursors.watch(tx, name, roost.agents.channels(name))


async def _attend(roost: Roost, platform: Platform) -> None:
    inbox = Inbox(roost, platform)

    async def once_reached() -> None:
        await roost.health.first_connection[platform.name].wait()
        await asyncio.gather(
            Sender(roost, platform).run(),
            Resolver(roost, platform).run(),
            inbox.catch_up.run(),
            inbox.gap_alarm.run(),
            roost.runtimes.warm(),
        )

    workers = asyncio.create_task(once_reached())
    workers.add_done_callback(_report)
    try:
        await platform.run(inbox)
    except Misconfigured as error:
        roost.health.disconnect_reason[platform.name] = str(error)
        if len(roost.platforms) > 1:
            log.error("%s has stopped: %s", platform.name.title(), error)
        raise
    finally:
        await _cancel(workers)


async def _until_all_end(connections: list[asyncio.Future[None]]) -> None:
    """One platform failing leaves the other working."""
    await asyncio.wait(connections)
    for connection in connections:
        connection.result()


async def _cancel(task: asyncio.Future[Any]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def _report(task: asyncio.Future[None]) -> None:
    if not task.cancelled() and task.exception():
        log.error("A part of Roost has stopped", exc_info=task.exception())
