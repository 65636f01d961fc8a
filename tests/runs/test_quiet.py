"""The agent may pass over a thread's small talk, and nothing else."""

from bot.runs.quiet import MAY_PASS
from bot.runs.silence import NO_UPDATE
from store import outbox, runs
from tests.fakes.model import Call, Fail, Hold
from tests.features.history import steps as history
from tests.features.sending.steps import kill_while_posting
from tests.harness.team import on_slack


async def engaged_thread(team):
    thread = await team.new_thread()
    await team.ask(f"{team.chat.mention(team.chat.bot_id)} Hello", thread)
    await team.settled()
    return thread


async def heard(team, text, place=None, by=None):
    """Say something, and wait until its run is over."""
    before = len(team.model.requests)
    message = await team.say(text, place, by)
    await team.model.until(lambda: len(team.model.requests) > before)
    await team.settled()
    return message


def ever_posted(team):
    return [message for message in team.chat.messages if message.from_bot]


async def test_small_talk_shows_nothing_even_when_it_waits_or_is_slow(team, chat, model, clock):
    await team.start()
    thread = await engaged_thread(team)
    before, hold = ever_posted(team), Hold()
    model.on("Lunch?", Call("read_conversations"), ["ROOST_NO", hold, "_UPDATE"])
    model.on("Sure", f"**{NO_UPDATE}**")
    await team.say("Lunch?", thread, team.bob)
    await team.soon(hold.reached)
    second = await team.say("Sure", thread)
    moss = team.roost.agents.named("moss").id
    await team.stored(lambda tx: runs.queued_counts(tx, moss))
    clock.advance(minutes=2)
    await team.stored(lambda tx: runs.all_active(tx)[0].tool_calls)
    waiting = await team.read(runs.open_runs, moss)
    assert (
        await team.read(lambda tx: [outbox.find(tx, "queue", r.id) for r in waiting]) == [None] * 2
    )
    hold.release()
    await team.settled()
    assert MAY_PASS in model.requests[-1].prompt
    assert (ever_posted(team), second.reactions) == (before, set())
    assert (await team.ask("And the kale?", thread)).text == "Re: And the kale?"


async def test_a_new_session_is_not_announced_where_there_is_no_answer(team, chat, model):
    news = chat.add_channel("news", members=[team.ada])
    await team.start(reads=[team.id(news)])
    await history.heard(team, "Merger is the news", news)
    thread = await engaged_thread(team)
    await team.use("read_conversations", thread, query="Merger")
    await team.use("read_conversations", query="Merger")
    await chat.set_private(news)
    team.clock.advance(seconds=61)
    await team.settled()
    before = ever_posted(team)

    model.on("Lunch?", NO_UPDATE)
    await heard(team, "Lunch?", thread, team.bob)
    assert "is the news" not in model.requests[-1].text
    assert ever_posted(team) == before

    model.on("And now?", Fail(400))
    await heard(team, "And now?")
    assert not [text for text in team.texts() if "Partial answer" in text]


async def test_all_else_gets_something(team, chat, model):
    await team.start()
    thread, mention = await engaged_thread(team), chat.mention(chat.bot_id)
    model.on("Hm", NO_UPDATE, times=None)
    for text, place in (("Hm", team.garden), ("Hm", chat.dm(team.ada)), (f"{mention} Hm", thread)):
        assert "Finished without a reply" in (await team.ask(text, place)).text
        assert MAY_PASS not in model.requests[-1].prompt

    model.on("Fine", f"Noted.\n{NO_UPDATE}")
    assert (await team.ask("Fine")).text == "Noted."

    model.on("Hm again", Fail(400))
    await team.say("Hm again", thread)
    notice = await team.post("", thread, button="Retry")
    earlier = set(chat.posts(thread))
    await team.click(notice, "Retry")
    await team.post("Finished without a reply", thread, other_than=earlier)


@on_slack
async def test_a_reaction_alone_is_an_answer(team, chat, model):
    await team.start()
    model.on("Thanks", Call("react_to_message", messageId="m1", emoji="👍"), NO_UPDATE)
    thanks = await heard(team, "Thanks")
    await chat.until(lambda: thanks.reactions)
    assert chat.posts() == []


async def test_an_edit_that_first_mentions_it_is_answered_once_through_a_kill(team, chat, model):
    shed, mention = chat.add_channel("shed"), chat.mention(chat.bot_id)
    await team.start(guest=[team.id(shed)])
    thread = await engaged_thread(team)
    model.on("Kale?", NO_UPDATE)
    passed_over = await heard(team, "Kale?", thread, team.bob)
    await chat.edit(passed_over, f"{mention} Kale?")
    await team.post("Re: Kale?", thread)
    assert MAY_PASS not in model.requests[-1].prompt
    await chat.edit(passed_over, f"{mention} Curly kale?")
    unheard = await team.say("Leeks?", shed)
    await team.stop()

    await chat.edit(unheard, f"{mention} Leeks?")
    held = chat.fail("send", "stored_hold", place=shed)
    await team.start_process()
    await kill_while_posting(team, held)
    await chat.edit(unheard, f"{mention} Leeks, please?")
    await team.ask(f"{mention} Thanks", shed)
    assert team.texts(shed) == ["Re: Leeks?", "Re: Thanks"]
    assert team.texts(thread) == ["Re: Hello", "Re: Kale?"]
