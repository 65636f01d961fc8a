"""Which other channels a home, a DM and a guest channel may read."""

import json

from bot.runs.prompt import UNAVAILABLE_LINK
from tests.fakes.model import Call
from tests.features.history.steps import heard
from tests.harness.team import on_discord, on_slack


async def finds(team, word, place=None, by=None):
    """Whether a search from this place finds the line that starts with this word."""
    result = await team.use("read_conversations", place, by, query=word)
    return f"{word} is the news" in json.dumps(result)


async def test_home_reads_its_reads_and_a_guest_channel_only_itself(team, chat, model):
    news, shed, lobby = (chat.add_channel(name) for name in ("news", "shed", "lobby"))
    team.add_agent("fern", shed, respond_to="mentions")
    await team.start(reads=[team.id(news), team.id(shed)], guest=[team.id(lobby)], respond_to="all")
    await heard(team, f"Frost is the news {chat.mention(chat.bot_id)}", news)
    await heard(team, "Twine is the news", shed)
    await heard(team, "Coffee is the news", lobby)

    assert await finds(team, "Frost")
    assert await finds(team, "Twine")
    assert not await finds(team, "Coffee")
    in_lobby = await chat.thread(await team.ask(f"{chat.mention(chat.bot_id)} Hello", lobby))
    await team.settled()
    assert await finds(team, "Coffee", in_lobby)
    assert not await finds(team, "Frost", in_lobby)
    assert not chat.posts(news)
    assert not chat.posts(shed)


async def test_a_dm_reads_a_private_channel_only_while_its_person_is_in_it(team, chat, model):
    cy = chat.add_person("Cy")
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    people = [team.id(team.bob), team.id(cy)]
    await team.start(reads=[team.id(board)], dm_users=people)
    secret = await heard(team, "Merger is the news", board)

    assert not await finds(team, "Merger", chat.dm(cy), cy)
    await team.ask(f"What is {chat.link(secret)}", chat.dm(cy), cy)
    assert "is the news" not in (await team.slash("/roost search Merger", chat.dm(cy), cy)).text
    assert not [each for each in model.requests if "news" in each.text or "#board" in each.text]

    dm = chat.dm(team.bob)
    assert await finds(team, "Merger", dm, team.bob)
    assert "is the news" in (await team.slash("/roost search Merger", dm, team.bob)).text

    chat.remove_member(board, team.bob)
    await team.ask(f"Again, what is {chat.link(secret)}", dm, team.bob)
    assert "is the news" not in model.requests[-1].text
    assert not await finds(team, "Merger", dm, team.bob)
    assert "is the news" not in (await team.slash("/roost search Merger", dm, team.bob)).text


async def test_a_run_that_waits_in_a_dm_loses_a_channel_when_its_person_leaves(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    await team.start(reads=[team.id(board)], dm_users=[team.id(team.bob)])
    dm = chat.dm(team.bob)
    await heard(team, "The minutes", board, files={"minutes.txt": b"A sale is the news"})
    await team.settled()
    minutes = Call("read_file", name="minutes.txt")
    search = Call("read_conversations", query="Merger")
    model.on("Wait", minutes, Call("roost_ask", question="Now?"), minutes, search, "No.")
    await team.say("Wait", dm, team.bob)
    await team.post("Now?", dm)
    chat.remove_member(board, team.bob)
    await heard(team, "Merger is the news", board)
    await team.say("Yes", dm, team.bob)
    await team.post("No.", dm)
    assert "Merger is the news" not in model.requests[-1].text
    assert model.requests[-1].text.count("A sale is the news") == 1
    await team.ask("Hello again", dm, team.bob)
    assert "You are in a direct message" in model.requests[-1].prompt


@on_slack
async def test_a_steer_in_a_dm_cannot_link_into_a_channel_that_was_left(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    await team.start(reads=[team.id(board)], dm_users=[team.id(team.bob)], follow_ups="steer")
    hold = await team.busy(chat.dm(team.bob), team.bob)
    chat.remove_member(board, team.bob)
    secret = await heard(team, "Merger is the news", board)
    await team.say(f"And {chat.link(secret)}", chat.dm(team.bob), team.bob)
    await team.steered(f"And {chat.link(secret)}")
    hold.release()
    await team.settled()
    assert UNAVAILABLE_LINK in model.requests[-1].text
    assert "is the news" not in model.requests[-1].text


@on_slack
async def test_a_dm_reads_no_other_channel_while_the_platform_cannot_be_asked(
    team, chat, monkeypatch
):
    async def broken(channel, person):
        raise RuntimeError

    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    await heard(team, "Coffee is the news", lobby)
    assert await finds(team, "Coffee", chat.dm(team.ada))
    monkeypatch.setattr(team.roost.platforms["slack"], "can_read", broken)
    assert not await finds(team, "Coffee", chat.dm(team.ada))


@on_discord
async def test_a_dm_does_not_read_a_channel_whose_history_is_hidden_from_its_person(team, chat):
    lobby = chat.add_channel("lobby")
    chat.guild.at(lobby).history_hidden.add(team.bob)
    await team.start(guest=[team.id(lobby)], dm_users=[team.id(team.bob)])
    await heard(team, "Coffee is the news", lobby)
    assert not await finds(team, "Coffee", chat.dm(team.bob), team.bob)
    assert await finds(team, "Coffee", chat.dm(team.ada))
