"""`roost backup`, `restore` and `export`, run as an operator runs them."""

import asyncio
import json
import os
import shutil
import stat
from zipfile import ZipFile

import pytest

import migrations
from bot.app.storage import open_as_is, open_database
from bot.config import load
from store.engine import schema, snapshots
from store.features.automations import Automation
from store.tables import Message
from tests.fakes.model import Call, Hold
from tests.harness.operator import one_platform, roost
from tests.harness.team import on_slack

SEEDS = b"beans, peas\n"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


async def furnish(team, chat, model):
    """A thread, a file, a reaction, a note, a memory and an automation. Returns the thread."""
    weekly = Call("save_automation", name="Water", prompt="Remind us.", schedule="0 9 * * 1")
    model.on("Set up", [weekly, Call("remember", text="The soil is clay.")], "All set.")
    answer = await team.ask("What grows here? 日本の庭", files={"../seeds [1].txt": SEEDS})
    await chat.react(team.bob, answer, "👍")
    thread = await chat.thread(answer)
    await team.ask("And rhubarb?", thread)
    await team.say("Set up")
    await team.post("All set.")
    await team.slash("/note todo Buy compost")
    await team.settled()
    return thread


def exported(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@one_platform
@pytest.mark.parametrize(
    ("database_url", "into_postgres"),
    [("sqlite", False), ("sqlite", True), ("postgres", False)],
    indirect=["database_url"],
)
async def test_a_backup_under_load_restores_to_the_same_data(
    team, chat, model, into_postgres, request
):
    target = request.getfixturevalue("postgres_url") if into_postgres else None
    shed = chat.add_channel("shed")
    team.add_agent("fern", shed)
    await team.start()
    thread = await furnish(team, chat, model)

    backup, said = asyncio.create_task(team.cli("backup", "b.zip")), 0
    while not backup.done():
        await team.ask(f"Load {said}", shed)
        said += 1
    assert (await backup).code == 0
    assert stat.S_IMODE((team.folder / "b.zip").stat().st_mode) == 0o600
    await roost(team, "export", "before")
    await team.stop()

    team.config.pop("database_url", None)
    team.config.update({"data_dir": "new", **({"database_url": target} if target else {})})
    (team.folder / "new").mkdir(mode=0o755)
    await roost(team, "restore", "b.zip")
    assert stat.S_IMODE((team.folder / "new").stat().st_mode) == 0o700
    await roost(team, "export", "after")
    before = exported(team.folder / "before" / "moss")
    assert exported(team.folder / "after" / "moss") == before
    assert SEEDS in before.values()
    assert before["note.md"] == b"- [ ] Buy compost\n"
    assert json.loads(before["automations.json"])[0]["when"] == "0 9 * * 1"
    assert b"The soil is clay." in before["memory.md"]
    assert any("👍 by Bob".encode() in text for text in before.values())
    [load] = (team.folder / "after" / "fern" / "home").glob("*.json")
    heard = [m["text"] for m in json.loads(load.read_text())["messages"] if m["role"] == "person"]
    assert heard == [f"Load {n}" for n in range(len(heard))]

    await team.start()
    assert "What grows here" in (await team.slash("/roost search 庭")).text
    await team.ask("And leeks?", thread)
    assert "And rhubarb?" in model.requests[-1].text
    await team.settled()
    answers = [text for text in team.texts(shed) if text.startswith("Re: ")]
    assert answers == [f"Re: Load {n}" for n in range(said)]
    await team.stop()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_restore_replays_nothing_and_imports_the_gap(team, chat, model):
    thinking = Hold()
    model.on("Slow", ["First,", thinking, " the whole answer."])
    await team.start()
    await team.say("Slow")
    await team.post("First,", button="Stop")
    await team.say("Waiting")
    await team.stored(lambda tx: snapshots.every(tx, Message, queued=True))
    await roost(team, "backup", "b.zip")
    thinking.release()
    await team.post("Re: Waiting")
    await team.ask("In the gap")
    await team.stop()

    assert "--replace" in await roost(team, "restore", "b.zip", code=2)
    assert "2 unfinished runs" in await roost(team, "restore", "b.zip", "--replace")
    asked, posted = len(model.requests), team.texts()
    await team.start()
    await team.stored(lambda tx: snapshots.every(tx, Message, text="In the gap"))
    await team.settled()
    assert len(model.requests) == asked
    assert team.texts()[: len(posted)] == posted
    notices = chat.posts()[len(posted) :]
    assert [[*notice.buttons] for notice in notices] == [["Retry"], ["Retry"]]
    assert all("restored from a backup" in notice.text for notice in notices)
    await team.ask("After")
    assert "> In the gap" in model.requests[-1].prompt


@one_platform
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_task_that_has_ended_since_the_backup_is_not_handed_off_again(team, chat, model):
    counting = Hold()
    team.add_agent("fern", chat.add_channel("shed"))
    model.on("Ask", Call("delegate_task", requestId="1", agent="fern", task="Count."), "Asked.")
    model.on("hands you this task", [counting, "42."])
    await team.start(delegates=["fern"])
    await team.say("Ask")
    await counting.reached.wait()
    await roost(team, "backup", "b.zip")
    counting.release()
    await team.post("Fern finished")
    await team.stop()
    await roost(team, "restore", "b.zip", "--replace")
    asked = len(model.requests)
    await team.start()
    await team.settled()
    assert len(model.requests) == asked


@one_platform
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_an_automation_that_came_due_since_the_backup_is_not_run_again(
    team, chat, model, clock
):
    clock.advance(days=-8)
    await team.start()
    await furnish(team, chat, model)
    await team.stop()
    await roost(team, "backup", "b.zip")
    await roost(team, "restore", "b.zip", "--replace")
    clock.advance(days=8)
    with open_database(load(team.write_config(), team.env), clock) as database:
        [automation] = await database.read(snapshots.every, Automation)
    assert automation.next_due_at > clock.now()


@one_platform
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_nothing_is_overwritten_silently_or_by_a_bad_file(team):
    await team.start()
    await team.ask("Hello", files={"seeds.txt": SEEDS})
    assert "lacks" not in await roost(team, "backup", "b.zip")
    shutil.rmtree(team.folder / "data/files")
    assert "lacks 1 attachment" in await roost(team, "backup", "partial.zip")
    assert "--replace" in await roost(team, "backup", "b.zip", code=2)
    assert "own files" in await roost(team, "backup", "data/roost.db", "--replace", code=2)
    assert "own files" in await roost(team, "backup", "data/files", code=2)
    os.mkfifo(team.folder / "pipe")
    assert "device or a pipe" in await roost(team, "backup", "pipe", "--replace", code=2)
    assert "in the way" in await roost(team, "export", "data", code=2)
    assert "Another Roost" in await roost(team, "restore", "b.zip", "--replace", code=1)
    await team.stop()

    database = team.folder / "data" / "roost.db"
    intact, saved = database.read_bytes(), (team.folder / "b.zip").read_bytes()
    (team.folder / "cut.zip").write_bytes(saved[: len(saved) // 2])
    assert "damaged" in await roost(team, "restore", "cut.zip", "--replace", code=2)
    assert database.read_bytes() == intact

    database.write_bytes(b"rubbish" * 1000)
    assert "is kept in" in await roost(team, "restore", "b.zip", "--replace")
    [damaged] = team.folder.glob("data/backups/*/roost.db")
    assert damaged.read_bytes() == b"rubbish" * 1000
    await team.start()
    assert "Hello" in (await team.slash("/roost search hello")).text


@one_platform
async def test_an_upgrade_first_saves_a_backup_that_can_be_restored(
    team, clock, database_url, request
):
    shutil.rmtree(team.folder / "data", ignore_errors=True)
    (team.folder / "data").mkdir(mode=0o700)
    if database_url:
        blank = request.getfixturevalue("postgres_server").create(migrated=False)
        team.config["database_url"] = blank
    config, first = load(team.write_config(), team.env), migrations.revisions()[0]
    with open_as_is(config, clock) as database:
        migrations.upgrade(database, to=first)
        with database.writer.begin() as connection:
            connection.exec_driver_sql("INSERT INTO agent (id, key) VALUES ('old', 'moss')")
    await roost(team, "backup", "old.zip")
    await roost(team, "export", "old")
    assert [path.name for path in (team.folder / "old").iterdir()] == ["moss"]
    assert not (team.folder / "data/backups").exists()

    with open_database(config, clock) as database:
        assert schema.version(database) == migrations.revisions()[-1]
    [backup] = team.folder.glob(f"data/backups/*-format-{first}.zip")
    with ZipFile(backup) as archive:
        assert archive.namelist() == ["roost.db"]

    for file in (str(backup), "old.zip"):
        await roost(team, "restore", file, "--replace")
        await team.start()
        assert [agent.id for agent in team.roost.agents] == ["old"]
        await team.stop()
    assert len(list(team.folder.glob("data/backups/*-format-*"))) == 1


@on_slack
async def test_only_roosts_user_can_open_an_export(team):
    (folder := team.folder / "out").mkdir()
    folder.chmod(0o755)
    await roost(team, "export", "out")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
