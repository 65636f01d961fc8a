"""What every command does alike: find its config, log, and fail without a traceback."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from bot.base.redaction import RedactingFormatter, Redactor
from bot.config import Config, ConfigError, load
from platforms.errors import Misconfigured, PlatformError
from store.engine.database import StoreError

ConfigPath = Annotated[
    Path | None,
    typer.Option(
        "--config", help="The config file. Default: ROOST_CONFIG, ./config.toml, or the user's."
    ),
]


def fail(message: object, code: int = 1) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(code)


@contextmanager
def configured(path: Path | None, *, need_tokens: bool = True) -> Iterator[Config]:
    """Load the config for a command, and turn its expected errors into a message and an exit."""
    try:
        config = load(path, os.environ, need_tokens=need_tokens)
        log_to_stderr(Redactor(config.secrets))
        yield config
    except (ConfigError, Misconfigured) as error:
        fail(error, 2)
    except (StoreError, PlatformError) as error:
        fail(error)


def log_to_stderr(redact: Redactor) -> None:
    handler = logging.StreamHandler()
    layout = "%(asctime)s %(levelname)s %(name)s: %(message)s"
    handler.setFormatter(RedactingFormatter(redact, layout))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def log_progress() -> None:
    """Turn on INFO for Roost's own loggers. Libraries would log requests and payloads."""
    for package in ("bot", "platforms", "store"):
        logging.getLogger(package).setLevel(logging.INFO)


def agent_named(config: Config, name: str) -> str:
    """The key of the agent with this key or name."""
    keys = {each.name.casefold(): key for key, each in config.agents.items()}
    keys |= {key.casefold(): key for key in config.agents}
    if name.casefold() not in keys:
        fail(f"There is no agent {name!r}. Choose from: {', '.join(config.agents)}.", 2)
    return keys[name.casefold()]
