"""The `roost` command. Exit 2 is bad config or usage, and 1 a failure."""

from typing import Annotated

import typer

from bot.base.version import roost_version
from bot.cli import connect, data, help_text, login, serving, setup, worker
from platforms.registry import service_titles

app = typer.Typer(
    help=f"Persistent AI agents in your team's {service_titles()}.",
    cls=help_text.Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
COMMANDS = (
    setup.init,
    serving.run,
    serving.chat,
    setup.doctor,
    setup.manifest,
    login.login,
    data.backup,
    data.restore,
    data.export,
    data.purge,
    connect.connect,
    worker.worker,
)
for command in COMMANDS:
    app.command(cls=help_text.Command)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(roost_version())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="roost")
