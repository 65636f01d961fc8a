import pytest

from tests.features.mcp.wiki import serving


@pytest.fixture(scope="module")
def wiki():
    with serving() as url:
        yield url
