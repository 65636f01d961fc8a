"""One person uses every feature, others read it all, and `purge --user` leaves none of it."""

import re
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from store.engine import snapshots
from store.features.machines import Machine
from store.features.mcp import McpSignIn
from store.tables import Conversation
from tests.fakes.model import Call, Fail
from tests.features.feedback.steps import complain
from tests.features.schedules.steps import save as save_trigger
from tests.harness import postgres
from tests.harness.minds import append, have_it
from tests.harness.operator import holding, roost

HERS = re.compile(r"qwk[a-z]*|zoraxq", re.IGNORECASE)
"""Her name, and the code word in each thing that she types. What is the team's has `shared`."""


def sign_in(tx, agent_id, person):
    row = {"server": "docs", "address": "", "client": "{}", "tokens": '"qwktoken"'}
    tx.add(McpSignIn(agent_id=agent_id, person=person, person_name="Zoraxq", **row))


async def zora_uses_everything(team, chat, model, zora):
    async def slash(line, place=None):
        return await team.slash(line, place, zora)

    async def approved(call, showing, place=None):
        model.on(f"Try {showing}", call, "Tried.")
        earlier = set(chat.posts(place or team.garden))
        await team.say(f"Try {showing}", place, zora)
        card = await team.post(showing, place, button="Approve", other_than=earlier)
        await team.click(card, "Approve", zora)
        await team.post("Tried.", place, other_than=earlier)
        await team.settled()

    dm = chat.dm(zora)
    root = await team.say("Plant qwkroot", by=zora, files={"qwkfile.txt": b"Dig qwkcontent"})
    await team.settled()
    await team.ask("And qwkreply", await chat.thread(root), zora)
    await have_it(team, Call("remember", text="Likes qwkprivate."), place=dm, by=zora)
    await have_it(team, Call("remember", text="The shed is qwkfact."), by=zora)
    await complain(team, zora, await team.ask("Hello"), "Too qwkcomment.")

    await slash("/note add Sow shared peas")
    await slash("/note todo Buy shared twine by tomorrow")
    await slash("/note assign T1 me")
    await slash("/note show")
    await team.slash("/note set 1 Sow more shared peas")
    await team.told(await slash("/note set 1 Sow qwkdraft"), "draft")
    await have_it(team, save_trigger("webhook", "qwkhook"), by=zora)
    await team.roost.db.write(sign_in, team.roost.agents.named("moss").id, team.id(zora))
    team.model.on("Change yourself", append("- Be shared."), "Changed.")
    await team.say("Change yourself", by=zora)
    await team.click(await team.post("Be shared.", button="Approve"), "Approve")
    await team.post("Changed.")
    await slash("/roost token")
    await slash("/roost machine add qwklaptop")
    await slash("/roost remind me to qwkfired in 5 minutes")
    await slash("/roost remind me to qwklater in 3 days")
    await slash("/roost remind me to qwkcancelled in 4 days")
    await team.slash(f"/roost remind {chat.mention(zora)} to rake in 5 days")
    for name in ("qwkdaily", "qwkbroken"):
        save = Call("save_automation", name=name, prompt=f"Check {name}", schedule="0 9 1 1 *")
        await have_it(team, save, by=zora)
    model.on("Check qwkbroken", Fail(401))
    await slash("/roost automations run qwkbroken")
    await team.post("did not finish")
    await have_it(team, Call("save_automation", name="Ada's", prompt="Look", schedule="0 9 1 1 *"))
    await slash("/roost automations pause Ada's")
    skill = Call("save_skill", name="qwkskill", description="For qwkwhen", steps="Do qwksteps.")
    await approved(skill, "qwksteps")
    task = Call("delegate_task", agent="fern", task="Weed qwktask", requestId="qwkrequest")
    await approved(task, "qwktask", dm)
    await have_it(
        team, Call("delegate_task", agent="fern", task="qwkopen", requestId="qwkid"), by=zora
    )
    await have_it(team, Call("send_message", text="Note qwksent"), by=zora)

    # She decides on, and stops, other people's runs.
    model.on("May I", Call("request_approval", title="Mow", details="All of it"), "Mown.")
    await team.say("May I")
    await team.click(await team.post("Mow", button="Approve"), "Approve", zora)
    await team.post("Mown.")
    await team.busy()
    await slash("/roost stop")
    await team.settled()
    team.clock.advance(minutes=6)
    await team.post("qwkfired", button="Snooze")


async def others_read_it(team, chat, model, zora):
    await team.ask(f"Thanks to {chat.mention(zora)} for the plums")
    reading = [
        Call("read_conversations", query="Plant"),
        Call("read_file", name="qwkfile.txt"),
        Call("list_reminders"),
        Call("list_automations"),
        Call("read_skill", name="qwkskill"),
        Call("read_note"),
        Call("note_history"),
        Call("read_soul"),
    ]
    for place in (await team.new_thread(), chat.dm(team.ada)):
        await have_it(team, *reading, place=place, opening=f"{chat.mention(chat.bot_id)} ")
    for command in ("remind", "automations", "memory", "machine", "skills", "dashboard", "usage"):
        await team.ask(f"!{command}")
    await team.slash("/roost remind cancel 3", by=zora)
    await team.slash("/roost reflect")
    await team.settled()


def dump(team, url):
    if url:
        command = [postgres.find_programs() / "pg_dump", "--inserts", url]
        return subprocess.check_output(command, text=True)
    with closing(sqlite3.connect(team.folder / "data/roost.db")) as database:
        return "\n".join(database.iterdump())


@pytest.fixture
def database_url(request):

    return request.getfixturevalue("postgres_url") if request.param else None


@pytest.mark.parametrize(
    ("chat", "database_url"), [("slack", False), ("discord", False), ("slack", True)], indirect=True
)
async def test_nothing_of_a_purged_person_is_left(team, chat, model, database_url, caplog):
    model.default, zora = "Noted.", chat.add_person("Zoraxq")
    with socket.create_server(("127.0.0.1", 0)) as free:
        team.config["server"] = {"listen": f"127.0.0.1:{free.getsockname()[1]}"}
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start(owners=[team.id(team.ada), team.id(zora)], delegates=["fern"])
    await zora_uses_everything(team, chat, model, zora)
    await others_read_it(team, chat, model, zora)
    [dm] = await team.read(lambda tx: snapshots.every(tx, Conversation, person=team.id(zora)))
    await team.stop()
    folders = Folders(Setup(team.folder / "data/agents", "moss"))
    workspace = await folders.prepare(Workspace(agent="moss", audience=dm.audience))
    (workspace / "plan.txt").write_text("qwkplan")
    (team.folder / "data/backups").mkdir(exist_ok=True)
    await roost(team, "backup", "data/backups/20270101-000000-000000-format-0014.zip")

    typed = "root file content reply private fact comment laptop fired later cancelled daily broken"
    typed += " skill when steps task request open sent draft hook token"
    stored = {word.lower() for word in HERS.findall(dump(team, database_url))}
    assert stored >= {"zoraxq", *(f"qwk{word}" for word in typed.split())}
    await roost(team, "export", "out")
    machines = (team.folder / "out/moss/machines.json").read_text()
    assert "qwklaptop" in machines and "token" not in machines
    await roost(team, "purge", "--user", team.id(zora), "--yes")

    left = dump(team, database_url)
    assert [line[:400] for line in left.splitlines() if HERS.search(line)] == []
    assert not holding(team, "qwk") | holding(team, "Zoraxq")
    assert not [path for path in (team.folder / "data").rglob("*") if HERS.search(path.name)]
    assert not list((team.folder / "data/backups").iterdir())
    assert not HERS.search(caplog.text)
    for kept in ("shared peas", "shared twine", "Be shared", "to @someone for the plums", "Look"):
        assert kept in left

    await team.start(owners=[team.id(team.ada)])
    assert not await team.read(snapshots.every, Machine)
    await team.ask("What is new?")
    assert not HERS.search(model.requests[-1].text + model.requests[-1].system)
    assert "someone paused it" in (await team.slash("/roost automations")).text
