"""`roost connect`: lends this machine's runtimes and folders to a bot."""

from __future__ import annotations

import asyncio
import sys
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.base.redaction import Redactor
from bot.cli.serving import stop_on_signal
from bot.cli.shared import ConfigPath, configured, fail, log_progress
from bot.config import Config
from bot.config.secrets import stray_characters
from bot.kernel.runtime_pool import CLASSES

if TYPE_CHECKING:
    from yarl import URL

    from bot.features.machines.allowlist import Allowlist


def connect(
    url: Annotated[str, typer.Argument(help="The bot's server, as in wss://roost.example.com.")],
    workdir: Annotated[
        list[Path],
        typer.Option(help="A folder to offer. Repeat it for more: the first is the default."),
    ],
    runtime: Annotated[
        list[str] | None,
        typer.Option(
            help="A runtime to offer. Repeat it for more. Default: the coding agents here."
        ),
    ] = None,
    buffered: Annotated[
        bool, typer.Option("--buffered", help="Send whole messages instead of streaming.")
    ] = False,
    insecure: Annotated[
        bool, typer.Option("--insecure", help="Allow unencrypted ws:// beyond this machine.")
    ] = False,
    config: ConfigPath = None,
) -> None:
    """Lend this machine to a bot. The token comes from ROOST_MACHINE_TOKEN, or is asked for."""
    from bot.features.machines import reconnect
    from bot.features.machines.allowlist import Allowlist

    try:
        address = reconnect.address(url, insecure=insecure)
    except ValueError as error:
        fail(error, 2)
    directories = _directories(workdir)
    runtimes = _runtimes(runtime)
    with configured(config, need_tokens=False) as loaded:
        token = _token(loaded)
        allowlist = Allowlist(
            loaded, f"{address.host}:{address.port}{address.path}", runtimes, directories
        )
        log_progress()
        typer.echo(f"Offering {', '.join(runtimes)} in {', '.join(map(str, directories))}.")
        try:
            asyncio.run(
                _serve(address, token, allowlist, Redactor([*loaded.secrets, token]), buffered)
            )
        except reconnect.Refused as error:
            fail(error)


def _directories(typed: list[Path]) -> list[Path]:
    from bot.runtimes.remote.wire import MAX_DIRECTORIES

    if len(typed) > MAX_DIRECTORIES:
        fail(f"Offer {MAX_DIRECTORIES} folders at most. Each includes the folders inside it.", 2)
    directories = []
    for path in typed:
        try:
            directories.append(path.expanduser().resolve(strict=True))
        except (OSError, RuntimeError):
            fail(f"--workdir {path} does not exist. Create it, or name another folder.", 2)
        if not directories[-1].is_dir():
            fail(f"--workdir {path} is a file. Name a folder.", 2)
    return directories


def _runtimes(typed: list[str] | None) -> list[str]:
    from bot.features.machines.allowlist import installed_runtimes

    names = [name for each in typed or () for name in each.lower().replace(",", " ").split()]
    if unknown := [name for name in names if name not in CLASSES]:
        fail(f"There is no runtime {unknown[0]!r}. Choose from: {', '.join(CLASSES)}.", 2)
    if not (names := names or installed_runtimes()):
        fail(
            "No coding agent is installed. In Roost's checkout, run "
            "`uv tool install --reinstall '.[codex]'`, or the same with claude or opencode.",
            2,
        )
    return list(dict.fromkeys(names))


def _token(config: Config) -> str:
    from bot.runtimes.remote.wire import TOKEN_VARIABLE

    token = config.env.get(TOKEN_VARIABLE) or (
        typer.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline()
    )
    if not (token := token.strip().strip("`")):
        fail(f"Set {TOKEN_VARIABLE} to the token that `/roost machine add NAME` gave you.", 2)
    if fault := stray_characters(token):
        fail(f"That is not a machine's token. {fault} Copy it again.", 2)
    return token


async def _serve(
    url: URL, token: str, allowlist: Allowlist, redact: Redactor, buffered: bool
) -> None:
    """Stay connected to the bot until a signal comes, or raise `Refused`."""
    from bot.features.machines.client import BotLink
    from bot.features.machines.reconnect import stay_connected

    link_over = partial(BotLink, allowlist=allowlist, redact=redact, buffered=buffered)
    async with aclosing(allowlist):
        serving = asyncio.create_task(stay_connected(url, token, allowlist.offer, link_over))
        stopping = asyncio.create_task(stop_on_signal().wait())
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        serving.cancel()
        await asyncio.wait([serving])
        if not serving.cancelled():
            serving.result()
