"""`roost login`."""

import asyncio
import sys
from typing import Annotated

import typer

from bot.app.storage import make_private
from bot.cli.shared import ConfigPath, agent_named, configured, fail
from bot.config import Config
from bot.config.secrets import stray_characters


def login(
    agent: Annotated[
        str | None, typer.Option(help="Default: the first agent that runs on Codex.")
    ] = None,
    api_key: Annotated[
        bool, typer.Option("--api-key", help="Ask for an OpenAI key, or read it from a pipe.")
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Log an agent in to Codex, with a ChatGPT device code or an API key."""
    from bot.kernel.runtime_pool import setup_for
    from bot.runtimes import codex
    from bot.runtimes.protocol import RuntimeFailure

    with configured(config, need_tokens=False) as loaded:
        key = agent_named(loaded, agent) if agent else _first_on_codex(loaded)
        make_private(loaded.data_dir)
        setup = setup_for(loaded, key, "codex")
        try:
            if api_key:
                asyncio.run(codex.login(setup, api_key=_read_key()))
            else:
                asyncio.run(codex.login(setup, show_code=_show_code))
        except RuntimeFailure as error:
            fail(error)
        typer.echo(f"{loaded.agents[key].name} is logged in to Codex.")
        if setup.api_key:
            typer.echo(f"{setup.api_key_env} is set, and is used instead until you remove it.")


def _first_on_codex(config: Config) -> str:
    """The key of the first agent that runs on Codex, or else of the first agent."""
    on_codex = [key for key, agent in config.agents.items() if agent.runtime == "codex"]
    return next(iter(on_codex or config.agents))


def _read_key() -> str:
    """Read a key from a prompt or a pipe. An argument would show in the list of processes."""
    typed: str = (
        typer.prompt("OpenAI API key", hide_input=True) if sys.stdin.isatty() else sys.stdin.read()
    )
    key = typed.removeprefix("\ufeff").strip()
    if fault := stray_characters(key):
        fail(f"That is not an API key. {fault} Copy it again.", 2)
    return key


def _show_code(url: str, code: str) -> None:
    typer.echo(f"Open {url} and enter the code {code}. Waiting for that...")
