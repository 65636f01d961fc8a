"""The `roost` command. Exit 2 is bad config or usage, and 1 a failure."""

import typer

from bot.cli import serving

app = typer.Typer(
    help="Persistent AI agents in your team's Slack and Discord.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (serving.run, serving.chat):
    app.command()(command)


def main() -> None:
    app(prog_name="roost")
