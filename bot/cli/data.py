"""`roost backup`, `restore`, `export` and `purge`."""

import asyncio
import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from bot.base.clock import Clock
from bot.base.refusal import Refusal
from bot.base.wording import counted
from bot.cli.shared import ConfigPath, configured, fail
from bot.config import Config
from platforms.registry import example_person


@contextmanager
def _handling_data(path: Path | None) -> Iterator[Config]:
    """Load the config, and turn a refusal or a file's error into a message and an exit code."""
    with configured(path, need_tokens=False) as config:
        try:
            yield config
        except Refusal as refusal:
            fail(refusal.message, 2)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                fail("The disk is full. Free some space, and try again.")
            fail(f"{error.filename or 'A file'} cannot be used: {error.strerror}.")


def backup(
    file: Annotated[Path, typer.Argument(help="The file to write, such as roost.zip.")],
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite that file.")] = False,
    config_path: ConfigPath = None,
) -> None:
    """Save the database and attachments in one file. Roost may be running."""
    from rich.filesize import decimal

    from bot.app import backups
    from bot.app.storage import open_database

    with _handling_data(config_path) as config:
        backups.check_target(config, file, replace)
        with open_database(config, Clock(), read_only=True, older_too=True) as database:
            backups.write(config, database, file)
            with database.reading() as tx:
                missing = backups.missing_files(tx, config)
        typer.echo(f"Saved {file} ({decimal(file.stat().st_size)}).")
        if missing:
            lacks = counted(missing, "attachment")
            typer.echo(f"It lacks {lacks}, not found in {config.data_dir}.", err=True)


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `roost backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace existing data, after saving a copy of it.")
    ] = False,
    config_path: ConfigPath = None,
) -> None:
    """Bring back a backup, on SQLite or into PostgreSQL. Stop Roost first."""
    from bot.admin.data import restoring

    with _handling_data(config_path) as config:
        done = asyncio.run(restoring.restore(config, Clock(), file, replace))
    if done.earlier:
        typer.echo(f"The data that was here is kept in {done.earlier}.")
    destination = f"PostgreSQL and {config.data_dir}" if config.database_url else config.data_dir
    typer.echo(f"Restored {file} into {destination}. Nothing said before now will be answered.")
    if done.interrupted:
        typer.echo(f"It had {counted(done.interrupted, 'unfinished run')}, now interrupted.")
    if done.applied_again:
        typer.echo(f"Applied again from the data that was here: {', '.join(done.applied_again)}.")
    if done.earlier_unread:
        typer.echo(
            "The data that was here is damaged or from a newer Roost. Repeat any purge, "
            "revocation or block that was made since the backup.",
            err=True,
        )
    for agent, server, person in done.to_renew:
        typer.echo(
            f"{person or 'An owner'} must sign in to {server} again, for {agent}: "
            f"`/roost connect {server}`."
        )


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    config_path: ConfigPath = None,
) -> None:
    """Write conversations, notes, souls, memory and automations as Markdown and JSON."""
    from bot.admin.data import exporting
    from bot.app.storage import open_database

    with _handling_data(config_path) as config:
        with open_database(config, Clock(), read_only=True, older_too=True) as database:
            count = exporting.export(database, config, folder)
        typer.echo(f"Exported {counted(count, 'conversation')} to {folder}, private ones included.")


def purge(
    message: Annotated[str | None, typer.Option(help="A message's link, or its ID: m12.")] = None,
    user: Annotated[str | None, typer.Option(help=f"A person, such as {example_person()}.")] = None,
    revision: Annotated[str | None, typer.Option(help="Note revisions: 7, or 3-7.")] = None,
    agent: Annotated[str | None, typer.Option(help="Whose note, if there are several.")] = None,
    before: Annotated[str | None, typer.Option(help="All before a date: 2026-01-31.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    config_path: ConfigPath = None,
) -> None:
    """Erase a message, a person, note revisions or all that is old, for good. Stop Roost first."""
    from bot.admin.data import purging, targets
    from bot.app import backups
    from bot.app.storage import open_database
    from bot.kernel import own_backups

    def agree(summary: str) -> None:
        typer.echo(summary)
        if not yes:
            typer.confirm("Erase this for good?", abort=True)

    with _handling_data(config_path) as config:
        target = targets.parse(message, user, revision, agent, before)
        # Check that there is data: with the wrong config, a writer would create an empty database.
        with open_database(config, Clock(), read_only=True, older_too=True):
            pass
        with open_database(config, Clock()) as database:
            left = asyncio.run(purging.purge(config, database, target, agree))
        typer.echo("Erased. The chat platform's own copies are untouched.")
        if left.machines:
            typer.echo(f"Session files remain on these machines: {', '.join(left.machines)}.")
        for copy in left.copies:
            typer.echo(f"An unfinished copy in {copy} could not be removed. Delete it yourself.")
        if backups.kept(config):
            kept = config.data_dir / own_backups.FOLDER
            typer.echo(f"The backups in {kept} may still hold it. Delete those that you can spare.")
