import asyncio

from tests.torture.breakages import BREAKAGES
from tests.torture.checker import check, settle
from tests.torture.driver import ordeal


async def test_a_short_ordeal_loses_and_doubles_nothing(tmp_path, database_url):
    async with ordeal(tmp_path, seed=1, database_url=database_url) as driver:
        await driver.set_up(kills=3)
        await driver.play(kills=3, messages=90)
        assert (await settle(driver, patience=90)).all() == {}
        assert driver.record.outlasted


async def test_the_checker_finds_each_thing_that_is_broken_on_purpose(tmp_path):
    async with ordeal(tmp_path, seed=1, breakages=BREAKAGES) as driver:
        await driver.set_up(kills=0)
        for _ in range(200):
            if not (unnoticed := BREAKAGES.keys() - check(driver).all().keys()):
                break
            await asyncio.sleep(1)
        assert not unnoticed
