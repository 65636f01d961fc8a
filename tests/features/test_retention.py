"""`retention` erases what is old while Roost runs."""

import pytest

from bot.features.retention.expiring import expire
from store.engine import schema, snapshots
from store.purges import Purge
from tests.fakes.model import Call
from tests.harness.operator import holding, one_platform, roost
from tests.runtimes.binaries import BINARIES


def every_row(tx):
    return str([row for _, row in snapshots.rows(tx, schema.metadata().sorted_tables)])


async def passing(team, **time):
    """Push the clock, and wait for a pass that leaves nothing behind."""

    def erased_until(tx):
        return [each.before for each in snapshots.every(tx, Purge)]

    earlier = await team.read(erased_until)
    team.clock.advance(**time)
    await team.stored(lambda tx: erased_until(tx) != earlier)


@pytest.fixture
def database_url(request):
    return request.getfixturevalue("postgres_url") if getattr(request, "param", False) else None


@one_platform
@pytest.mark.parametrize("database_url", [False, True], indirect=True, ids=["sqlite", "postgres"])
async def test_what_is_old_goes_daily_and_a_live_run_is_left_alone(team, chat, model, clock):
    model.default, team.config["retention"] = "Noted.", "3d"
    await team.start(reflection="off")
    await team.stored(lambda tx: snapshots.every(tx, Purge))
    await team.slash("/note add qwknote")
    await team.slash("/note set 1 Current")
    model.on("Old", Call("read_conversations", query="qwkold"), "Seen qwkold.")
    await chat.react(team.ada, await team.ask("Old qwkold", files={"a.txt": b"qwkfile"}), "👍")
    await team.settled()
    files = team.folder / "data/files"
    await passing(team, days=2.99)
    assert "qwkold" in await team.read(every_row)
    assert any(path.is_file() for path in files.rglob("*"))

    await passing(team, days=1)
    assert "qwk" not in await team.read(every_row)
    assert not any(path.is_file() for path in files.rglob("*"))
    assert "Current" in (await team.slash("/note show")).text
    await team.ask("New plums")
    assert "qwk" not in model.requests[-1].text

    # A session that has seen something old is not taken from under its run.
    hold = await team.busy()
    assert not await expire(team.roost, clock.now())
    assert "Dig" in await team.read(every_row)
    hold.release()
    await team.post("Done at last.")
    await team.settled()
    assert await expire(team.roost, clock.now())
    assert "plums" not in await team.read(every_row)


@one_platform
async def test_a_coding_runtimes_records_and_roosts_own_backups_go_too(team, model):
    BINARIES["codex"].require()
    model.default = "Noted."
    del team.moss["provider"]
    await team.start(runtime="codex", reflection="off")
    await team.ask("The code is zyxwv")
    await team.settled()
    await team.stop()
    assert any(name.startswith("rollout") for name in holding(team, "zyxwv"))
    (backups := team.folder / "data/backups").mkdir(exist_ok=True)
    for name in ("20200101-000000-000000-format-0003.zip", "mine.zip"):
        (backups / name).touch()

    team.config["retention"] = "1 day"
    team.clock.advance(days=2)
    await team.start()
    await team.stored(lambda tx: snapshots.every(tx, Purge))
    assert not [name for name in holding(team, "zyxwv") if not name.startswith("roost.db")]
    assert [path.name for path in backups.iterdir()] == ["mine.zip"]
    await team.ask("Hello")
    assert "zyxwv" not in model.requests[-1].text


@one_platform
@pytest.mark.parametrize("typed", ["6m", "6 months", 90])
async def test_a_doubtful_duration_is_refused(team, typed):
    team.config["retention"] = typed
    assert "a day or more" in await roost(team, "export", "out", code=2)
