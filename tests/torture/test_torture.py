import asyncio

from tests.torture.breakages import BREAKAGES
from tests.torture.checker import check, settle
from tests.torture.driver import ordeal


async def test_a_short_ordeal_loses_and_doubles_nothing(tmp_path, database_url):
    """On PostgreSQL it has workers and a standby."""
    settings = {"database_url": database_url, "with_workers": bool(database_url)}
    async with ordeal(tmp_path, seed=1, **settings) as driver:
        await driver.set_up(kills=2)
        await driver.play(kills=2, messages=30)
        assert (await settle(driver, patience=180)).all() == {}
        assert driver.record.outlasted
        for happening in ("that closed something", "of a word that the model had read"):
            assert driver.record.counts[happening]


async def test_the_checker_finds_each_thing_that_is_broken_on_purpose(tmp_path):
    async with ordeal(tmp_path, seed=1, breakages=BREAKAGES) as driver:
        await driver.set_up(kills=0)
        driver.witness.list_suspects()
        for _ in range(400):
            if not (unnoticed := BREAKAGES.keys() - check(driver).all().keys()):
                break
            await driver.look_for_the_deleted()
            await asyncio.sleep(0.5)
        assert not unnoticed
