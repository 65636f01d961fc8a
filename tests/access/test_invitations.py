"""`guest = "all"` and `dm_users = "everyone"`: invite it, and it works."""

import asyncio
from datetime import timedelta

import pytest

from bot.inbox import joining
from platforms.errors import Uncertain
from store import joined
from store.engine import snapshots
from store.features import history
from tests.access.steps import finds
from tests.harness.team import on_discord, on_slack


async def mention(team, place, text, by=None, **details):
    return await team.say(f"{team.chat.mention(team.chat.bot_id)} {text}", place, by, **details)


async def imported(team, place):
    await team.stored(lambda tx: (i := history.find_import(tx, team.id(place))) and i.is_done)


async def test_a_new_channel_is_answered_imported_and_kept_until_the_bot_leaves(team, chat, model):
    await team.start(guest="all", history="30d")
    config = (team.folder / "config.toml").read_text()
    pond = chat.add_channel("pond", **({"joined": False} if chat.name == "slack" else {}))
    await team.say("Frogs is the news", pond, team.bob, deliver=False)
    team.clock.advance(minutes=5)
    if chat.name == "slack":
        await chat.invite(team.ada, pond)
    await mention(team, pond, "Anyone?", team.bob)
    await team.post("Re: Anyone?", pond)
    await imported(team, pond)
    assert await finds(team, "Frogs")
    assert (team.folder / "config.toml").read_text() == config
    assert not chat.posts(chat.dm(team.ada))

    await team.stop()
    await mention(team, pond, "Still there?", deliver=False)
    await team.start()
    await team.post("Re: Still there?", pond)
    await team.say("Just talking", pond)
    assert await finds(team, "Frogs")
    assert len(chat.posts(pond)) == 2

    await chat.leave(chat.bot_id, pond)
    await team.stored(lambda tx: not joined.channels(tx))
    assert not await finds(team, "Frogs")
    assert "Frogs is the news" not in model.requests[-1].text


@on_slack
async def test_an_invitation_that_came_while_roost_was_down(team, chat):
    early, shed = chat.add_channel("early"), chat.add_channel("shed")
    pond = chat.add_channel("pond", joined=False)
    team.add_agent("fern", shed)
    await mention(team, early, "Before its time", deliver=False)
    team.clock.advance(minutes=1)
    await team.start(guest="all")
    await team.stored(lambda tx: joined.channels(tx) == (("slack", early.channel),))
    await team.stop()
    team.clock.advance(minutes=1)
    await chat.join(chat.bot_id, pond, deliver=False)
    await mention(team, pond, "Welcome", deliver=False)
    team.clock.advance(minutes=30)
    await team.start()
    await team.post("Re: Welcome", pond)
    await team.settled()
    assert not chat.posts(early)

    await team.restart(guest=[])
    assert not await team.read(joined.channels)


@on_discord
async def test_a_discord_channel_is_not_read_before_its_first_mention(team, chat):
    pond = chat.add_channel("pond")
    await team.start(guest="all", history="30d", members=[team.id(team.ada)])
    await team.say("Frogs is the news", pond)
    await mention(team, pond, "A stranger calls", team.bob)
    await team.post("I don't answer in #pond", chat.dm(team.bob))
    assert not await finds(team, "Frogs")
    assert not await team.read(joined.channels)


@on_discord
async def test_a_first_mention_that_came_while_roost_was_down(team, chat):
    early, quiet, pond, shed = map(chat.add_channel, ("early", "quiet", "pond", "shed"))
    await mention(team, early, "Before its time", deliver=False)
    thread = await team.new_thread(shed)
    team.clock.advance(minutes=1)
    await team.start(guest="all")
    await team.stored(lambda tx: snapshots.every(tx, joined.JoinedChannel))
    await team.stop()
    team.clock.advance(minutes=1)
    await team.say("Just talking", quiet, deliver=False)
    await mention(team, pond, "Anyone?", deliver=False)
    await mention(team, thread, "And here?", deliver=False)
    team.clock.advance(minutes=30)
    await team.start()
    await team.post("Re: Anyone?", pond)
    await team.post("Re: And here?", thread)
    assert {id for _, id in await team.read(joined.channels)} == {pond.channel, shed.channel}


@on_discord
async def test_looking_for_a_missed_mention_reads_no_channel_twice(team, chat, monkeypatch):
    monkeypatch.setattr(joining, "RETRY_AFTER", timedelta())
    chat.add_channel("quiet")
    chat.add_channel("pond")
    await team.start(guest="all")
    await team.stored(lambda tx: snapshots.every(tx, joined.JoinedChannel))
    await team.stop()
    read, went_on = [], asyncio.Event()

    async def failing_once(self, agent, channel, since):
        read.append(channel)
        if len(read) == 2:
            raise Uncertain("Discord is down.")
        if len(read) == 3:
            went_on.set()
        return False

    monkeypatch.setattr(joining.Joining, "_was_called", failing_once)
    await team.start()
    await team.soon(went_on)
    assert read[0] != read[1] == read[2]


async def test_a_workspace_or_server_that_the_config_does_not_name_gains_nothing(team, chat):
    pond = chat.add_channel("pond")
    await team.start(home=[], guest="all", dm_users="everyone")
    await mention(team, pond, "Anyone?", team.bob)
    await team.post("I don't answer in #pond", chat.dm(team.bob))
    assert (
        "can't take direct messages"
        in (await team.slash("/roost status", chat.dm(team.bob), team.bob)).text
    )
    assert not await team.read(joined.channels) and not chat.posts(pond)

    offer = await team.post("which has no agent", chat.dm(team.ada))
    await team.told(await team.click(offer, "Answer mentions here"), "now answers mentions")
    await mention(team, pond, "And now?", team.bob)
    await team.post("Re: And now?", pond)
    assert team.roost.config.agents["moss"].guest == "all"


async def test_every_full_member_may_dm_it_and_nobody_else(team, chat, model):
    gus = chat.add_person("Gus")
    await (chat.set_guest(gus, True) if chat.name == "slack" else chat.deactivate(gus))
    await team.start(dm_users="everyone")
    assert (await team.ask("Hello", chat.dm(team.bob), team.bob)).text == "Re: Hello"
    refused = await team.slash("/roost status", chat.dm(gus), gus)
    assert "ask one of my owners" in refused.text and "dm_users" not in refused.text


@on_slack
@pytest.mark.postgres
async def test_a_worker_knows_a_channel_that_joined_after_it_started(team, chat, model):
    pond = chat.add_channel("pond", joined=False)
    await team.start_process(guest="all")
    await team.spawn("worker")
    await chat.until(lambda: "Working on up to" in team.log, 90)
    await chat.invite(team.ada, pond)
    await mention(team, pond, "Frogs is the news")
    await team.post("Re: Frogs", pond)
    assert await finds(team, "Frogs")
