from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.fakes.model import Call
from tests.features.feedback.steps import ASK, complain, thumb
from tests.harness.minds import append, reflecting
from tests.harness.team import on_discord

BERLIN = ZoneInfo("Europe/Berlin")


async def reflect(team, *replies):
    team.model.on(reflecting, *replies)
    await team.slash("/roost reflect")
    await team.settled()
    return [request for request in team.model.requests if reflecting(request)][-1].prompt


async def test_four_weeks_of_figures_and_no_word_of_an_unshared_dm(team, chat, model, clock):
    today = clock.now().astimezone(BERLIN).date()
    tuesday = today + timedelta(days=8 - today.weekday())
    clock.advance_to(datetime.combine(tuesday, time(12), BERLIN))
    await team.start()
    dm = chat.dm(team.ada)

    first = await team.ask("How do I grow kale?")
    await team.ask("And leeks?")
    await complain(team, team.bob, first, "Far too long.")  # Bob may not talk to it by DM.
    await thumb(team, team.ada, first, "🎉")

    clock.advance(weeks=1)
    model.on("salary", "Your bonus is hidden.")
    await complain(team, team.ada, await team.ask("My salary?", dm), "Tactless remark.")
    await team.ask("Try again", dm)
    assert "Tactless remark." in model.requests[-1].prompt
    fact = Call("remember", text="The team likes short answers.")
    prompt = await reflect(team, append("- Be brief.", "Bob: too long."), fact, "ROOST_NO_UPDATE")
    assert "This week: 👍 0 👎 1 on 2 answers" in prompt
    assert "Bob gave this 👎: Far too long." in prompt
    [post] = [post for post in chat.posts(team.garden) if "Be brief" in post.text]
    assert all(words in post.text for words in ("Reflection", "Bob: too long.", "short answers"))
    assert {"Undo revision 1", "Undo f1"} <= set(post.buttons)

    clock.advance(weeks=1)
    await team.say("And beans?")
    liked = await team.post("Re: And beans?")  # The leap in time posts a notice too.
    for person, emoji in ((team.ada, "👍"), (team.ada, "👍🏽"), (team.bob, "👍")):
        await thumb(team, person, liked, emoji)
    await thumb(team, team.bob, post, "👍")

    clock.advance(weeks=1)
    model.on("compost", "Add plastic.")
    offered = await complain(team, team.ada, await team.ask("My compost?", dm), "Plastic is bad.")
    assert "Add plastic." in offered.text
    await team.told(await team.click(offered.messages[-1], "Share with the team"), "Shared")

    report = (await team.told(await team.slash("/roost feedback", by=team.bob), "This week")).text
    weeks = [line.partition(": ")[2] for line in report.splitlines() if "eek" in line]
    assert weeks == [
        "👍 0 👎 1 on 1 answer",
        "👍 2 👎 0 on 1 answer",
        "👍 0 👎 1 on 2 answers",
        "👍 0 👎 1 on 2 answers",
    ]
    assert "Before: 👍 0 👎 2 on 4 answers. After: 👍 2 👎 1 on 2 answers." in report
    prompt = await reflect(team, "ROOST_NO_UPDATE")
    assert all("Add plastic." in text and "Plastic is bad." in text for text in (report, prompt))
    seen_at_home = report + "".join(r.text for r in model.requests if reflecting(r))
    assert not [word for word in ("salary", "bonus", "Tactless") if word in seen_at_home]

    await team.click(post, "Undo revision 1")
    await team.told(await team.click(post, "Undo f1"), "Forgotten")
    assert "(undone)" in (await team.slash("/roost feedback")).text


@on_discord
async def test_a_channel_that_cannot_read_main_sees_only_its_own_figures(team, chat):
    lobby = chat.add_channel("lobby")
    board = chat.add_channel("board", private=True, members=[team.bob])
    await team.start(home=[team.id(board)], guest=[team.id(lobby)])
    await complain(team, team.bob, await team.ask("Hello", board, team.bob), "Home words.")
    await team.ask(f"{chat.mention(chat.bot_id)} hello", lobby)
    await team.settled()
    report = await team.told(await team.slash("/roost feedback", lobby), "This week")
    assert "👎 0 on 1 answer" in report.text
    assert "Home words" not in report.text


@on_discord
async def test_an_unfinished_answer_takes_a_comment_but_not_from_someone_blocked(team, chat):
    await team.start()
    hold = await team.busy(partial="To begin with, ")
    await thumb(team, team.bob, await team.post("To begin", button="Stop"), "👎")
    offer = await team.post("", chat.dm(team.bob), button=ASK)
    hold.release()
    form = (await team.click(offer, ASK, team.bob)).form
    await team.told(await team.slash(f"/roost block {chat.mention(team.bob)}"), "Bob")
    await team.told(await chat.submit(team.bob, form, {"text": "Rude words."}), "blocked")
    assert "Rude" not in (await team.slash("/roost feedback")).text


@on_discord
async def test_a_reflection_reads_more_than_the_newest_comments(team):
    await team.start()
    for number in range(7):
        await complain(team, team.bob, await team.ask(f"Bed {number}?"), f"Complaint {number}.")
    prompt = await reflect(team, "ROOST_NO_UPDATE")
    assert [number for number in range(7) if f"Complaint {number}." not in prompt] == []


async def test_only_the_text_that_was_shown_with_the_button_is_shared(team, chat):
    await team.start()
    dm = chat.dm(team.ada)
    first = await complain(team, team.ada, await team.ask("My compost?", dm), "Too vague.")
    form = (await team.click(await team.post("", dm, button=ASK), ASK)).form
    second = await team.told(await chat.submit(team.ada, form, {"text": "I am ill."}), "I am ill.")

    await team.told(await team.click(first.messages[-1], "Share with the team"), "not shared")
    assert "compost" not in (await team.slash("/roost feedback", by=team.bob)).text
    await team.told(await team.click(second.messages[-1], "Share with the team"), "Shared")
    assert "I am ill." in (await team.slash("/roost feedback", by=team.bob)).text


@on_discord
async def test_a_correction_in_a_guest_channel_is_in_the_next_turn_there(team, chat, model):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    question = f"{chat.mention(chat.bot_id)} when do we open?"
    await complain(team, team.bob, await team.ask(question, lobby), "We open at nine.")
    await team.ask(question, lobby)
    assert "as feedback:\n> We open at nine." in model.requests[-1].prompt
