"""Writes the newest release's folder: what a team that used everything has stored, and its chat.

It imports that release's code, so run it in a checkout of the release, with PostgreSQL installed:

    PYTHONPATH=. .venv/bin/python PATH/TO/tests/release/make_data.py slack

Then do the same with `discord` and `both`. For a new release, extend the story until no table is
empty. An earlier release's folder holds the start of the same story.

Never run it to make a test pass. Its output stands for what people already have.
"""

# isort: skip_file
import asyncio
import base64
import gzip
import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import aiohttp

from bot.admin.data import restoring
from bot.app.storage import open_database
from bot.config import load
from bot.features.knowledge import indexing
from bot.inbox.overflow import _row_of
from platforms.events import ChatMessage, Person
from store import choices, knowledge, lookups, overflow, skills, snapshots
from store.tables import Attachment, Message
from store.tallies import Tally
from tests.fakes import mcp_oauth_server
from tests.fakes.model import Call, FakeModel
from tests.features.feedback.steps import complain
from tests.features.history.steps import heard, imported
from tests.features.mcp.wiki import browse, link_in
from tests.features.notes import steps
from tests.features.notes.mcp_client import token_of
from tests.features.schedules.steps import Hook, triggered
from tests.harness import postgres
from tests.harness.clock import PushableClock
from tests.harness.fixtures import FAKES
from tests.harness.team import Team

VERSION = tomllib.loads(Path("pyproject.toml").read_text())["project"]["version"]
OUT = Path(__file__).with_name(VERSION)
SKILL = b"---\nname: graft\ndescription: For fruit trees\n---\nBind the scion.\n"
MONDAY = datetime(2025, 6, 2, 10, tzinfo=UTC)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


def write_json(path, data):
    path.write_text(json.dumps(data, indent=1, ensure_ascii=False) + "\n")


async def turn(team, text, *replies, place=None, click=None, **details):
    """Script one turn, in which a card may need this `click`, and return its answer."""
    team.model.on(text, *replies)
    await team.say(text, place, **details)
    if click:
        await team.click(await team.post("", place, button=click), click)
    answer = await team.post(replies[-1], place)
    await team.settled()
    assert not any('"error"' in each for each in team.model.requests[-1].results)
    return answer


async def converse(team):
    """A thread whose session has an image and a tool call, a DM, reactions and a deletion."""
    chat = team.chat
    root = await turn(team, "What grows here? 日本の庭", "Rhubarb does.")
    await chat.react(team.bob, root, "👍")
    thread = await chat.thread(root)
    files = {"bed.png": PNG, "seeds.txt": b"North bed: sorrel\n"}
    remember = Call("roost_remember", text="The soil is clay.")
    looked = await turn(
        team, "Look at this bed", remember, "Heavy soil.", place=thread, files=files
    )
    await chat.react(team.ada, looked, "🎉")
    dm = chat.dm(team.ada)
    secret = Call("roost_remember", text="The code word is plum.")
    await turn(team, "Keep a secret", secret, "My lips are sealed.", place=dm)
    mistake = await team.say("Wrong window, zucchini", by=team.bob)
    await team.post("zucchini")
    await team.settled()
    await chat.delete(await team.post("zucchini"))
    await chat.delete(mistake)
    return {"thread": thread, "dm": dm}


async def furnish(team):
    """A soul, automations, a machine, and a note with history and two drafts."""
    chat = team.chat
    edits = [{"before": "", "after": "Use metric units."}]
    soul = Call("roost_update_soul", revision=0, reason="Ada asked.", edits=edits)
    await turn(team, "Go metric", soul, "Metric it is.")
    save = "roost_save_automation"
    await turn(
        team,
        "Set up reminders",
        Call(save, name="Water", prompt="Remind us to water.", schedule="0 9 * * 1"),
        Call(save, name="Prune", prompt="Remind us to prune.", schedule="0 9 1 2 *"),
        "Both are set.",
    )
    await team.slash("/roost automations pause Prune")
    added = await team.slash("/roost machine add laptop")

    for line in (
        "add # Spring",
        f"todo {chat.mention(team.bob)} Buy compost by Friday",
        "add Sow peas",
    ):
        await team.slash(f"/note {line}")
    forms = {crop: (await team.slash("/note edit")).form for crop in ("leeks", "kale")}
    await team.slash("/note set 3 Sow beans", by=team.bob)
    drafts = []
    for crop, form in forms.items():
        text = form.fields["text"].replace("peas", crop)
        kept = await team.told(await chat.submit(team.ada, form, {"text": text}), "draft")
        drafts.append(kept.messages[-1].buttons["Download"].partition(":")[2])
    await team.slash("/note instructions Keep it short.")
    await mirrored(team, "Sow beans")
    # The pin's delivery stays due, so the next Roost compares the pin with what it would post.
    chat.fail("pin", "500", times=10**6)
    patched = await turn(team, "Note this", steps.READ, steps.append("Net the cabbages"), "Noted.")
    await mirrored(team, "Net the cabbages")
    [shown] = (await team.slash("/note show")).messages
    [todo] = shown.menus["Discuss"].values()
    return {
        "token": re.search(r"roost-[0-9a-f]{48}", added.text)[0],
        "leeks_draft": drafts[0],
        "kale_draft": drafts[1],
        "todo": todo,
        "run": patched.buttons["Details"].partition(":")[2],
    }


async def use_each_home(team, cellar):
    """A fact, a reminder and an automation in the private home, and a reminder in the public."""
    await turn(
        team,
        "Mind the cellar",
        Call("roost_remember", text="The cellar key is under the quince."),
        Call("roost_remind", text="Turn the cider", when="in 3 days"),
        Call("roost_save_automation", name="Air", prompt="Ask us to air.", schedule="0 9 * * 2"),
        "The cellar is minded.",
        place=cellar,
    )
    remind = Call("roost_remind", text="Cover the dahlias", when="in 3 days")
    await turn(team, "Mind the dahlias", remind, "The dahlias are minded.")


async def meet_others(team, lobby):
    """A guest channel, a member's DM, a complaint, a block, a skill and a delegated task."""
    chat = team.chat
    team.model.on("When do you open?", Call("roost_remember", text="Visits are at ten."), "At ten.")
    await team.say(f"{chat.mention(chat.bot_id)} When do you open?", lobby, team.bob)
    answer = await team.post("At ten.", lobby)
    await team.settled()
    await complain(team, team.bob, answer, "It is eleven on Sundays.")
    dm = chat.dm(team.bob)
    look = Call("roost_read_conversations", query="open")
    await turn(team, "Find the hours", look, "Ten, it says.", place=dm, by=team.bob)
    await heard(team, "Cheap gnomes here", lobby, team.cy)
    await team.slash(f"/roost block {chat.mention(team.cy)}")
    await team.say(f"{chat.mention(chat.bot_id)} Buy a gnome", lobby, team.cy)
    await team.stored(lambda tx: snapshots.every(tx, Tally))
    await team.say("", files={"SKILL.md": SKILL})
    await team.post("added the skill", button="Undo")
    team.model.on("Count the pots.", "42 pots.")
    task = Call("roost_delegate_task", requestId="1", agent="fern", task="Count the pots.")
    await turn(team, "Ask Fern", task, "Fern is asked.")
    return {"bob_dm": dm, "task": (await team.post("42 pots.")).place}


async def connect(team):
    """An MCP sign-in with a standing approval, an editor's token and a webhook that has fired."""
    await browse(await link_in(team, await team.slash("/roost connect wiki")), follow=True)
    await turn(team, "Try the wiki", Call("mcp__wiki__whoami"), "It works.", click="Always allow")
    save = Call("roost_save_automation", name="Gauge", prompt="Read it.", trigger="webhook")
    await turn(team, "Watch the gauge", save, "Watching.")
    label = "Get address and secret"
    shown = await team.told(await team.click(await team.post("", button=label), label), "/hooks/")
    team.model.on(triggered, "It rained.")
    async with aiohttp.ClientSession() as http:
        hook = Hook(http, shown.text)
        await hook.bearing(b'{"rain": "4 mm"}')
    await steps.in_time(team, lambda: "It rained." in str(team.texts()))
    await team.settled()
    return {
        "editor_token": await token_of(team, team.bob),
        "hook": hook.url.rpartition("/")[2],
        "hook_secret": hook.secret,
    }


async def talk_on_discord_too(team, discord, place, ada):
    team.model.on("Hello from Discord", Call("roost_remember", text="The pond leaks."), "Hello.")
    await discord.say(ada, place, "Hello from Discord")
    answer = await discord.until(
        lambda: next((post for post in discord.posts(place) if "Hello." in post.text), None)
    )
    await team.settled()
    thread = await discord.thread(answer)
    await discord.say(ada, thread, "Which liner?")
    await discord.until(lambda: discord.posts(thread))
    await team.settled()
    return {"garden": place, "thread": thread, "dm": discord.dm(ada)}


async def seed_what_never_lasts(team, lobby):
    """Rows that are gone in a moment or that only a coding runtime makes, by the store's verbs."""
    said = await team.say("Lovely roses", lobby, team.bob, deliver=False)
    event = ChatMessage(lobby, said.id, Person(team.bob, "Bob"), said.text, team.clock.now())

    def seed(tx):
        overflow.add(tx, [_row_of(team.chat.name, event, tx.now)])
        lookups.ask(tx, team.chat.name, "name_of", [team.bob])
        [upload] = snapshots.every(tx, Attachment, name="SKILL.md")
        skills.expect_upload(tx, upload.message_id, upload.id)
        choices.save_catalogue(tx, team.moss_id, "codex", None, {"test-model": ["low"]})

    with open_database(load(team.write_config(), team.env), team.clock) as database:
        await database.write(seed)


async def mirrored(team, text):
    def shows():
        if team.chat.name == "slack":
            return any(text in canvas.markdown for canvas in team.chat.canvases.values())
        return (pin := steps.pin(team.chat)) and text in pin.text

    team.mirroring = 0
    await steps.in_time(team, shows)
    later = team.clock.timestamp() + 60
    await steps.in_time(team, lambda: team.clock.timestamp() > later)


async def leave_work_undone(team):
    """An unsent answer, one whose receipt was lost, an interrupted run and a queued message."""
    chat = team.chat
    places = {}
    for name in ("unsent", "unconfirmed", "interrupted", "queued"):
        places[name] = await chat.thread(await turn(team, f"Topic {name}", f"About {name}."))

    refused = chat.fail("send", "500", times=10**6, place=places["unsent"])
    team.model.on("When is the frost?", "In November.")
    await team.say("When is the frost?", places["unsent"])
    await team.soon(refused.hit)

    chat.fail("send", "stored_hold", place=places["unconfirmed"])
    team.model.on("How deep?", "Two centimetres.")
    await team.say("How deep?", places["unconfirmed"])
    await team.post("Two centimetres.")

    await team.busy(places["interrupted"], text="Dig the pond")
    await team.say("Count the snails", places["queued"], team.bob)
    await team.stored(lambda tx: snapshots.every(tx, Message, queued=True))
    await team.stop()
    return places


def recorded_messages(chat):
    if chat.name == "slack":
        standing = [each for each in chat.state.by_id.values() if not each.deleted]
    else:
        standing = chat.guild.messages.values()
    for message in standing:
        record = {
            "id": message.id,
            "place": [message.place.channel, message.place.thread],
            "author": message.author,
            "pinned": message.pinned,
            "reactions": sorted(message.reactions),
            "files": {
                name: base64.b64encode(data).decode() for name, data in message.files.items()
            },
        }
        if chat.name == "slack":
            wire = {"blocks": message.blocks, "metadata": message.metadata, "extra": message.extra}
            yield record | {"text": message.plain, "wire": wire}
        else:
            yield record | {"text": message.text, "wire": message.wire}


async def dump_postgres(team, server, target):
    """The same rows in PostgreSQL. A restore would end the unfinished work, so they are copied."""
    url = team.config["database_url"] = server.create(migrated=False)
    config = load(team.write_config(), team.env)
    with open_database(config, team.clock) as database:
        await restoring._copy_in(team.clock, team.folder / "data", database)
        # Each database indexes documents in its own way, so the copy leaves them out.
        roost = SimpleNamespace(db=database, config=config)
        while found := await database.read(knowledge.next_unindexed):
            file, agent_id = found
            document = knowledge.Document(agent_id=agent_id, name=file.name, attachment_id=file.id)
            await indexing._store(roost, document, "", indexing._passages_of(roost, file))
    command = [postgres.find_programs() / "pg_dump", "--inserts", "--no-owner", url]
    dumped = await asyncio.to_thread(subprocess.check_output, command)
    # Lines that start with a backslash are for psql alone.
    sql = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dumped)
    target.write_bytes(gzip.compress(sql, mtime=0))


def write_chat(path, chat, people, places, **more):
    canvases = {
        id: {"channel": each.channel, "title": each.title, "markdown": each.markdown}
        for id, each in getattr(chat, "canvases", {}).items()
    }
    recorded = {
        "people": people,
        "places": {name: [each.channel, each.thread] for name, each in places.items()},
        "canvases": canvases,
        "messages": list(recorded_messages(chat)),
    }
    write_json(path, more | recorded)


async def write_data(team, out):
    for arguments in (("backup", str(out / "backup.zip"), "--replace"), ("export", "export")):
        done = await team.cli(*arguments)
        assert done.code == 0, done.err
    export = team.folder / "export"
    exported = {
        str(path.relative_to(export)): json.loads(path.read_text())
        for path in sorted(export.rglob("*.json"))
    }
    write_json(out / "export.json", exported)
    shutil.make_archive(out / "folder", "zip", team.folder / "data")
    with postgres.temporary_server(postgres.find_programs()) as server:
        await dump_postgres(team, server, out / "postgres.sql.gz")


async def make(install, stack):
    """`both` is the Slack team, with one more home on Discord."""
    out = OUT / install
    out.mkdir(parents=True, exist_ok=True)
    clock = PushableClock()
    clock.advance_to(MONDAY)
    fake = FAKES.get(install, FAKES["slack"])
    chat = await stack.enter_async_context(fake(now=clock.timestamp))
    model = await stack.enter_async_context(FakeModel())
    if chat.name == "slack":
        # No ID that a test's own fake makes will be among these.
        chat.state._serial = count(37_000_000)
    team = Team(chat, model, clock, Path(stack.enter_context(TemporaryDirectory())))
    stack.push_async_callback(team.close)
    team.cy = chat.add_person("Cy")
    shed, lobby = chat.add_channel("shed"), chat.add_channel("lobby")
    cellar = chat.add_channel("cellar", private=True, members=[team.ada])
    team.add_agent("fern", shed)
    team.moss["home"].append(team.id(cellar))
    if install == "both":
        discord = await stack.enter_async_context(FAKES["discord"](now=clock.timestamp))
        pond, ada = discord.add_channel("garden"), discord.add_person("Ada")
        team.config["discord"] = dict(discord.config)
        team.env |= discord.env
        team.moss["home"].append(f"discord:{pond.channel}")
        team.moss["owners"].append(f"discord:{ada}")
    command = [sys.executable, mcp_oauth_server.__file__]
    wiki = await asyncio.create_subprocess_exec(*command, env={}, stdout=subprocess.PIPE)
    stack.push_async_callback(wiki.wait)
    stack.callback(wiki.kill)
    wiki_url = (await wiki.stdout.readline()).decode().strip()
    listen = f"127.0.0.1:{postgres.free_port()}"
    team.config |= {"welcome": True, "server": {"listen": listen, "public_url": f"http://{listen}"}}
    team.moss |= {"delegates": ["fern"], "guest": [team.id(lobby)], "history": "30d"}
    team.moss["dm_users"] = [team.id(team.bob)]

    await team.say("The gate was painted", lobby, team.bob, deliver=False)
    clock.advance(hours=1)
    await team.start(mcp_servers={"wiki": {"url": wiki_url}})
    team.moss_id = steps.agent_id(team)
    await imported(team, lobby)
    await chat.until(lambda: chat.posts(team.garden) and chat.posts(shed))
    dee = chat.add_person("Dee")
    await heard(team, "Forget me, kohlrabi", lobby, dee)
    await team.stop()
    assert (await team.cli("purge", "--user", team.id(dee), "--yes")).code == 0
    await team.start()

    places = {"garden": team.garden, "shed": shed, "cellar": cellar, "lobby": lobby}
    places |= await converse(team)
    ids = await furnish(team)
    await use_each_home(team, cellar)
    places |= await meet_others(team, lobby)
    ids |= await connect(team)
    if install == "both":
        there = await talk_on_discord_too(team, discord, pond, ada)
    places |= await leave_work_undone(team)
    await seed_what_never_lasts(team, lobby)

    people = {"Ada": team.ada, "Bob": team.bob, "Cy": team.cy, "Dee": dee}
    agents = {
        key: {
            name: value for name, value in table.items() if name not in ("base_url", "mcp_servers")
        }
        for key, table in team.config["agents"].items()
    }
    stopped_at = clock.now().isoformat()
    write_chat(
        out / "chat.json", chat, people, places, stopped_at=stopped_at, ids=ids, agents=agents
    )
    if install == "both":
        write_chat(out / "discord.json", discord, {"Ada": ada}, there)
    await write_data(team, out)
    for fault in chat.faults:
        fault.release.set()


async def main(install):
    async with AsyncExitStack() as stack:
        await make(install, stack)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
