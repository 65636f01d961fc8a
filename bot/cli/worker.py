"""`roost worker`."""

import asyncio
from typing import Annotated

import typer

from bot import app
from bot.cli.serving import stop_on_signal
from bot.cli.shared import ConfigPath, configured, fail, log_progress
from bot.clock import Clock
from bot.config import Config
from bot.storage import open_database


def worker(
    runs: Annotated[
        int | None,
        typer.Option(min=1, help="The most runs at once. Default: all that the agents allow."),
    ] = None,
    config: ConfigPath = None,
) -> None:
    """Execute runs for a `roost run` that uses the same PostgreSQL database."""
    with configured(config, need_tokens=False) as loaded:
        if not loaded.database_url:
            fail("Workers need PostgreSQL. Set database_url, or use `roost run` alone.", 2)
        if not loaded.platforms:
            fail("No agent is on Slack or Discord. Give this worker the config of `roost run`.", 2)
        log_progress()
        asyncio.run(_work(loaded, runs))


async def _work(config: Config, at_once: int | None) -> None:
    clock, stop = Clock(), stop_on_signal()
    with open_database(config, clock, shared=True) as database:
        from bot.runs.workers import Worker

        async with app.assemble(config, clock, database, []) as roost:
            await Worker(roost, at_once).serve(stop)
