import pytest

from tests.release.old_team import OldTeam


@pytest.fixture
def database_url():
    """Each test chooses its own database."""


@pytest.fixture
def blank_postgres(postgres_server):
    url = postgres_server.create(migrated=False)
    yield url
    postgres_server.drop(url)


@pytest.fixture
def old(team):
    return OldTeam(team)
