"""What was said while Roost could not hear."""

import asyncio
from datetime import timedelta

import pytest

from bot.inbox.catch_up import CatchUp
from bot.inbox.gaps import GapAlarm
from bot.runs import queue
from platforms.slack.api import Api
from store import cursors, runs
from tests.harness.team import on_slack
from tests.harness.waits import rescanned, scanned


async def test_messages_posted_during_downtime_are_each_answered(team, chat, model):
    await team.say("Older than Roost")
    await team.start_process()
    first, second = await team.ask("First"), await team.ask("Second")
    old_thread = await chat.thread(first)
    await team.ask("In a thread", old_thread)
    await team.kill()

    new_thread = await chat.thread(second)
    missed = {
        "In the old thread": old_thread,
        "In a new thread": new_thread,
        "By DM": chat.dm(team.ada),
        "In the channel": team.garden,
        "Under a message of my own": await team.new_thread(),
    }
    for text, place in missed.items():
        await team.say(text, place)
    await team.say("A stranger's DM", chat.dm(team.bob), team.bob)

    await team.start_process()
    for text, place in missed.items():
        await team.post(f"Re: {text}", place)
    assert not [each for each in model.requests if "stranger" in each.text]
    assert not [text for text in team.texts() if "Older than Roost" in text]


async def test_a_gap_in_the_socket_is_read_from_history(team, chat):
    await team.start()
    await scanned(team)
    await team.say("Lost in the gap", deliver=False)
    await chat.drop_sockets()
    await team.post("Re: Lost in the gap")
    assert chat.connections == 1


async def test_a_lost_event_is_found_by_the_hourly_scan(team, clock):
    await team.start()
    await scanned(team)
    await team.say("Never delivered", await team.new_thread(), deliver=False)
    await team.ask("Delivered")
    clock.advance(hours=1, seconds=5)
    await team.post("Re: Never delivered")


@pytest.mark.parametrize("reply_in", ["channel", "thread"])
async def test_a_missed_message_is_answered_though_a_reply_overtakes_it(
    team, chat, model, reply_in
):
    model.default = lambda request: "|".join(
        line for line in request.prompt.splitlines() if line in ("Missed", "Overtaking")
    )
    await team.start(reply_in=reply_in)
    await scanned(team)
    missed = await team.say("Missed", deliver=False)
    await team.say("Overtaking", await chat.thread(missed))
    await team.post("Overtaking")
    await chat.redeliver(missed)
    await team.settled()
    assert sorted("|".join(team.texts()).split("|")) == ["Missed", "Overtaking"]


@on_slack
async def test_a_message_that_roost_fails_on_gets_a_notice_and_blocks_no_other(
    team, chat, monkeypatch, caplog
):
    def check_room(tx, conversation, text):
        if "Odd" in text:
            raise ValueError(text)

    await team.start()
    await scanned(team)
    monkeypatch.setattr(queue, "check_room", check_room)
    odd = await team.say("Odd one", deliver=False)
    await team.say("Plain one", deliver=False)
    await chat.drop_sockets()
    await team.post("Re: Plain one")
    await chat.redeliver(odd)
    await team.settled()
    [notice] = [post for post in chat.posts() if "Not accepted" in post.text]
    assert notice.pinged == {team.ada}
    assert "ValueError" in caplog.text
    assert "Odd one" not in caplog.text


async def test_a_long_gap_is_reported_to_the_owners(team, chat, clock, caplog):
    await team.start()
    chat.fail("connect", "500", times=1000)
    await chat.drop_sockets()
    await chat.until(lambda: team.roost.health.disconnect_reason[chat.name])
    clock.advance(minutes=10)
    await team.post("lost its connection", chat.dm(team.ada))
    assert "not been connected for ten minutes" in caplog.text


@on_slack
async def test_an_agent_with_only_dms_tells_its_owners_what_it_skipped(team, chat, clock):
    await team.start(home=[])
    await team.stop()
    clock.advance(days=2)
    await team.start()
    await team.post("only the last 24 hours", chat.dm(team.ada))


async def test_a_long_absence_reads_a_day_and_says_so(team, model, clock):
    await team.start()
    await scanned(team)
    await team.stop()
    clock.advance(hours=1)
    await team.say("Too long ago")
    clock.advance(days=2)
    await team.say("Recent")
    await team.start()
    await team.post("only the last 24 hours")
    await team.post("Re: Recent")
    assert "Too long ago" not in model.requests[-1].text


@on_slack
@pytest.mark.parametrize("age", [3, 40])
async def test_a_missed_reply_is_answered_however_far_down_its_thread_is(
    team, chat, model, clock, monkeypatch, age
):
    monkeypatch.setattr("platforms.slack.history.PAGE", 2)
    monkeypatch.setattr("platforms.slack.history.ROOT_PAGES", 1)
    monkeypatch.setattr("bot.inbox.catch_up.KNOWN_THREADS", 0)
    monkeypatch.setattr("bot.inbox.recheck.REST_AFTER", timedelta(0))
    await team.start()
    await scanned(team)
    thread = await chat.thread(await team.ask("Long ago"))
    await team.ask("Answered already", thread)
    await team.ask("Since then")
    await team.stop()
    clock.advance(days=age)
    await team.say("Back to this", thread)
    await team.start()
    await team.post("Re: Back to this", thread)
    await team.settled()
    assert [post.text for post in chat.posts(thread)] == [
        "Re: Answered already",
        "Re: Back to this",
    ]


async def test_missed_edits_deletions_and_reactions_are_picked_up(team, chat, model):
    await team.start()
    await scanned(team)
    answer = await team.ask("Hello")
    hold = await team.busy(await team.new_thread())
    edited, deleted = await team.say("Sow peas"), await team.say("Never mind")
    agent = team.roost.agents.named("moss").id
    await team.stored(lambda tx: sum(runs.queued_counts(tx, agent).values()) == 2)

    await chat.edit(edited, "Sow lentils", deliver=False)
    await chat.delete(deleted, deliver=False)
    await chat.react(team.bob, answer, "👎", deliver=False)
    await rescanned(team)
    hold.release()
    await team.post("Re: Sow lentils")
    assert "Never mind" not in model.requests[-1].text
    assert "put 👎 on" in model.requests[-1].prompt


async def test_what_a_fast_clock_hid_from_catch_up_is_found_when_it_is_set_right(
    team, chat, model, clock
):
    await team.say("Older than Roost")
    clock.advance(minutes=1)
    clock.run_fast(hours=3)
    await team.start()
    await scanned(team)
    await team.say("Missed while fast", deliver=False)
    await rescanned(team)

    clock.run_fast()
    await chat.drop_sockets()
    await team.post("Re: Missed while fast")
    await team.say("Missed afterwards", deliver=False)
    clock.advance(hours=1, minutes=1)
    await chat.drop_sockets()
    await team.post("Re: Missed afterwards")
    assert not [each for each in model.requests if "Older than Roost" in each.text]


@on_slack
@pytest.mark.parametrize("reply_in", ["channel", "thread"])
async def test_two_roosts_on_one_app_leave_each_other_s_answers_alone(team, chat, model, reply_in):
    async def switch_to(data_dir):
        await team.stop()
        team.config["data_dir"] = data_dir
        await team.start()

    if "database_url" in team.config:
        pytest.skip("The two need a database each.")
    await team.start(reply_in=reply_in)
    await switch_to("other-data")
    await team.say("For the second")
    await team.post("Re: For the second")
    await team.settled()
    await team.stop()
    await team.say("Missed by both")

    await switch_to("data")
    await team.post("Re: Missed by both")
    await team.post("probably a second Roost", chat.dm(team.ada))
    await team.settled()
    await switch_to("other-data")
    await rescanned(team)
    await team.settled()
    answers = [text for text in team.texts() if text.startswith("Re: ")]
    assert answers == ["Re: For the second", "Re: Missed by both"]
    assert len(model.requests) == 2


@on_slack
@pytest.mark.faults_logged
async def test_catch_up_and_the_gap_alarm_work_again_after_a_restart(
    team, chat, clock, monkeypatch
):
    restarted = {}

    def dying_once(part):
        run = part.run

        async def run_or_die(self):
            if part in restarted:
                restarted[part].set()
                return await run(self)
            restarted[part] = asyncio.Event()
            first = asyncio.create_task(run(self))
            await asyncio.sleep(0)
            first.cancel()
            await asyncio.gather(first, return_exceptions=True)
            raise ValueError("It died")

        monkeypatch.setattr(part, "run", run_or_die)

    dying_once(CatchUp)
    dying_once(GapAlarm)
    await team.start()
    await team.say("Missed meanwhile", deliver=False)
    await chat.drop_sockets()
    await team.post("Re: Missed meanwhile")
    await team.soon(restarted[GapAlarm])

    await chat.until(lambda: chat.connections)
    chat.fail("connect", "500", times=1000)
    await chat.drop_sockets()
    await chat.until(lambda: team.roost.health.disconnect_reason[chat.name])
    clock.advance(minutes=10)
    await team.post("lost its connection", chat.dm(team.ada))


@on_slack
async def test_each_place_is_read_once_and_empty_dms_come_last(team, chat, monkeypatch):
    shed, pond, read = chat.add_channel("shed"), chat.add_channel("pond"), []
    lively, empty = chat.dm(team.ada), [chat.dm(chat.add_person(f"P{n}")) for n in range(3)]
    await team.start(home=[team.id(each) for each in (team.garden, shed, pond)])
    order = [shed, pond, lively, team.garden]
    for place in reversed(order):
        await team.ask("Here", place)
    await team.stop()
    call, began = Api.call, team.clock.now()

    async def noted(self, method, **arguments):
        if method == "conversations.history":
            read.append(arguments["channel"])
        return await call(self, method, **arguments)

    monkeypatch.setattr(Api, "call", noted)
    await team.start()
    await team.stored(lambda tx: cursors.get(tx, "slack", cursors.DMS).scanned_at > began)
    assert read == [place.channel for place in (*order, *empty)]
