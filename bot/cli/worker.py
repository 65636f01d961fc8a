"""`roost worker`."""

import asyncio
from typing import Annotated

import typer

from bot.app import wiring
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.cli.serving import stop_on_signal
from bot.cli.shared import ConfigPath, configured, fail, log_progress
from bot.config import Config, ConfigError
from bot.config.problems import Problems
from bot.config.providers import check_key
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
        _require_model_keys(loaded)
        log_progress()
        asyncio.run(_work(loaded, runs))


def _require_model_keys(config: Config) -> None:
    """Refuse to start without a model key: this worker would take runs only to fail them."""
    problems = Problems()
    for key, agent in config.agents.items():
        check_key(agent, f"agents.{key}", config.env, problems)
    if problems:
        raise ConfigError(config.path, problems)


async def _work(config: Config, at_once: int | None) -> None:
    clock = Clock()
    stop = stop_on_signal()
    with open_database(config, clock, shared=True) as database:
        from bot.executor.workers import Worker

        async with wiring.assemble(config, clock, database, []) as roost:
            await Worker(roost, at_once).serve(stop)
