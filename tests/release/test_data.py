"""The data of each release opens whole, and the upgrade repeats and edits no post."""

import asyncio
import json
from datetime import timedelta
from unittest import mock

import pytest

from bot.base.clock import Clock
from tests.harness.operator import roost
from tests.release.replay import files_of, place_of

each_database = pytest.mark.parametrize(
    ("old", "chat", "database"),
    [
        ("0.1.0", "slack", "sqlite"),
        ("0.1.0", "discord", "postgres"),
        ("0.2.0", "discord", "sqlite"),
        ("0.2.0", "slack", "postgres"),
    ],
    indirect=True,
)


def narrowed(now, then):
    """`now` without what has been added since `then`: keys, later entries, and posts' links.

    A channel's audience, which is now that channel, is given its old name.
    """
    if then == "home" or str(then).startswith("guest:"):
        return then if str(now).startswith("channel:") else now
    if isinstance(now, dict) and isinstance(then, dict):
        kept = {key: narrowed(now[key], then[key]) for key in then if key in now}
        return kept | {"link": ""} if then.get("link") == "" else kept
    if isinstance(now, list) and isinstance(then, list):
        return [narrowed(*pair) for pair in zip(now, then, strict=False)]
    return now


def attachments(old):
    recorded = old.read("chat.json")["messages"]
    return {name: data for record in recorded for name, data in files_of(record).items()}


async def check_everything_is_there(old, team):
    await roost(team, "export", "export")
    folder = team.folder / "export"
    now = {name: json.loads((folder / name).read_text("utf-8")) for name in old.export}
    for export in (now, old.export):
        export["moss/memory.json"].sort(key=lambda fact: fact["id"])
    assert narrowed(now, old.export) == old.export
    exported = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    assert attachments(old)["bed.png"] in exported
    assert attachments(old)["seeds.txt"] in exported
    assert not any(b"zucchini" in data for data in exported), "A deleted message is back."

    assert "What grows here" in (await team.slash("/roost search 庭")).text
    assert "Keep a secret" not in (await team.slash("/roost search secret", by=team.bob)).text
    assert "Keep a secret" in (await team.slash("/roost search secret", old.places["dm"])).text
    drafts = (await team.slash("/note drafts")).messages[-1]
    for option, crop in zip(*drafts.menus.values(), ("kale", "leeks"), strict=True):
        await old.expect(f"Sow {crop}", team.chat.pick(team.ada, drafts, *drafts.menus, option))


async def check_conversations_go_on(old, team):
    model, thread = team.model, old.places["thread"]
    await team.say("And in spring?", thread)
    await team.post("Re: And in spring?", thread)
    [request] = [each for each in model.requests if "And in spring?" in each.prompt]
    assert "Heavy soil." in request.text
    for kept in ("Use metric units.", "The soil is clay.", "Keep it short."):
        assert kept in request.system + request.text
    assert "plum" not in request.system + request.text

    await team.say("Still quiet?", old.places["dm"])
    await team.post("Re: Still quiet?", old.places["dm"])
    [request] = [each for each in model.requests if "Still quiet?" in each.prompt]
    assert "My lips are sealed." in request.text
    assert "The code word is plum." in request.system + request.text


async def check_each_audience_keeps_its_own(old, team):
    """What 0.2.0's team has besides: a private home, a guest channel and a member's DM."""
    chat, model = team.chat, team.model

    async def told(text, place, by=None):
        await team.say(text, old.places[place], by)
        await team.post("Re: ", old.places[place])
        request = model.requests[-1]
        return request.system + request.text

    at_home = await told("Any news?", "cellar")
    for kept in ("The cellar is minded.", "under the quince", "The soil is clay.", "graft"):
        assert kept in at_home
    as_guest = await told(f"{chat.mention(chat.bot_id)} Still open?", "lobby", team.bob)
    for kept in ("Visits are at ten.", "Lovely roses", "The soil is clay."):
        assert kept in as_guest
    assert not any(word in as_guest for word in ("quince", "Keep it short", "plum", "kohlrabi"))
    assert "Ten, it says." in await told("Thanks", "bob_dm", team.bob)


async def let_the_note_be_mirrored(team):
    """Wait until Roost has compared the canvas or the pin with the note."""
    call, times = ("document_read", 3) if team.chat.name == "slack" else ("pin", 1)
    async with asyncio.timeout(30):
        while team.chat.calls.count(call) < times:
            team.clock.advance(seconds=5)
            await asyncio.sleep(0.02)


def check_old_posts_stand(old):
    """Only the queue's card has gone. The note has the same canvas or pin as before."""
    cards = [post for post in old.posts if "1 message queued" in post.versions[0]]
    assert [post for post in old.posts if post.deleted] == cards
    # The note's pin was still due when the old Roost stopped, so it is drawn in today's form.
    assert [post.text for post in old.posts if len(post.versions) > (2 if post.pinned else 1)] == []
    if old.chat.name == "slack":
        assert {canvas.writes for canvas in old.chat.canvases.values()} == {0}
    assert all(post in old.posts for post in old.chat.posts() if post.pinned)


def check_unfinished_work_is_done_once(old, model):
    assert old.new_texts(old.places["unsent"]) == ["In November."]
    assert old.new_texts(old.places["unconfirmed"]) == []
    assert old.new_texts(old.places["interrupted"]) == []
    assert old.new_texts(old.places["queued"]) == ["Re: Count the snails"]
    assert sum("Count the snails" in request.prompt for request in model.requests) == 1


@each_database
async def test_the_data_opens_whole_and_its_unfinished_work_is_done_once(
    database, old, team, model, request
):
    if database:
        old.use_postgres(request.getfixturevalue("postgres_server"), database)
    else:
        old.use_folder()
    old.publish_the_note()
    await old.start()
    await let_the_note_be_mirrored(team)
    await check_conversations_go_on(old, team)
    await check_everything_is_there(old, team)
    await team.stop()

    check_unfinished_work_is_done_once(old, model)
    check_old_posts_stand(old)
    # 0.2.0 also left an uploaded skill waiting to be read, and has a private home to ask about.
    each = 0 if old.version == "0.1.0" else 1
    for news in ("the skill **graft**", "Where may Moss's note show?"):
        assert sum(news in text for text in old.new_texts()) == each
    assert len(old.new_texts()) == 4 + 2 * each
    assert len(model.requests) == 3


@each_database
async def test_the_backup_restores_whole_and_replays_nothing(database, old, team, chat, model):
    """A restore ends queued work with Retry, and drops unsent posts."""
    if database:
        team.config["database_url"] = database
    with mock.patch.object(Clock, "now", return_value=old.stopped_at + timedelta(minutes=5)):
        await roost(team, "restore", str(old.files / "backup.zip"))
    old.publish_the_note()
    await old.start()
    notice = await team.post("restored", old.places["queued"], button="Retry")
    await let_the_note_be_mirrored(team)
    await team.settled()
    assert model.requests == []
    await team.click(notice, "Retry")
    await team.post("Re: Count the snails")
    await check_conversations_go_on(old, team)
    await check_everything_is_there(old, team)
    await team.stop()

    assert len(model.requests) == 3
    for name in ("unsent", "unconfirmed", "interrupted"):
        assert old.new_texts(old.places[name]) == []
    assert not {post.text for post in old.posts} & set(old.new_texts())
    if chat.name == "discord":
        # A restore writes the pin again, since the chat may show a later note.
        for pin in (post for post in old.posts if post.pinned):
            assert "Net the cabbages" in pin.versions.pop()
    check_old_posts_stand(old)


@pytest.mark.fresh_processes
@pytest.mark.parametrize(
    ("old", "chat"),
    [("0.1.0", "slack"), ("0.1.0", "discord"), ("0.2.0", "discord"), ("0.2.0/both", "slack")],
    indirect=True,
)
async def test_an_installed_roost_answers_in_an_old_thread_long_after(old, team, model):
    """On real time, so all that was planned is overdue. Each happens once, in its own home."""
    overdue = {"Time to water.": "garden"}
    if old.version != "0.1.0":
        overdue |= {"Time to air.": "cellar", "Turn the cider": "cellar", "the dahlias": "garden"}
    old.use_folder()
    old.publish_the_note()
    model.on("Remind us to water.", "Time to water.", times=None)
    model.on("Ask us to air.", "Time to air.", times=None)
    await team.start_process()
    for text, place in overdue.items():
        await team.post(text, old.places[place], other_than=old.posts)
    await team.post("In November.")
    await team.post("Re: Count the snails")
    await check_conversations_go_on(old, team)
    if discord := old.discord:
        there = old.read("discord.json")
        thread = place_of(there["places"]["thread"])
        await discord.until(lambda: discord.connections)
        await discord.say(there["people"]["Ada"], thread, "And the pump?")
        await discord.until(lambda: any("Re: And the" in p.text for p in discord.posts(thread)))
        request = model.requests[-1]
        assert "Which liner?" in request.text
        assert "The pond leaks." in request.system + request.text
    elif old.version != "0.1.0":
        await check_each_audience_keeps_its_own(old, team)
    await team.stop()

    check_unfinished_work_is_done_once(old, model)
    check_old_posts_stand(old)
    for text in overdue:
        assert sum(text in new for new in old.new_texts()) == 1
