"""`roost worker`."""

import asyncio
from typing import Annotated

import typer

from bot.app import wiring
from bot.app.reloading import reloading_when, require_model_keys
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.cli.serving import reload_on_signal, stop_on_signal
from bot.cli.shared import ConfigPath, configured, fail, log_progress, log_to_stderr
from bot.config import Config
from bot.kernel.roost import RELOADED
from platforms.registry import service_titles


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
            fail(
                f"No agent is on {service_titles()}. Give this worker the config of `roost run`.", 2
            )
        require_model_keys(loaded)
        log_progress()
        asyncio.run(_work(loaded, runs))


async def _work(config: Config, at_once: int | None) -> None:
    clock = Clock()
    stop = stop_on_signal()
    reload_asked = reload_on_signal()
    with open_database(config, clock, shared=True) as database:
        from bot.executor.workers import Worker

        async with (
            wiring.assemble(config, clock, database, []) as roost,
            reloading_when(reload_asked, roost),
        ):
            log_to_stderr(roost.redact)
            with database.listen(RELOADED, lambda _: reload_asked.set()):
                await Worker(roost, at_once).serve(stop)
