"""Each message ends in one answer or one notice, whatever the platform or the process does."""

import asyncio

import pytest

from store import messages, outbox, runs
from store.messages import PostKey
from tests.fakes.model import Hold
from tests.harness.team import on_discord, on_slack
from tests.harness.waits import rescanned, scanned


async def postponed(team):
    def failures(tx):
        return any(outbox.next_due(tx, lane).error for lane in outbox.due_lanes(tx))

    await team.stored(failures)


async def test_an_event_delivered_again_gives_one_answer(team, chat, model):
    await team.start_process()
    said = await team.say(f"{chat.mention(chat.bot_id)} Once, please")
    await chat.redeliver(said)
    await team.post("Re: Once, please")
    await team.restart()
    await chat.redeliver(said)
    await team.ask("Something else")
    assert team.texts() == ["Re: Once, please", "Re: Something else"]
    assert len(model.requests) == 2


@on_slack
async def test_a_mention_that_also_comes_as_app_mention_costs_one_turn(team, chat, model):
    await team.start()
    said = await team.say(f"{chat.mention(chat.bot_id)} Hello")
    await chat.delivery.event(chat.state.event(said) | {"type": "app_mention"})
    await team.settled()
    assert (len(model.requests), len(team.texts())) == (1, 1)


async def test_a_link_preview_during_a_slow_lookup_starts_nothing(team, chat, model):
    await team.start()
    lookup = chat.fail("user", "hold")
    said = await team.say("See https://example.org/soil", by=team.bob)
    await chat.unfurl(said)
    lookup.release.set()
    await team.post("example.org")
    await team.settled()
    assert len(chat.posts()) == len(model.requests) == 1


async def test_the_final_waits_for_a_preview_in_flight_and_edits_it(team, chat, model):
    await team.start()
    preview = chat.fail("send", "stored_hold")
    hold = Hold()
    model.on("Quick", ["ok", hold])
    await team.say("Quick one")
    await team.soon(preview.hit)
    hold.release()
    await team.stored(lambda tx: outbox.backlog(tx, [chat.name])[0])
    preview.release.set()
    await team.settled()
    assert team.texts() == ["ok"]


@on_slack
async def test_a_thread_begun_under_an_unrecorded_answer_is_still_the_agents(team, chat):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    send = chat.fail("send", "stored_hold", place=lobby)
    thread = await chat.thread(await team.ask(f"{chat.mention(chat.bot_id)} Hello", lobby))
    await team.say("That was quick", thread)
    send.release.set()
    await team.settled()
    await team.say("And now?", thread)
    await team.post("Re: And now?", thread)


async def test_failed_sends_each_end_in_one_copy(team, chat):
    await team.start_process(parallel_runs=4)
    places = {}
    for kind in ("500", "stored_500", "stored_drop", "429"):
        places[kind] = await team.new_thread()
        chat.fail("send", kind, place=places[kind], retry_after=10)
        await team.say(kind, places[kind])
    for kind, place in places.items():
        await team.post(f"Re: {kind}", place)
        await team.ask("Next", place)
        assert [text for text in team.texts(place) if "Next" not in text] == [f"Re: {kind}"]


@pytest.mark.parametrize("moment", ["hold", "stored_hold"])
async def test_a_crash_in_the_middle_of_a_send_leaves_one_copy(team, chat, model, clock, moment):
    await team.start_process()
    send = chat.fail("send", moment)
    await team.say("Just once")
    await team.soon(send.hit)
    await team.kill()
    send.release.set()
    for _ in range(2):
        clock.advance(minutes=10)
        await team.start()
        await team.settled()
        await team.stop()
    endings = [text for text in team.texts() if "Partial" not in text]
    assert len(endings) == 1
    assert len(model.requests) <= 1


async def test_a_reply_outlasts_an_outage(team, chat, clock):
    await team.start()
    hold = await team.busy()
    await chat.outage(True)
    hold.release()
    await postponed(team)
    clock.advance(minutes=2)
    await chat.outage(False)
    clock.advance(minutes=1)
    await team.settled()
    assert team.texts() == ["Done at last."]


async def test_a_post_found_hours_later_is_not_taken_for_deleted(team, chat, clock):
    await team.start()
    await scanned(team)
    chat.fail("send", "stored_500")
    await team.say("Beans?")
    await postponed(team)
    await team.stored(lambda tx: not runs.all_active(tx))
    clock.advance(hours=3)
    await team.settled()
    for _ in range(2):
        await rescanned(team)
    [answer] = chat.posts()
    key = PostKey(chat.name, team.garden.channel, answer.id)
    assert (await team.read(messages.behind, key)).text == "Re: Beans?"


async def test_one_stuck_place_delays_no_other(team, chat):
    await team.start()
    stuck = chat.fail("send", "hold", place=await team.new_thread())
    await team.say("Slow lane", stuck.place)
    await team.soon(stuck.hit)
    assert (await team.ask("Fast lane")).text == "Re: Fast lane"
    stuck.release.set()


async def test_an_answer_whose_preview_cannot_be_edited_is_posted_afresh(team, chat):
    await team.start()
    hold = await team.busy(partial="Digging. ")
    await chat.delete(await team.post("Digging", button="Stop"), deliver=False)
    hold.release()
    await team.settled()
    assert team.texts() == ["Digging. Done at last."]


async def test_refused_content_becomes_a_notice_with_the_text_attached(team, chat):
    await team.start()
    hold = await team.busy(partial="Odd ", then="text")
    await team.post("Odd", button="Stop")
    chat.fail("edit", "rejected", times=99)
    chat.fail("send", "rejected")
    hold.release()
    await team.settled()
    assert "could not be shown" in team.texts()[0]
    assert chat.posts()[-1].files == {"message.md": b"Odd text"}


async def test_a_send_that_cannot_work_is_reported(team, chat):
    await team.start()
    chat.fail("send", "denied", place=team.garden, times=9)
    await team.say("Hello?")
    await team.post("could not post", chat.dm(team.ada))
    assert "Not delivered this week: 1 post" in (await team.slash("/roost status")).text


async def test_a_kill_interrupts_one_run_and_loses_no_waiting_message(team, chat, model):
    await team.start_process()
    await team.busy(partial="Half a thought")
    reply = await team.post("Half a thought", button="Stop")
    threads = [await team.new_thread() for _ in range(9)]
    for number, thread in enumerate(threads):
        await team.say(f"Waiting {number}", thread)
    await team.kill()

    await team.start_process()
    for number, thread in enumerate(threads):
        await team.post(f"Re: Waiting {number}", thread)
    notice = await team.post("has not run it again", button="Retry")
    assert chat.posts(team.garden) == [reply, notice]
    assert "Partial" in reply.text
    assert len(model.requests) == 10


async def test_sigterm_pauses_the_active_run_at_once_and_starts_no_other(team, chat, model):
    await team.start_process()
    await team.busy()
    await team.say("For later", await team.new_thread())
    await team.stop()
    assert [text.removeprefix("-# ") for text in team.texts(team.garden)] == [
        "Paused for a restart"
    ]
    assert len(model.requests) == 1


async def test_200_messages_over_20_threads_run_one_at_a_time(team, chat, model):
    model.default = lambda request: " ".join(
        line for line in request.prompt.splitlines() if line.startswith("seed")
    )
    await team.start_process()
    threads = [await team.new_thread() for _ in range(20)]
    wanted = {t: [f"seed{a}x{b}" for b in range(10)] for a, t in enumerate(threads)}
    await asyncio.gather(*(team.say(seed, t) for t in threads for seed in wanted[t]))

    def answered(thread):
        done = [post.text for post in chat.posts(thread) if not post.buttons]
        return sorted(word for word in " ".join(done).split() if word.startswith("seed"))

    await chat.until(lambda: all(answered(t) == wanted[t] for t in threads), 90)
    assert model.most_active == 1


@on_slack
async def test_a_failed_commit_is_not_acknowledged_and_the_message_still_arrives(team, chat):
    await team.start()
    await team.ask("Before")

    def limit(tx, pages):
        tx.connection().exec_driver_sql(f"PRAGMA max_page_count={pages}")

    if "database_url" in team.config:
        pytest.skip("Only SQLite can be given a size limit.")
    await team.roost.db.write(limit, 1)
    saying = asyncio.create_task(team.say("Big " * 9_000 + "\nSurvivor"))
    await chat.until(lambda: team.roost.db.failure)
    await team.roost.db.write(limit, 1_000_000)
    team.clock.advance(minutes=1)
    await team.post("Re: Survivor")
    saying.cancel()


@on_discord
async def test_one_platform_failing_leaves_the_other_working(team, clock):
    from tests.fakes.slack import FakeSlack

    async with FakeSlack() as slack:
        team.config["slack"] = slack.config
        team.env |= {**slack.env, "SLACK_BOT_TOKEN": "xoxb-revoked"}
        team.moss["home"].append(f"slack:{slack.add_channel('garden').channel}")
        await team.start_process()
        await team.chat.until(lambda: "Slack has stopped" in team.log)
        assert (await team.ask("Still there?")).text == "Re: Still there?"
        assert "SLACK_BOT_TOKEN" in (await team.slash("/roost status")).text


@on_discord
async def test_an_answer_whose_thread_cannot_be_made_is_posted_in_the_channel(team, chat):
    await team.start(reply_in="thread")
    chat.threads_per_window = 1
    await team.say("First")
    assert (await team.post("Re: First")).place.thread
    await team.say("Over the limit")
    await team.post("Re: Over the limit", team.garden)

    chat.threads_per_window = 99
    chat.deny(team.garden, "create_public_threads")
    await team.restart()
    hold = await team.busy(partial="Digging. ")
    await team.post("Digging", team.garden, button="Stop")
    hold.release()
    await team.settled()
    assert team.texts(team.garden) == ["Re: Over the limit", "Digging. Done at last."]
