import gc
import logging
import os
from importlib.util import find_spec

import pytest
from sqlalchemy import create_engine

import migrations
from bot.base.clock import Clock
from store.engine.sqlite import open_sqlite
from tests.harness import postgres

pytest_plugins = ["tests.harness.fixtures"]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="run the scenarios on PostgreSQL")


def pytest_configure(config):
    config.addinivalue_line("markers", "postgres: always on PostgreSQL")
    config.addinivalue_line("markers", "sqlite: on SQLite, even with --postgres")
    config.addinivalue_line("markers", "faults_logged: a traceback in the log is expected")
    config.addinivalue_line("markers", "fresh_processes: `roost` is started anew, not forked")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the collector every imported module, which would pause scenarios for a second."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def shared_statements():
    """Compile each SQLite statement once, as a long-lived Roost does, and not once in each test.

    SQLAlchemy keeps compiled statements by engine and by dialect, so the engines share both.
    """
    first, compiled = create_engine("sqlite://"), {}
    first.connect().close()  # A dialect learns what the database can do when it first connects.
    first.dispose()

    def create_sharing_engine(*arguments, **options):
        engine = create_engine(*arguments, **options)
        engine.dialect = first.dialect
        engine.update_execution_options(compiled_cache=compiled)
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("store.engine.sqlite.create_engine", create_sharing_engine)
        yield


@pytest.fixture(autouse=True)
def usual_log_level():
    """A command that runs in this process, such as `roost init`, may leave warnings turned off."""
    logging.getLogger().setLevel(logging.WARNING)


@pytest.fixture(scope="session")
def empty_data(tmp_path_factory):
    """A migrated data folder to copy, which is quicker than migrating for each test."""
    folder = tmp_path_factory.mktemp("empty")
    with open_sqlite(folder, Clock().now) as database:
        migrations.upgrade(database)
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    unavailable = pytest.fail if os.environ.get("CI") else pytest.skip
    if not find_spec("procrastinate"):
        unavailable("The postgres extra is not installed.")
    if not (programs := postgres.find_programs()):
        unavailable("PostgreSQL is not installed: initdb was not found.")
    with postgres.temporary_server(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """A migrated database with nothing in it."""
    url = postgres_server.create()
    yield url
    postgres_server.drop(url)


@pytest.fixture
def database_url(request):
    """None is SQLite."""
    marked = request.node.get_closest_marker
    if marked("postgres") or (request.config.getoption("--postgres") and not marked("sqlite")):
        return request.getfixturevalue("postgres_url")
    return None
