"""What each place may read, and what becomes of its work when that changes."""

from bot.executor.rollover import STARTED_AFRESH
from bot.kernel.access import watching
from bot.runs.prompt import UNAVAILABLE_LINK
from platforms.errors import PlatformError
from store.features import knowledge
from tests.access.steps import finds, leaves
from tests.fakes.model import Call, Hold
from tests.features.history.steps import heard
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack


async def thread_in(team, place):
    """A thread in which the agent answers without a mention."""
    hello = await team.ask(f"{team.chat.mention(team.chat.bot_id)} Hello", place)
    await team.settled()
    return await team.chat.thread(hello)


async def test_each_channel_reads_the_public_ones_and_no_private_one_but_itself(team, chat, model):
    news, shed, lobby = (chat.add_channel(name) for name in ("news", "shed", "lobby"))
    board = chat.add_channel("board", private=True, members=[team.ada])
    team.add_agent("fern", shed, respond_to="mentions")
    team.moss["home"].append(team.id(board))
    await team.start(reads=[team.id(news), team.id(shed)], guest=[team.id(lobby)])
    await heard(team, f"Frost is the news {chat.mention(chat.bot_id)}", news)
    await heard(team, "Twine is the news", shed)
    await heard(team, "Coffee is the news", lobby)
    await team.ask("Merger is the news", board)

    for place in (team.garden, await thread_in(team, lobby), board):
        words = ("Frost", "Twine", "Coffee", "Merger")
        found = [await finds(team, word, place) for word in words]
        assert found == [True, True, True, place == board]
    assert "Only this private place's members can read it" in model.requests[-1].system
    assert "The whole team can read" in model.requests[-9].system
    assert not chat.posts(news)
    assert "is the news" in (await team.slash("/roost search Merger")).text
    assert "is the news" not in (await team.slash("/roost search Merger", by=team.bob)).text
    assert "is the news" not in (await team.ask("!search Merger")).text
    assert "board" not in str(await team.use("send_message", text="Hi", to="#nowhere"))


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

    await leaves(team, team.bob, board)
    await team.ask(f"Again, what is {chat.link(secret)}", dm, team.bob)
    assert "is the news" not in model.requests[-1].text
    assert not await finds(team, "Merger", dm, team.bob)
    assert "is the news" not in (await team.slash("/roost search Merger", dm, team.bob)).text


async def test_a_run_is_stopped_when_it_holds_what_may_no_longer_show(team, chat, model):
    news, hold = chat.add_channel("news", members=[team.ada]), Hold()
    await team.start(reads=[team.id(news)])
    await heard(team, "Merger is the news", news)
    model.on("Look", Call("read_conversations", query="Merger"), [hold, "It is a merger."])
    await team.say("Look")
    await team.soon(hold.reached)
    await _quietly(team, chat.set_private(news))
    hold.release()
    stopped = await team.post("who may see", button="Retry")
    assert "It is a merger" not in str(team.texts())
    if "Details" in stopped.buttons:
        assert "is the news" not in (await team.click(stopped, "Details", team.bob)).text
    assert STARTED_AFRESH in (await team.ask("And now?")).text
    assert "is the news" not in model.requests[-1].text


async def _quietly(team, change):
    """Slack has no event for a channel that turns private, so its minute must pass."""
    await change
    team.clock.advance(seconds=61)


async def test_details_show_only_to_those_who_may_read_what_the_run_did(team, chat, model):
    news = chat.add_channel("news", members=[team.ada])
    await team.start(reads=[team.id(news)])
    await heard(team, "Merger is the news", news)
    model.on("Look", Call("read_conversations", query="Merger"), "Seen.")
    answer = await team.ask("Look")
    await _quietly(team, chat.set_private(news))
    await chat.join(team.ada, news)
    assert "is the news" not in (await team.click(answer, "Details", team.bob)).text
    assert "is the news" in (await team.click(answer, "Details", team.ada)).text


async def test_a_dms_session_goes_on_when_it_loses_a_channel_that_it_never_read(team, chat, model):
    news, dm = chat.add_channel("news", private=True, members=[team.ada]), chat.dm(team.ada)
    await team.start(reads=[team.id(news)])
    await heard(team, "Merger is the news", news)
    await team.ask("Hello", dm)
    await _quietly(team, chat.leave(team.ada, news))
    assert not await finds(team, "Merger", dm)
    assert "You are in" not in model.requests[-1].prompt


async def test_a_channels_session_keeps_no_name_of_one_that_turns_private(team, chat, model):
    deal = chat.add_channel("takeover", members=[team.ada])
    await team.start(reads=[team.id(deal)])
    await team.ask("Hello")
    assert "#takeover" in model.requests[-1].text
    await _quietly(team, chat.set_private(deal))
    await team.ask("Which channels are there?")
    assert "takeover" not in model.requests[-1].text


@on_discord
async def test_a_dm_reads_its_persons_private_thread_before_livelier_ones(team, chat, monkeypatch):
    monkeypatch.setattr(watching, "PRIVATE_THREADS", 1)
    hers = await chat.private_thread(team.garden, [team.ada, chat.bot_id])
    his = await chat.private_thread(team.garden, [team.bob, chat.bot_id])
    await team.start()
    await team.ask("Merger is the news", hers)
    team.clock.advance(seconds=61)
    await team.ask("Wages is the news", his, team.bob)
    assert await finds(team, "Merger", chat.dm(team.ada))


@on_slack
async def test_a_steer_in_a_dm_cannot_link_into_a_channel_that_was_left(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    await team.start(reads=[team.id(board)], dm_users=[team.id(team.bob)], follow_ups="steer")
    hold = await team.busy(chat.dm(team.bob), team.bob)
    await leaves(team, team.bob, board)
    secret = await heard(team, "Merger is the news", board)
    await team.say(f"And {chat.link(secret)}", chat.dm(team.bob), team.bob)
    await team.steered(f"And {chat.link(secret)}")
    hold.release()
    await team.settled()
    assert UNAVAILABLE_LINK in model.requests[-1].text
    assert "is the news" not in model.requests[-1].text


async def test_a_platform_that_does_not_answer_withholds_and_ends_nothing(
    team, chat, model, monkeypatch
):
    async def broken(*_):
        raise PlatformError("Too many requests.")

    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    await heard(team, "Coffee is the news", lobby)
    assert await finds(team, "Coffee")
    later = await heard(team, "Tea is the news", lobby)
    with monkeypatch.context() as patch:
        patch.setattr(team.roost.platforms[chat.name].visibility, "of_channel", broken)
        team.clock.advance(seconds=61)
        assert "Some channels were left out" in (await team.ask(f"See {chat.link(later)}")).text
        assert "Tea is" not in model.requests[-1].text
        assert "cannot be read in this turn" in model.requests[-1].prompt
    team.clock.advance(seconds=11)
    assert await finds(team, "Tea")
    assert "You are in" not in model.requests[-1].prompt


async def test_a_typed_command_says_so_when_the_platform_does_not_answer(team, chat, monkeypatch):
    async def broken(*_):
        raise PlatformError("Too many requests.")

    await team.start()
    monkeypatch.setattr(team.roost.platforms[chat.name].visibility, "of_person", broken)
    await team.say("!note add Twine", by=team.bob)
    await team.post("did not say whether you may read")


@on_slack
async def test_a_channel_with_a_guest_reads_only_itself_and_what_is_published(
    team, chat, model, tmp_path
):
    guest = chat.add_person("Gil", guest=True)
    clients = chat.add_channel("clients", members=[team.ada, guest])
    news = chat.add_channel("news")
    for name, line in (("handbook", "Hours"), ("payroll", "Wages")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.md").write_text(f"{line} is the news")
    await team.start(
        guest=[team.id(clients)],
        reads=[team.id(news)],
        knowledge=["handbook", "payroll"],
        publish={"handbook": [team.id(clients)], team.id(news): [team.id(clients)]},
    )
    await team.stored(lambda tx: len(indexed(tx, team.roost.agents.named("moss").id)) == 2)
    await team.ask("Frost is the news")
    await heard(team, "Launch is the news", news)
    there = await thread_in(team, clients)
    found = [await finds(team, word, there) for word in ("Frost", "Launch", "Hours", "Wages")]
    assert found == [False, True, True, False]
    assert "error" in await team.use("read_file", there, name="payroll/a.md")
    assert "Guests or outsiders can read" in model.requests[-1].system
    assert "roost_read_note" not in model.requests[-1].tools


def indexed(tx, agent_id):
    return [each for each in knowledge.files_of(tx, agent_id) if each.version]


@on_discord
async def test_a_dm_does_not_read_a_channel_whose_history_is_hidden_from_its_person(team, chat):
    lobby = chat.add_channel("lobby")
    chat.guild.at(lobby).history_hidden.add(team.bob)
    await team.start(guest=[team.id(lobby)], dm_users=[team.id(team.bob)])
    await heard(team, "Coffee is the news", lobby)
    assert not await finds(team, "Coffee", chat.dm(team.bob), team.bob)
    assert await finds(team, "Coffee", chat.dm(team.ada))


async def test_a_request_to_an_editor_quotes_nothing_from_beyond_its_channel(team, chat):
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    team.moss["home"].append(team.id(board))
    await team.start(editors=[team.id(team.ada)])
    [fact] = await have_it(team, Call("remember", text="Merger is near."), place=board)

    answer = await team.slash(f"/roost memory delete {fact['id']}", by=team.bob)
    assert "ask in the channel that it belongs to" in answer.text
    await team.slash(f"/roost memory delete {fact['id']}", board, team.bob)
    await team.post("Merger is near", board, button="Approve")
    assert "Merger" not in str(team.texts(team.garden))


async def test_a_private_answer_in_a_channel_reads_its_callers_dm_and_no_other(team, chat):
    await team.start(dm_users=[team.id(team.bob)])
    await team.ask("Plum is the news", chat.dm(team.bob), team.bob)
    assert "is the news" in (await team.slash("/roost search Plum", by=team.bob)).text
    assert "is the news" not in (await team.slash("/roost search Plum")).text
    assert "is the news" not in (await team.ask("!search Plum", by=team.bob)).text
