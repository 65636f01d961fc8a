import pytest

from tests.torture.checker import settle
from tests.torture.driver import ordeal


@pytest.mark.timeout(300)
async def test_a_short_ordeal_loses_and_doubles_nothing(tmp_path):
    async with ordeal(tmp_path, seed=1) as driver:
        await driver.play(kills=4, messages=100)
        assert (await settle(driver, patience=90)).all() == {}


@pytest.mark.timeout(300)
async def test_the_checker_fails_without_deduplication(tmp_path):
    async with ordeal(tmp_path, seed=1, deduplicate=False) as driver:
        await driver.play(kills=1, messages=20)
        assert (await settle(driver, patience=90)).doubled
