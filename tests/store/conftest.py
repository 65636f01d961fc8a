import shutil
from functools import partial

import pytest

from bot.base.clock import Clock
from store.engine.sqlite import open_sqlite
from tests.store.rows import channel


@pytest.fixture(params=["sqlite", "postgres"])
def dialect(request):
    return request.param


@pytest.fixture
def opener(dialect, request, tmp_path, empty_data):
    """Opens one migrated database, as often as it is called."""
    if dialect == "sqlite":
        return partial(open_sqlite, shutil.copytree(empty_data, tmp_path / "data"), Clock().now)
    url = request.getfixturevalue("postgres_url")
    from store.engine.postgres import open_postgres

    return partial(open_postgres, url, Clock().now)


@pytest.fixture
def db(opener):
    with opener() as database:
        yield database


@pytest.fixture
async def garden(db):
    return await db.write(channel, "garden")
