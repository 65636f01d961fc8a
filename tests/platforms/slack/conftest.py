import pytest

from tests.fakes.slack import FakeSlack


@pytest.fixture
async def chat():
    async with FakeSlack() as fake:
        yield fake
    assert fake.violations == []
