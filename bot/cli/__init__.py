"""The `roost` command. Exit 2 is bad config or usage, and 1 a failure."""

import typer

from bot.cli import connect, data, login, serving, setup, worker
from platforms.registry import service_titles

app = typer.Typer(
    help=f"Persistent AI agents in your team's {service_titles()}.",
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
    app.command()(command)


def main() -> None:
    app(prog_name="roost")
