"""A flood of messages is stored and acknowledged first, and taken in after."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from bot.app import metrics
from bot.executor import claims
from bot.inbox import arrivals, overflow
from bot.inbox.catch_up import CatchUp
from bot.inbox.overflow import Overflow
from store import overflow as stored
from store import runs
from store.engine import snapshots
from store.engine.database import StoreError
from store.overflow import OverflowMessage
from store.tables import Card, Message
from tests.fakes.model import Call, Hold
from tests.features.history.steps import imported
from tests.harness.operator import holding, roost
from tests.harness.team import on_slack

pytestmark = on_slack


@pytest.fixture(autouse=True)
def _no_catch_up(monkeypatch):
    """Catch-up would find whatever the overflow lost."""
    monkeypatch.setattr(CatchUp, "request", lambda self: None)


async def start_jammed(team, monkeypatch, **settings):
    """Start a Roost that holds every message that it may, and takes none in until a restart."""
    with monkeypatch.context() as patch:
        patch.setattr(Overflow, "run", lambda self: asyncio.Future())
        await team.start(**settings)
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)


async def start_gated(team, monkeypatch, **settings):
    """Start a Roost that takes no held message in until the returned event is set."""
    gate, run = asyncio.Event(), Overflow.run

    async def run_later(self):
        await gate.wait()
        await run(self)

    monkeypatch.setattr(Overflow, "run", run_later)
    await team.start(**settings)
    return gate


async def held(team):
    return await team.read(stored.oldest, "slack", 100)


async def emptied(team):
    await team.stored(lambda tx: not stored.oldest(tx, "slack", 1))
    await team.settled()


async def test_a_flood_is_answered_once_and_in_order(team, chat, model, caplog):
    caplog.set_level("INFO")
    model.default = lambda request: " ".join(re.findall(r"seed\d+", request.prompt))
    await team.start()
    seeds = [f"seed{number}" for number in range(40)]
    messages = await asyncio.gather(*map(team.say, seeds))
    await asyncio.gather(*map(chat.redeliver, messages))
    await emptied(team)
    assert "A flood of messages" in caplog.text
    assert " ".join(team.texts()).split() == seeds


async def test_a_flood_from_a_bot_asks_once_who_it_is(team, chat):
    await team.start()
    await team.ask("Hello")
    ci, asked = chat.add_person("CI", bot=True), chat.calls.count("user")
    await asyncio.gather(*(team.say(f"Build {number} failed", by=ci) for number in range(20)))
    await emptied(team)
    assert chat.calls.count("user") == asked + 1


async def test_a_run_waits_for_the_rest_of_a_flood_and_answers_it_all(team, model, monkeypatch):
    monkeypatch.setattr(claims, "WAIT_FOR_FLOOD", timedelta(hours=1))
    monkeypatch.setattr(overflow, "BATCH", 2)
    gate = await start_gated(team, monkeypatch)
    hold = await team.busy()
    await team.say("seed0")
    await team.stored(lambda tx: runs.queued_counts(tx, team.roost.agents.named("moss").id))
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)
    for number in range(1, 8):
        await team.say(f"seed{number}")
    await team.stored(lambda tx: stored.count(tx, "slack") == 7)
    hold.release()
    await team.post("Done at last.")
    gate.set()
    await emptied(team)
    [_, request] = model.requests
    assert len(re.findall(r"seed\d", request.prompt)) == 8


async def test_a_run_waits_only_briefly_for_the_rest_of_a_flood(team, clock, monkeypatch):
    await start_gated(team, monkeypatch)
    hold = await team.busy()
    await team.say("Kale")
    await team.stored(lambda tx: runs.queued_counts(tx, team.roost.agents.named("moss").id))
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)
    await team.say("Peas")
    await team.stored(lambda tx: stored.count(tx, "slack"))
    clock.advance(seconds=1)
    hold.release()
    await team.post("Re: Kale")
    assert len(await held(team)) == 1


@pytest.mark.postgres
async def test_held_messages_outlast_a_restart_with_their_edits(team, chat, model, monkeypatch):
    await start_jammed(team, monkeypatch)
    await chat.edit(await team.say("Sow peas", files={"bed.txt": b"Bed 4"}), "Sow beans")
    await chat.delete(await team.say("Sow nettles"))
    await team.say("Half a pair \ud83d, a NUL \0 and 🌱")
    assert b'overflow_messages{platform="slack"} 4.0' in await team.read(metrics.render, team.roost)
    assert not await team.read(snapshots.every, Message)

    await team.restart()
    await emptied(team)
    heard = " ".join(request.prompt for request in model.requests)
    assert heard.count("Sow") == heard.count("Sow beans") == heard.count("🌱") == 1
    assert "Bed 4" in heard


async def test_dms_and_unlisted_channels_are_never_held(team, chat, model, monkeypatch):
    model.default = "Hello."
    await start_jammed(team, monkeypatch)
    await team.say("Not for Moss", chat.add_channel("elsewhere"))
    await team.say("A stranger's secret", chat.dm(team.bob), team.bob)
    assert (await team.ask("A secret", chat.dm(team.ada))).text == "Hello."
    assert not await held(team)


async def test_a_channel_that_was_dropped_meanwhile_is_not_stored(team, chat, monkeypatch):
    lane = chat.add_channel("lane")
    await start_jammed(team, monkeypatch, guest=[team.id(lane)])
    await team.say(f"{chat.mention(chat.bot_id)} Hello", lane)
    assert await held(team)
    await team.restart(guest=[])
    await emptied(team)
    assert not await team.read(snapshots.every, Message)


@pytest.mark.faults_logged
async def test_a_fault_on_one_held_message_blocks_no_other(team, model, monkeypatch):
    model.default, remember = "Noted.", arrivals.remember

    def failing(tx, conversation, caller, incoming, link):
        assert "cursed" not in incoming.text
        return remember(tx, conversation, caller, incoming, link)

    await start_jammed(team, monkeypatch)
    for text in ("Garbled", "A cursed one", "A sound one"):
        await team.say(text)
    await team.roost.db.write(lambda tx: setattr(stored.oldest(tx, "slack", 1)[0], "event", "{}"))
    monkeypatch.setattr(arrivals, "remember", failing)
    await team.restart()
    await emptied(team)
    assert [text.startswith("Noted.") for text in team.texts()].count(True) == 1
    assert ["Not accepted" in text for text in team.texts()].count(True) == 1


@pytest.mark.faults_logged
async def test_an_outage_loses_no_held_message(team, model, monkeypatch):
    model.default, loop, failed = "Noted.", asyncio.get_running_loop(), asyncio.Event()

    def outage(*_):
        loop.call_soon_threadsafe(failed.set)
        raise StoreError("The database cannot be written.")

    await start_jammed(team, monkeypatch)
    await team.say("Sow beans")
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "arrive", outage)
        await team.restart()
        await team.soon(failed)
        await team.stop()
    await team.start()
    await team.post("Noted.")


async def test_an_event_in_the_first_stored_format_is_read(team, chat, model, monkeypatch):
    await start_jammed(team, monkeypatch)
    said, now = await team.say("Sow beans", deliver=False), datetime.now(UTC)
    event = {
        "place": {"channel": team.garden.channel, "thread": None},
        "id": said.id,
        "author": {"id": team.ada, "name": "Ada", "roles": [], "is_bot": False},
        "text": "Sow beans",
        "sent_at": now.isoformat(),
    }
    key = {"platform": "slack", "channel": team.garden.channel, "native_id": said.id}
    times = {"sent_at": now, "held_at": now}
    row = OverflowMessage(**key, **times, author=team.id(team.ada), event=json.dumps(event))
    await team.roost.db.write(stored.add, [row])
    await team.restart()
    await emptied(team)
    assert "Sow beans" in model.requests[-1].prompt


@pytest.mark.sqlite
async def test_a_purge_covers_what_is_held(team, clock, monkeypatch):
    clock.advance(days=-3)
    await start_jammed(team, monkeypatch)
    await team.say("Old qwkold")
    clock.advance(days=3)
    await team.say("From qwkbob", by=team.bob)
    await team.stop()
    assert holding(team, "qwkold")
    assert holding(team, "qwkbob")
    await roost(team, "export", "out")
    assert "From qwkbob" in (team.folder / "out/held.md").read_text()
    await roost(team, "purge", "--user", team.id(team.bob), "--yes")
    assert not holding(team, "qwkbob")
    assert holding(team, "qwkold")
    yesterday = clock.now().date() - timedelta(days=1)
    await roost(team, "purge", "--before", yesterday.isoformat(), "--yes")
    assert not holding(team, "qwkold")


@pytest.mark.sqlite
async def test_a_purged_message_takes_its_held_edit_with_it(team, chat, monkeypatch):
    await team.start()
    message = await team.say("The code is")
    await team.settled()
    await team.stop()
    await start_jammed(team, monkeypatch)
    await chat.edit(message, "The code is zyxwv")
    await team.stop()
    assert holding(team, "zyxwv")
    await roost(team, "purge", "--message", chat.link(message), "--yes")
    assert not holding(team, "zyxwv")


@pytest.mark.sqlite
async def test_a_purge_says_when_its_message_is_still_held(team, chat, model, monkeypatch):
    model.on("The code", "Noted.")
    await start_jammed(team, monkeypatch)
    message = await team.say("The code is zyxwv")
    await team.stop()
    purge = ("purge", "--message", chat.link(message), "--yes")
    assert "not yet taken in" in await roost(team, *purge, code=2)

    await team.start()
    await emptied(team)
    await team.stop()
    await roost(team, *purge)
    assert not holding(team, "zyxwv")


@pytest.mark.sqlite
async def test_a_restore_answers_no_held_message_again(team, model, monkeypatch):
    await start_jammed(team, monkeypatch)
    await team.say("Sow beans")
    await roost(team, "backup", "b.zip")
    await team.restart()
    await team.post("Re: Sow beans")
    await team.stop()

    await roost(team, "restore", "b.zip", "--replace")
    await team.start()
    await emptied(team)
    assert len(model.requests) == 1


async def test_a_held_command_approves_no_card_that_came_after_it(team, model, monkeypatch):
    oak, elm = (Call("request_approval", title=title, details="") for title in ("Oak", "Elm"))
    model.on("Fell", oak, elm, "Over.")
    gate = await start_gated(team, monkeypatch)
    await team.say("Fell them")
    first = await team.post("Oak", button="Approve")
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)
    await team.say("!approve")
    await team.click(first, "Approve")
    second = await team.post("Elm", button="Approve")

    gate.set()
    await team.stored(lambda tx: not stored.oldest(tx, "slack", 1))
    assert [card.state for card in await team.read(snapshots.every, Card)].count("approved") == 1
    await team.post("Nothing is waiting for approval")
    assert "Approve" in second.buttons


async def test_a_long_held_stop_stops_the_message_before_it(team, model, clock, monkeypatch):
    model.on("Dig", [Hold(), "Dug."])
    gate = await start_gated(team, monkeypatch)
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)
    await team.say("Dig")
    await team.say("!stop")
    clock.advance(minutes=1)

    gate.set()
    await team.post("Stopped", button="Retry")


async def test_a_new_message_waits_behind_those_held_before_a_restart(team, model, monkeypatch):
    model.default = lambda request: " ".join(re.findall(r"seed\d+", request.prompt))
    with monkeypatch.context() as patch:
        await start_jammed(team, patch)
        await team.say("seed1")
        await team.stop()
    gate = await start_gated(team, monkeypatch)
    await team.say("seed2")
    assert len(await held(team)) == 2
    gate.set()
    await emptied(team)
    assert " ".join(team.texts()).split() == ["seed1", "seed2"]


async def test_the_import_leaves_a_held_message_to_be_answered(team, model, clock, monkeypatch):
    with monkeypatch.context() as patch:
        await start_jammed(team, patch)
        await team.say("Sow beans")
        await team.stop()
    clock.advance(days=2)
    gate = await start_gated(team, monkeypatch, history="30d")
    await imported(team)
    gate.set()
    await emptied(team)
    assert team.texts() == ["Re: Sow beans"]


async def test_a_flood_holds_up_only_its_own_channel_and_no_stop(team, chat, monkeypatch):
    shed = chat.add_channel("shed")
    team.add_agent("fern", shed)
    await start_gated(team, monkeypatch)
    await team.busy()
    with monkeypatch.context() as patch:
        patch.setattr(overflow, "MOST_IN_HAND", 0)
        await team.say("Build 1 failed")
    await team.say("Build 2 failed")

    assert (await team.ask("Anyone there?", shed)).text == "Re: Anyone there?"
    await team.say("!stop")
    await team.post("Stopped", button="Retry")
    assert len(await held(team)) == 2


async def test_an_edit_behind_a_flood_is_applied_before_its_question_runs(
    team, chat, model, monkeypatch
):
    gate = await start_gated(team, monkeypatch)
    monkeypatch.setattr(overflow, "MOST_IN_HAND", 0)
    monkeypatch.setattr(overflow, "BATCH", 1)
    question = await team.say("Sow peas")
    for number in range(5):
        await team.say(f"{chat.mention(team.bob)} Build {number} failed")
    await chat.edit(question, "Sow beans")
    gate.set()
    await emptied(team)
    assert "Sow beans" in model.requests[0].prompt
    assert not [request for request in model.requests if "Sow peas" in request.text]
