import pytest

from tests.fakes.discord import FakeDiscord
from tests.release.old_team import NEWEST, OldTeam


@pytest.fixture
def database_url():
    """Each test chooses its own database."""


@pytest.fixture
def database(request):
    """A blank PostgreSQL database's URL, or None for SQLite."""
    if request.param == "sqlite":
        yield None
        return
    server = request.getfixturevalue("postgres_server")
    url = server.create(migrated=False)
    yield url
    server.drop(url)


@pytest.fixture
async def discord_too(clock):
    async with FakeDiscord(now=clock.timestamp) as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def old(request):
    """The newest release's team, unless a parameter names another, such as `0.2.0/both`."""
    version, _, install = getattr(request, "param", NEWEST).partition("/")
    discord = request.getfixturevalue("discord_too") if install == "both" else None
    return OldTeam(request.getfixturevalue("team"), version, discord)
