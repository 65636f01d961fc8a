import pytest

import migrations
from bot.clock import Clock
from store.sqlite import open_sqlite


@pytest.fixture(scope="session")
def empty_data(tmp_path_factory):
    """A migrated data folder to copy, which is quicker than migrating for each test."""
    folder = tmp_path_factory.mktemp("empty")
    with open_sqlite(folder, Clock().now) as database:
        migrations.upgrade(database)
    return folder


@pytest.fixture
def database_url():
    """None is SQLite."""
    return
