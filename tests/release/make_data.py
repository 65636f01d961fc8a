"""Writes `37e9c58/`: the data that this commit left behind, and a list of all that it offered.

It imports that commit's code, so run it in a checkout of that commit, with PostgreSQL installed:

    PYTHONPATH=. .venv/bin/python PATH/TO/tests/release/make_data.py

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
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from bot import app, cli
from bot.config import load, models
from bot.data import restoring
from bot.storage import open_database
from store.engine import snapshots
from store.tables import Message
from tests import postgres
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Call, FakeModel
from tests.fakes.slack import FakeSlack
from tests.notes import steps
from tests.scenarios.clock import PushableClock
from tests.scenarios.team import Team

OUT = Path(__file__).with_name("37e9c58")
MONDAY = datetime(2025, 6, 2, 10, tzinfo=UTC)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


def write_json(path, data):
    path.write_text(json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def surface():
    features = app.features()
    tables = {
        "": models.Config,
        "slack.": models.SlackConfig,
        "discord.": models.DiscordConfig,
        "server.": models.ServerConfig,
        "agents.*.": models.AgentConfig,
        "agents.*.mcp_servers.*.": models.McpServerConfig,
    }
    return {
        "cli": {
            name: {
                spelling: "flag" if getattr(each, "is_flag", False) else "value"
                for each in command.params
                for spelling in each.opts
            }
            for name, command in typer.main.get_command(cli.app).commands.items()
        },
        "config": [
            prefix + name
            for prefix, table in tables.items()
            for name, field in table.model_fields.items()
            if not field.exclude
        ],
        "commands": [f"{each.spec.group} {each.spec.name}" for each in features.commands],
        "tools": {each.name: list(each.spec.parameters["properties"]) for each in features.tools},
        "controls": ["command", *features.actions],
        "routes": ["GET /healthz", "GET /metrics", "POST /slack/events", "GET /machines"],
    }


async def turn(team, text, *replies, place=None, **details):
    """Script one turn, and return its answer."""
    team.model.on(text, *replies)
    await team.say(text, place, **details)
    answer = await team.post(replies[-1], place)
    await team.settled()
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

    for line in ("add # Spring", "todo Buy compost", "add Sow peas"):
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
    with open_database(load(team.write_config(), team.env), team.clock) as database:
        await restoring._copy_in(team.clock, team.folder / "data", database)
    command = [postgres.find_programs() / "pg_dump", "--inserts", "--no-owner", url]
    dumped = await asyncio.to_thread(subprocess.check_output, command)
    # Lines that start with a backslash are for psql alone.
    sql = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dumped)
    target.write_bytes(gzip.compress(sql, mtime=0))


async def make(fake, folder, server):
    clock = PushableClock()
    clock.advance_to(MONDAY)
    async with fake(now=clock.timestamp) as chat, FakeModel() as model:
        out = OUT / chat.name
        out.mkdir(parents=True, exist_ok=True)
        if chat.name == "slack":
            # No ID that a test's own fake makes will be among these.
            chat.state._serial = count(37_000_000)
        team = Team(chat, model, clock, folder)
        shed = chat.add_channel("shed")
        team.add_agent("fern", shed)
        team.config |= {"welcome": True, "server": {"listen": f"127.0.0.1:{postgres.free_port()}"}}
        await team.start(delegates=["fern"])
        await chat.until(lambda: chat.posts(team.garden) and chat.posts(shed))
        places = {"garden": team.garden, "shed": shed} | await converse(team)
        ids = await furnish(team)
        places |= await leave_work_undone(team)

        for arguments in (("backup", str(out / "backup.zip"), "--replace"), ("export", "export")):
            done = await team.cli(*arguments)
            assert done.code == 0, done.err
        exported = {
            str(path.relative_to(folder / "export")): json.loads(path.read_text())
            for path in sorted((folder / "export").rglob("*.json"))
        }
        write_json(out / "export.json", exported)
        shutil.make_archive(out / "folder", "zip", folder / "data")
        canvases = getattr(chat, "canvases", {})
        write_json(
            out / "chat.json",
            {
                "stopped_at": clock.now().isoformat(),
                "people": {"Ada": team.ada, "Bob": team.bob},
                "places": {name: [each.channel, each.thread] for name, each in places.items()},
                "ids": ids,
                "canvases": {
                    id: {"channel": each.channel, "title": each.title, "markdown": each.markdown}
                    for id, each in canvases.items()
                },
                "messages": list(recorded_messages(chat)),
            },
        )
        await dump_postgres(team, server, out / "postgres.sql.gz")
        for fault in chat.faults:
            fault.release.set()


async def main():
    with (
        TemporaryDirectory() as slack,
        TemporaryDirectory() as discord,
        postgres.temporary_server(postgres.find_programs()) as server,
    ):
        await asyncio.gather(
            make(FakeSlack, Path(slack), server), make(FakeDiscord, Path(discord), server)
        )
    write_json(OUT / "surface.json", surface())


if __name__ == "__main__":
    asyncio.run(main())
