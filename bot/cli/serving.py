"""`roost run` and `roost chat`."""

import asyncio
import signal
from typing import Annotated

import typer

from bot.app import wiring
from bot.app.serving import serve_roost
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.cli.shared import ConfigPath, agent_named, configured, log_progress
from bot.config import Config
from platforms.protocol import Platform
from platforms.registry import LOCAL
from store import outbox, runs
from store.database import Database, Transaction


def run(config: ConfigPath = None) -> None:
    """Serve the configured platforms. With none configured, open the terminal chat."""
    with configured(config) as loaded:
        if loaded.platforms:
            log_progress()
        asyncio.run(_serve(loaded, None if loaded.platforms else next(iter(loaded.agents))))


def chat(
    agent: Annotated[str | None, typer.Option(help="Default: the first agent.")] = None,
    config: ConfigPath = None,
) -> None:
    """Chat in the terminal. With piped input, answer each line in turn and exit."""
    with configured(config, need_tokens=False) as loaded:
        key = agent_named(loaded, agent) if agent else next(iter(loaded.agents))
        asyncio.run(_serve(loaded, key))


def stop_on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def _serve(config: Config, local_agent: str | None) -> None:
    """Serve the configured services, or with `local_agent`, only that agent's local chat."""
    clock = Clock()
    stop = stop_on_signal()
    with open_database(config, clock, shared=True) as database:

        async def serve() -> None:
            if local_agent:
                platforms = [_open_local(config, database, local_agent)]
            else:
                platforms = [wiring.connect(config, name) for name in config.platforms]
            async with wiring.assemble(config, clock, database, platforms) as roost:
                await serve_roost(roost, stop)

        if config.database_url:
            from bot.executor.workers import lead

            await lead(database, clock, stop, serve, stand_by=not local_agent)
        else:
            await serve()


def _open_local(config: Config, database: Database, key: str) -> Platform:
    def is_idle(tx: Transaction) -> bool:
        return not runs.working_on(tx, LOCAL.name, key) and not outbox.backlog(tx, [LOCAL.name])[0]

    async def until_idle() -> None:
        await database.until(is_idle)

    return LOCAL.open(key, config.agents[key].name, until_idle)
