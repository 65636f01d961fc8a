"""Channels, threads and DMs, and what the model is shown of each."""

import asyncio
import logging
import re

import pytest

from store import sessions
from tests.fakes.model import Call, Fail
from tests.features.summaries.scribe import is_for_summary, summary_at_rest, turns
from tests.harness.team import PATIENCE, on_discord, on_slack
from tests.harness.waits import scanned


async def test_a_thread_has_its_parent_and_a_history_of_its_own(team, chat, model):
    await team.start_process()
    answer = await team.ask("What grows in shade?")
    assert answer.text == "Re: What grows in shade?"
    assert len(answer.versions) == 1 or "Working" in answer.versions[0]

    thread = await chat.thread(answer)
    assert (await team.ask("And in clay?", thread)).text == "Re: And in clay?"
    about = model.requests[-1].prompt.partition("This thread is about:")[2]
    assert "> Re: What grows in shade?" in about

    await team.restart()
    await team.ask("And in sand?", thread)
    assert "Re: And in clay?" in model.requests[-1].text
    assert "clay" not in model.requests[-1].prompt
    await team.ask("Back to the channel")
    assert "What grows in shade?" in model.requests[-1].text
    assert "clay" not in model.requests[-1].text
    assert len({request.system for request in model.requests}) == 1


async def test_a_thread_under_a_message_older_than_roost_fetches_it(team, chat, model, clock):
    old = await team.say("The shed key is under the pot", by=team.bob)
    clock.advance(minutes=10)
    await team.start()
    await team.ask("look at this", await chat.thread(old))
    assert "Bob" in model.requests[-1].prompt
    assert "> The shed key is under the pot" in model.requests[-1].prompt
    assert team.texts(team.garden) == []


async def test_any_part_of_a_split_answer_is_a_parent(team, chat, model):
    await team.start()
    model.on("Essay", "Opening words.\n\n" + f"# Bed\n\n{'Dig deep. ' * 8}\n\n" * 30)
    await team.ask("Essay")
    await team.settled()
    _, *_, last = chat.posts(team.garden)
    await team.ask("Why?", await chat.thread(last))
    assert "> Opening words." in model.requests[-1].prompt.partition("This thread is about:")[2]


@pytest.mark.parametrize("heard", [True, False])
async def test_another_bots_message_is_a_parent_with_its_files(team, chat, model, heard):
    robot = chat.add_person("Robot", bot=True)
    await team.start()
    await scanned(team)
    download = chat.fail("download", "hold")
    alert = await team.say("Soil report", by=robot, files={"soil.txt": b"pH 5.1"}, deliver=heard)
    thread = await chat.thread(alert)
    await team.say("Is that bad?", thread)
    await team.soon(download.hit)
    await team.ask("Meanwhile", chat.dm(team.ada))
    download.release.set()
    await team.post("Re: ", thread)
    assert "> Soil report" in model.requests[-1].prompt
    assert "pH 5.1" in model.requests[-1].text
    assert len(model.requests) == 2


@on_discord
async def test_a_thread_outlives_its_parent(team, chat):
    await team.start()
    root = await team.say("Soon gone", deliver=False)
    thread = await chat.thread(root)
    await chat.delete(root)
    assert (await team.ask("Still here?", thread)).text == "Re: Still here?"


@on_discord
async def test_a_forum_post_is_a_thread(team, chat, model):
    forum = chat.add_channel("ideas", forum=True)
    await team.start(home=[team.id(team.garden), team.id(forum)])
    post = await chat.forum_post(team.ada, forum, "Ponds", "Should we dig one?")
    await team.post("Re: Should we dig one?", post.place)
    assert model.requests[-1].prompt.count("Should we dig one?") == 1


async def test_talk_among_people_is_context_for_the_next_turn(team, chat, model):
    robot = chat.add_person("Robot", bot=True)
    await team.start()
    await team.ask("Hello")
    await team.say(f"{chat.mention(team.bob)} have you got the rake?")
    await team.say("Beep: the soil is dry", by=robot)
    await team.ask("Anything new?")
    assert len(model.requests) == 2
    quoted = model.requests[-1].prompt.partition("since your last turn")[2]
    assert "> @Bob have you got the rake?" in quoted
    assert "> Beep: the soil is dry" in quoted


async def test_a_busy_channel_answers_mentions_in_threads(team, chat, model):
    await team.start(respond_to="mentions", reply_in="thread")
    await team.say("Lunch, anyone?")
    await team.say("!status")
    asked = await team.say(f"{chat.mention(chat.bot_id)} when do we sow?")
    answer = await team.post("Re: when do we sow?")
    assert answer.place.thread == asked.id
    assert (await team.ask("And reap?", answer.place)).text == "Re: And reap?"
    assert len(chat.posts()) == len(model.requests) == 2


async def test_a_thread_under_any_of_the_bots_posts_needs_no_mention(team, chat):
    await team.start(respond_to="mentions")
    status = await team.ask(f"{chat.mention(chat.bot_id)} !status")
    await team.settled()
    assert (await team.ask("Is that good?", await chat.thread(status))).text == "Re: Is that good?"


@on_slack
async def test_a_throttled_parent_is_waited_for_as_long_as_asked(team, chat, model, clock):
    old = await team.say("The shed key is under the pot")
    clock.advance(minutes=10)
    await team.start()
    await scanned(team)
    waits, wait = asyncio.Queue(), clock.wait

    async def noted(event, until):
        waits.put_nowait(until)
        return await wait(event, until)

    throttled = chat.fail("history", "429", retry_after=3000)
    clock.wait = noted
    await team.say("look at this", await chat.thread(old))
    await team.soon(throttled.hit)
    async with asyncio.timeout(PATIENCE):
        while not 2900 < ((await waits.get() or clock.now()) - clock.now()).total_seconds() < 3001:
            pass
    clock.advance(seconds=3001)
    await team.post("Re: look at this")
    assert "> The shed key is under the pot" in model.requests[-1].prompt


@on_slack
async def test_a_file_that_cannot_be_saved_is_named_and_the_text_still_runs(team, model):
    await team.start()
    (team.folder / "data" / "files").write_text("A file where the folder belongs")
    await team.say("See this", files={"plan.txt": b"beans"})
    await team.post("I cannot use plan.txt: it could not be saved")
    await team.post("Re: ")
    assert "See this" in model.requests[-1].prompt


async def test_the_answer_to_a_question_needs_no_mention(team, chat, model):
    await team.start(respond_to="mentions")
    model.on("Plant", Call("ask", question="How deep?"), "Planted.")
    await team.say(f"{chat.mention(chat.bot_id)} Plant it")
    await team.post("How deep?")
    await team.say("Two inches")
    await team.post("Planted.")
    assert "Two inches" in model.requests[-1].results[0]


async def test_a_muted_conversation_answers_only_mentions(team, chat, model):
    await team.start()
    await team.ask("!mute")
    await team.say("Just between us")
    await team.ask(f"{chat.mention(chat.bot_id)} !unmute")
    await team.ask("Back again")
    assert [request.prompt.splitlines()[-1] for request in model.requests] == ["Back again"]


@on_slack
async def test_a_full_session_rolls_over_and_new_forgets(team, chat, model):
    model.on(is_for_summary, "Beans, and more.", times=None)
    await team.start(context_budget=6_000)
    long = await team.ask("Beans first. " + "Dig deep. " * 3_000 + "\nThen peas.")
    await summary_at_rest(team)
    await team.ask("What next?")
    rolled = turns(model)[-1]
    assert rolled.text.count("Re: Then peas.") == 1
    assert "Re: Then peas." in rolled.prompt

    await team.ask("Side question", await chat.thread(long))
    assert len(turns(model)[-1].text) < 4_000

    await team.ask("!new")
    await team.ask("From the top")
    assert "peas" not in turns(model)[-1].text


@on_slack
async def test_an_overflow_rolls_over_with_a_notice(team, model):
    await team.start()
    await team.ask("Remember the beans")
    model.on("Too much", Fail(400, "maximum context length", "context_length_exceeded"))
    assert "new session" in (await team.ask("Too much")).text
    await team.ask("Again")
    assert "> Remember the beans" in model.requests[-1].prompt


async def test_edits_start_nothing_and_deletions_are_withdrawn(team, chat, model):
    await team.start()
    said = await team.say("The gate code is 1234")
    await team.post("1234")
    await chat.edit(said, "The gate code is quince")
    await team.told(await team.slash("/roost search quince"), "quince")
    await chat.delete(said)
    await team.ask("Go on")
    assert len(model.requests) == 2
    assert "quince" not in model.requests[-1].text
    await team.told(await team.slash("/roost search quince"), "No message")


async def test_a_deleted_thread_cancels_its_work_and_leaves_retrieval(team, chat, model):
    await team.start()
    thread = await team.new_thread()
    await team.ask("We chose medlars", thread)
    hold = await team.busy(thread)
    await chat.delete_thread(thread)
    await team.soon(hold.abandoned)
    await team.settled()
    assert (await team.use("read_conversations", query="medlars"))["messages"] == []
    assert team.texts(team.garden)[0].startswith("Used.")


async def test_a_pasted_link_is_quoted_only_where_it_may_be_read(team, chat, model):
    await team.start()
    thread = await team.new_thread()
    public = await team.say("Budget is forty", thread)
    private = await team.say("Code word: plum", chat.dm(team.ada))
    await team.post("Re: Code word")
    await team.post("Re: Budget")
    await team.ask(f"See {chat.link(public)} and {chat.link(private)}")
    assert "> Budget is forty" in model.requests[-1].prompt
    assert "plum" not in model.requests[-1].text


@on_slack
async def test_a_home_that_is_replaced_takes_its_history_with_it(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start()
    await team.ask("Remember the beans")
    await team.restart(home=[team.id(shed)])
    await team.ask("What was it?", shed)
    assert "Remember the beans" not in model.requests[-1].text
    assert (await team.use("read_conversations", shed, query="beans"))["messages"] == []


@on_slack
async def test_a_new_thread_gets_a_bounded_parent_and_twelve_nearby_messages(team, chat, model):
    await team.start(respond_to="mentions")
    root = await team.say("r" * 13_000)
    for number in range(14):
        await team.say(f"Remark {number} {'n' * 2_000}")
    await team.ask(f"{chat.mention(chat.bot_id)} Well?", await chat.thread(root))
    prompt = model.requests[-1].prompt
    assert re.findall(r"Remark (\d+)", prompt) == [str(number) for number in range(2, 14)]
    assert 11_900 < len(re.search("r{100,}", prompt)[0]) <= 12_000
    assert 1_100 < max(map(len, re.findall("n+", prompt))) <= 1_200


async def test_two_first_replies_that_race_share_one_history(team, chat, model):
    await team.start()
    thread = await team.new_thread()
    await asyncio.gather(team.say("Kale", thread), team.say("Leek", thread, team.bob))
    await chat.until(lambda: any({"Kale", "Leek"} <= {*r.text.split()} for r in model.requests))


@on_slack
@pytest.mark.parametrize("cause", ["lost", "runtime"])
async def test_a_session_that_cannot_go_on_rolls_over(team, model, cause):
    def spoil(tx):
        session = sessions.live(tx, team.roost.agents.named("moss").main(tx).id)
        if cause == "lost":
            sessions.extend_transcript(tx, session.id, ["not JSON"])
        else:
            session.runtime = "codex"

    await team.start()
    await team.ask("Sow kale")
    await team.settled()
    await team.roost.db.write(spoil)
    assert (await team.ask("And then?")).text == "Re: And then?"
    assert "> Re: Sow kale" in model.requests[-1].prompt
    assert model.requests[-1].text.count("Re: Sow kale") == 1


async def test_the_log_holds_no_prompt_answer_or_provider_output(team, model, caplog):
    for package in ("bot", "platforms", "store"):
        caplog.set_level(logging.INFO, package)
    await team.start()
    await team.ask("Sow salsify")
    model.on("scorzonera", Fail(400, "Says the provider"))
    await team.say("Sow scorzonera")
    await team.post("", button="Retry")
    assert "is completed" in caplog.text
    assert not re.search("salsify|scorzonera|Says the provider", caplog.text)


@pytest.mark.parametrize("reply_in", ["channel", "thread"])
async def test_an_edit_that_adds_a_mention_is_answered_once(team, chat, model, clock, reply_in):
    await team.start(respond_to="mentions", reply_in=reply_in)
    mention = chat.mention(chat.bot_id)
    stale = await team.say("Long ago")
    clock.advance(hours=2)
    said = await team.say("When do we sow?")
    await chat.edit(stale, f"{mention} Long ago")
    await chat.edit(said, f"{mention} When do we sow?")
    answer = await team.post("Re: When do we sow?")
    assert bool(answer.place.thread) == (reply_in == "thread")
    clock.advance(seconds=2)
    await chat.edit(said, f"{mention} When do we sow peas?")
    await team.ask(f"{mention} Thanks", answer.place)
    assert team.texts() == ["Re: When do we sow?", "Re: Thanks"]
