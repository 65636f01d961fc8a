"""Opens the configured database in its newest format."""

from collections.abc import Iterator
from contextlib import contextmanager

import migrations
from bot.clock import Clock
from bot.config import Config
from store.database import Database, StoreError
from store.sqlite import open_sqlite


@contextmanager
def open_database(config: Config, clock: Clock) -> Iterator[Database]:
    try:
        config.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(
            f"The data folder {config.data_dir} cannot be made: {error.strerror}. Set data_dir."
        ) from None
    with open_sqlite(config.data_dir, clock.now) as database:
        migrations.upgrade(database)
        yield database
