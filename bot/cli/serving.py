"""`roost run` and `roost chat`."""

import asyncio
import logging
import os
import signal
import threading
from typing import Annotated

import typer

from bot.app import wiring
from bot.app.reloading import reloading_when
from bot.app.serving import serve_roost
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.cli.shared import ConfigPath, agent_named, configured, fail, log_progress, log_to_stderr
from bot.config import Config, ConfigError, load
from bot.kernel import posts
from platforms.protocol import Platform
from platforms.registry import LOCAL
from store import outbox, runs
from store.engine.database import Database, InUse
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

STOP_SECONDS = 30
"""How long a stop may take in all. It covers the grace of active runs and the last posts."""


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
        try:
            asyncio.run(_serve(loaded, key))
        except InUse:
            fail(
                "Roost is already running on this data, and only one process can serve it. Send "
                "the bot a DM instead, or stop it and chat here. To try things out beside it, give "
                "--config a file with a data_dir of its own and no database_url."
            )


def stop_on_signal() -> asyncio.Event:
    """An event that SIGTERM or Ctrl-C sets. The process then has `STOP_SECONDS` left."""
    stop = asyncio.Event()

    def begin_stopping() -> None:
        stop.set()
        # On a thread, since the event loop itself waits for the database as it closes.
        deadline = threading.Timer(STOP_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, begin_stopping)
    return stop


def _exit_now() -> None:
    """End as a crash would, which loses nothing that was accepted."""
    log.error(
        "Stopping has taken %s seconds, so Roost ends here. Its next start takes up what is left.",
        STOP_SECONDS,
    )
    os._exit(1)


def reload_on_signal() -> asyncio.Event:
    asked = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, asked.set)
    return asked


async def _serve(config: Config, local_agent: str | None) -> None:
    """Serve the configured services, or with `local_agent`, only that agent's local chat."""
    clock = Clock()
    stop = stop_on_signal()
    # In a chat, SIGHUP means that its window has closed.
    reload_asked = asyncio.Event() if local_agent else reload_on_signal()
    with open_database(config, clock, shared=True) as database:

        async def serve(config: Config) -> None:
            if local_agent:
                platforms = [_open_local(config, database, local_agent)]
            else:
                platforms = [wiring.connect(config, name) for name in config.platforms]
            async with (
                wiring.assemble(config, clock, database, platforms) as roost,
                reloading_when(reload_asked, roost),
            ):
                log_to_stderr(roost.redact)
                await serve_roost(roost, stop)

        if config.database_url:
            from bot.executor.workers import lead

            await lead(
                database, clock, stop, lambda: serve(_newest(config)), stand_by=not local_agent
            )
        else:
            await serve(config)


def _newest(config: Config) -> Config:
    """Read the config again, since it may have changed while this process stood by."""
    try:
        newest = load(config.path, config.environ, need_tokens=False)
    except ConfigError as error:
        log.error("Going on with the config as it was at the start. %s", error)
        return config
    is_same_install = (newest.database_url, newest.platforms) == (
        config.database_url,
        config.platforms,
    )
    return newest if is_same_install else config


def _open_local(config: Config, database: Database, key: str) -> Platform:
    def is_idle(tx: Transaction) -> bool:
        return not (
            runs.working_on(tx, LOCAL.name, key)
            or outbox.backlog(tx, [LOCAL.name])[0]
            # A slow command's answer is held outside the backlog until it is ready.
            or outbox.is_due(tx, LOCAL.name, posts.FIXED)
        )

    async def until_idle() -> None:
        await database.until(is_idle)

    return LOCAL.open(key, config.agents[key].name, until_idle)
