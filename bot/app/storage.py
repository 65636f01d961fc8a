"""Opens the configured database in its newest format."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from pathlib import Path

import migrations
from bot.base.clock import Clock
from bot.config import Config
from store.engine import schema
from store.engine.database import Database, NoData, StoreError
from store.engine.sqlite import open_sqlite

log = logging.getLogger(__name__)


@contextmanager
def open_database(
    config: Config,
    clock: Clock,
    *,
    read_only: bool = False,
    older_too: bool = False,
    shared: bool = False,
) -> Iterator[Database]:
    """Open as the only writer, or raise `StoreError`.

    `read_only` takes no lock and changes nothing, so it works beside a running Roost. With
    `older_too` it accepts an older format. `shared` admits other processes that also ask for it,
    on PostgreSQL.
    """
    if not read_only:
        make_private(config.data_dir)
    with open_as_is(config, clock, read_only=read_only, shared=shared) as database:
        if read_only:
            _require_data(database, older_too)
        elif not migrations.is_current(database):
            _upgrade(config, database)
        yield database


def open_as_is(
    config: Config, clock: Clock, *, read_only: bool = False, shared: bool = False
) -> AbstractContextManager[Database]:
    """Open the database in whatever format it has, without checking or upgrading it."""
    if not config.database_url:
        return open_sqlite(config.data_dir, clock.now, read_only=read_only)
    if not (find_spec("psycopg") and find_spec("procrastinate")):
        raise StoreError(
            "database_url needs the postgres extra. Install Roost with it: "
            "uv tool install '.[postgres]'"
        )
    from store.engine.postgres import open_postgres

    return open_postgres(config.database_url, clock.now, read_only=read_only, shared=shared)


def make_private(folder: Path) -> None:
    """Create the folder so that only its user can open it, or warn that others can."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not folder.stat().st_mode & 0o077:
            return
        # Leave the mode of a folder that already holds things: others may need them.
        if any(folder.iterdir()):
            log.warning("Other users can open the data folder. Run chmod 700 on %s", folder)
        else:
            folder.chmod(0o700)
    except OSError as error:
        raise StoreError(
            f"The data folder {folder} cannot be made, or made private: {error.strerror}. "
            "Set data_dir to a folder that this user owns."
        ) from None


def _upgrade(config: Config, database: Database) -> None:
    """Migrate to the newest format, after backing up any data that is there."""
    if not (old := schema.version(database)):
        migrations.upgrade(database)
        return
    from bot.app.backups import before_migration

    database.require_alone()
    backup = before_migration(config, database, old)
    log.warning("Upgrading the data from format %s. A backup is in %s", old, backup)
    try:
        migrations.upgrade(database)
    except Exception:
        # Remove the backup: under a service manager, one for each restart would fill the disk.
        if schema.version(database) == old:
            backup.unlink()
            log.warning("The upgrade changed nothing, so that backup has been removed")
        raise


def _require_data(database: Database, older_too: bool) -> None:
    if migrations.is_current(database):
        return
    if not (old := schema.version(database)):
        raise NoData("The database is empty. `roost run` sets it up at its first start.")
    if not older_too:
        raise StoreError(
            f"This data has format {old}, from an older Roost. `roost run` upgrades it."
        )
