"""Every feature is used in every private place, and its code word must stay there."""

import json
import logging
import re
import socket
import sqlite3
import sys
from contextlib import closing

import aiohttp
import pytest

from store.engine import schema, snapshots
from tests.fakes import mcp_server
from tests.fakes.model import Call
from tests.fakes.speech import FakeSpeech, clip
from tests.features.feedback.steps import complain
from tests.features.history.steps import heard
from tests.features.notes.mcp_client import connected, token_of, use
from tests.features.schedules.steps import Hook, triggered
from tests.harness.minds import have_it, reflecting
from tests.harness.operator import holding, roost
from tests.harness.team import on_discord

pytest.importorskip("duckdb")

WORD = re.compile(r"qwk(dm|thread|guest|reads)", re.IGNORECASE)
LISTINGS = (
    *("dashboard", "status", "queue", "threads", "memory", "feedback", "usage", "remind"),
    *("automations", "skills", "tools", "search parsnip"),
)


def words_in(*things):
    return {word.lower() for word in WORD.findall(str(things))}


def shown(messages):
    return [(each.versions, each.text, each.files, each.menus, each.buttons) for each in messages]


def files_about(word):
    return {
        f"{word}.csv": f"crop,{word}\nparsnip {word},7\n".encode(),
        f"{word}.txt": f"Parsnip {word}".encode(),
        "voice.ogg": clip(f"Parsnip {word}"),
    }


async def use_everything(team, word, place, person, http):
    """Leave the word wherever a feature keeps or shows text. Returns the secrets handed out."""
    chat, bot = team.chat, f"{team.chat.mention(team.chat.bot_id)} "
    text = f"Parsnip {word} @everyone <!channel> {chat.mention(team.bob)}"
    await team.slash("/roost work open", place, person)
    team.model.on(word, text)
    await team.say(f"{bot}Parsnip {word}", place, person, files=files_about(word))
    answer = await team.post("Heard", place)
    await complain(team, person, answer, text)
    calls = [
        Call("read_file", name=f"{word}.txt"),
        Call("query_data", sql=f"FROM {word}"),
        Call("remember", text=text),
        Call("remind", text=text, when="in 5 minutes"),
        Call("remind", text=text, when="every Monday at 9"),
        Call("send_message", text=text),
        Call("publish_artifact", path=f"{word}.md", content=text),
        Call("mcp__garden__tag", tags=[text]),
    ]
    if word != "qwkguest":
        calls += [
            Call("save_automation", name=word, prompt=text, schedule="every day at 9"),
            Call("save_automation", name=f"{word} hook", prompt=text, trigger="webhook"),
        ]
    named = [each.name if "__" in each.name else f"roost_{each.name}" for each in calls]
    calls = [
        Call("roost_use_tool", name=name, arguments=each.arguments)
        for name, each in zip(named, calls, strict=True)
    ]
    team.model.on("Do it all", *calls, "All done.")
    await team.say(f"{bot}Do it all", place, person)
    await team.post("All done.", place)
    results = team.model.requests[-1].results
    assert len(results) == len(calls) and not [each for each in results if '"error"' in each]
    if word == "qwkguest":
        return []
    team.model.on(triggered, text)
    given = await team.slash(f"/roost automations secret {word} hook", place, person)
    hook = Hook(http, (await team.told(given, "/hooks/")).text)
    assert await hook.bearing(f"{text} {hook.secret}".encode()) == 202
    await team.slash(f"/roost automations run {word}", place, person)
    await team.settled()
    return [hook.secret]


async def look_around(team, place, person):
    """The code words that this person can get at from this place, by any command or tool."""
    asked, posted = len(team.model.requests), len(team.chat.messages)
    calls = [
        Call("read_conversations", query="parsnip"),
        Call("read_conversations"),
        Call("use_tool", name="query_data"),
        Call("use_tool", name="list_reminders"),
        Call("use_tool", name="list_automations"),
        Call("use_tool", name="read_file", arguments={"name": "voice.ogg"}),
    ]
    bot = f"{team.chat.mention(team.chat.bot_id)} "
    await have_it(team, *calls, place=place, by=person, opening=bot)
    answers = [await team.slash(f"/roost {line}", place, person) for line in LISTINGS]
    return words_in(
        [request.body for request in team.model.requests[asked:]],
        shown(team.chat.messages[posted:]),
        [shown(answer.messages) for answer in answers],
    )


@on_discord
@pytest.mark.sqlite
async def test_a_code_word_stays_in_its_audience_and_goes_with_its_author(
    team, chat, model, clock, caplog
):
    for name in ("bot", "store", "platforms"):
        caplog.set_level(logging.DEBUG, name)
    zora, model.default = chat.add_person("Zoraxq"), "Noted."
    lobby = chat.add_channel("lobby", private=True, members=[zora, team.bob])
    board = chat.add_channel("board", private=True, members=[zora])
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    garden = {"command": sys.executable, "args": [mcp_server.__file__, "--many"], "allow": ["tag"]}
    async with FakeSpeech() as speech, aiohttp.ClientSession() as http:
        team.config["server"] = {"listen": address}
        team.config["speech"] = {"base_url": speech.url, "api_key_env": "SPEECH_KEY"}
        team.env["SPEECH_KEY"] = speech.key
        await team.start(
            dm_users=[team.id(zora)],
            guest=[team.id(lobby)],
            guest_tools=True,
            reads=[team.id(board)],
            mcp_servers={"garden": garden},
        )
        aside = await chat.private_thread(team.garden, [zora, chat.bot_id])
        places = {"dm": chat.dm(zora), "thread": aside, "guest": lobby}
        await team.say("Parsnip qwkreads", board, zora, files=files_about("qwkreads"))
        await heard(team, "That is all", board, zora)
        secrets = [await token_of(team, zora), await token_of(team, team.ada)]
        for name, place in places.items():
            secrets += await use_everything(team, f"qwk{name}", place, zora, http)
        clock.advance(minutes=6)
        for place in places.values():
            await team.post("Reminder:", place, button="Snooze")

        # An owner is no exception. A private channel in `reads` stays with its members.
        assert await look_around(team, chat.dm(team.ada), team.ada) == set()
        assert await look_around(team, team.garden, team.ada) == set()
        assert await look_around(team, lobby, team.bob) == {"guest"}
        asked = len(model.requests)
        await team.slash("/roost reflect")
        await team.settled()
        assert words_in([r.body for r in model.requests[asked:] if reflecting(r)]) == set()
        async with connected(f"http://{address}/mcp", secrets[0]) as client:
            assert words_in(await use(client, "search", query="parsnip")) == set(places) - {
                "dm"
            } | {"reads"}
        async with http.get(f"http://{address}/metrics") as response:
            metrics = await response.text()
        for name, place in places.items():
            posts = [post for post in chat.posts() if name in words_in(shown([post]))]
            assert {post.place for post in posts} == {place}
    assert "roost_tokens" in metrics and not words_in(metrics, caplog.text)
    assert {person for post in chat.posts() for person in post.pinged} == {zora}

    rows = await team.read(lambda tx: list(snapshots.rows(tx, schema.metadata().sorted_tables)))
    await team.stop()
    await roost(team, "export", "out")
    exported = [path.read_bytes() for path in (team.folder / "out").rglob("*") if path.is_file()]
    assert words_in(exported) == {*places, "reads"}
    kept = [row for table, row in rows if table.name != "automation"]
    everywhere = str([kept, exported, caplog.text, shown(chat.posts())])
    everywhere += json.dumps([request.body for request in model.requests])
    assert not [secret for secret in secrets if secret in everywhere]

    await roost(team, "purge", "--user", team.id(zora), "--yes")
    assert not holding(team, "qwkdm") | holding(team, "qwkreads") | holding(team, "Zoraxq")
    # Where others read too, the agent's own answers stay.
    with closing(sqlite3.connect(team.folder / "data/roost.db")) as database:
        left = {line.split('"')[1] for line in database.iterdump() if words_in(line)}
    assert {name for name in left if "_search" not in name} == {"message"}
