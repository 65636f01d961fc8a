"""What automations and delegated tasks may read."""

import sys

from bot.kernel.access import watching
from tests.access.steps import finds, leaves
from tests.fakes import mcp_server
from tests.fakes.model import Call, Hold
from tests.features.history.steps import heard
from tests.features.schedules.steps import due_of, fire
from tests.features.sending.steps import have_it_and_decide
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack
from tests.runtimes.binaries import BINARIES


def digest(**more):
    return Call("save_automation", name="Digest", prompt="Sum up.", schedule="every 1h", **more)


def searching(model, start):
    """Have a run that starts so look for every secret, and answer with no word of them."""
    model.on(start, Call("read_conversations", query="Merger Wages Frost"), "Summed up.")


def found(model):
    text = next(each for each in reversed(model.requests) if each.results).results[-1]
    return {word for word in ("Merger", "Wages", "Frost") if f"{word} is the news" in text}


async def private_homes(team):
    chat = team.chat
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob])
    pay = chat.add_channel("pay", private=True, members=[team.bob])
    lobby = chat.add_channel("lobby")
    team.moss["home"].append(team.id(board))
    await team.start(reads=[team.id(pay)], guest=[team.id(lobby)], dm_users=[team.id(team.bob)])
    await team.ask("Merger is the news", board)
    await heard(team, "Wages is the news", pay, team.bob)
    await heard(team, "Frost is the news", lobby)
    return board, lobby


async def test_a_digest_is_paused_once_its_author_has_left_its_channel(team, chat, model):
    board, _ = await private_homes(team)
    [saved] = await have_it(team, digest(to="me"), place=board, by=team.bob)
    searching(model, '"Digest"')
    await fire(team, saved)
    assert found(model) == {"Merger", "Frost"}

    await leaves(team, team.bob, board)
    asked = len(model.requests)
    await fire(team, saved)
    paused = await team.post("can no longer read its channel", chat.dm(team.bob))
    assert "Sum up." in paused.text
    assert len(model.requests) == asked


@on_discord
async def test_a_digest_is_paused_once_its_author_has_lost_the_role_that_let_them_in(
    team, chat, model
):
    staff = chat.add_role("staff")
    chat.set_roles(team.bob, [staff])
    await team.start(members=[f"discord:role:{staff}"])
    [saved] = await have_it(team, digest(), by=team.bob)
    model.on('"Digest"', "Summed up.", times=None)
    await fire(team, saved)

    chat.set_roles(team.bob, [])
    await fire(team, saved)
    await team.post("no longer has access there", chat.dm(team.bob))
    assert str(team.texts()).count("Summed up.") == 1

    chat.set_roles(team.bob, [staff])
    await team.ask("I am back", by=team.bob)
    await team.ask("!automations resume Digest", by=team.bob)
    await fire(team, saved)
    assert str(team.texts()).count("Summed up.") == 2


async def test_a_removed_homes_reminder_and_digest_go_to_their_author(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada])
    await team.start(home=[team.id(board)])
    await have_it(team, Call("remind", text="Sign the merger", when="in 20 minutes"), place=board)
    [saved] = await have_it(team, digest(), place=board)
    await team.restart(home=[team.id(team.garden)])
    await fire(team, saved)
    await team.post("Sign the merger", chat.dm(team.ada))
    await team.post("Sum up.", chat.dm(team.ada))
    assert not [text for text in team.texts(team.garden) if "merger" in text or "Digest" in text]


@on_discord
async def test_a_digest_is_paused_in_a_private_thread_however_many_are_livelier(
    team, chat, monkeypatch
):
    monkeypatch.setattr(watching, "PRIVATE_THREADS", 0)
    aside = await chat.private_thread(team.garden, [team.bob, chat.bot_id])
    await team.start(dm_users=[team.id(team.bob)])
    [saved] = await have_it(team, digest(to="me"), place=aside, by=team.bob)
    await chat.leave(team.bob, aside)
    await fire(team, saved)
    assert "can no longer read its channel" in str(team.texts(chat.dm(team.bob)))


async def test_an_automation_reads_what_its_readers_may_and_where_it_was_asked(team, chat, model):
    board, lobby = await private_homes(team)
    wish = digest(to="#lobby")
    _, saved = await have_it_and_decide(team, wish, place=chat.dm(team.bob), by=team.bob)
    searching(model, '"Digest"')
    await fire(team, saved)
    assert found(model) == {"Frost"}

    await have_it(
        team, Call("delete_automation", id=saved["id"]), place=chat.dm(team.bob), by=team.bob
    )
    card, saved = await have_it_and_decide(team, wish, place=board, by=team.bob)
    assert "may quote this conversation" in card.text
    searching(model, '"Digest"')
    await fire(team, saved)
    assert found(model) == {"Merger", "Frost"}
    assert len([post for post in chat.posts(lobby) if "Summed up." in post.text]) == 2


@on_slack
async def test_an_automation_stops_once_its_workspace_holds_more_than_its_readers_may_see(
    team, chat, model
):
    garden = {"command": sys.executable, "args": [mcp_server.__file__]}
    team.moss |= {"mcp_servers": {"garden": garden}, "parallel_runs": 2}
    await private_homes(team)
    dm, hold = chat.dm(team.bob), Hold()
    _, saved = await have_it_and_decide(team, digest(to="#lobby"), place=dm, by=team.bob)
    beside = await chat.thread(await team.ask("Hello", dm, team.bob))
    model.on('"Digest"', [hold, "What the workspace holds."])
    team.clock.advance_to(await due_of(team, saved))
    await team.soon(hold.reached)

    assert await finds(team, "Wages", beside, team.bob)
    await team.soon(hold.abandoned)
    await team.settled()
    assert "workspace holds" not in str(team.texts())


async def test_a_task_reads_only_what_the_place_that_asked_may(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada])
    team.add_agent("fern", board, reads=[team.id(team.garden)])
    await team.start(delegates=["fern"])
    await team.ask("Merger is the news", board)
    await team.ask("Frost is the news")
    searching(model, lambda request: "hands you this task" in request.prompt)
    model.on("Ask Fern", Call("delegate_task", requestId="1", agent="Fern", task="Look."), "Asked.")
    await team.say("Ask Fern")
    await team.post("Fern finished")
    [task] = [each for each in model.requests if "hands you" in each.text and each.results]
    assert "Frost is the news" in task.text
    assert "Merger is the news" not in task.text
    assert "Summed up." in model.requests[-1].prompt
    await team.ask("Thanks")
    assert "You are in" not in model.requests[-1].prompt


async def test_the_session_that_asked_ends_when_it_loses_what_its_task_read(team, chat, model):
    board = chat.add_channel("board", private=True, members=[team.ada])
    news = chat.add_channel("news", members=[team.ada])
    team.add_agent("fern", board, reads=[team.id(news)])
    await team.start(delegates=["fern"])
    await heard(team, "Merger is the news", news)
    searching(model, lambda request: "hands you this task" in request.prompt)
    model.on("Ask Fern", Call("delegate_task", requestId="1", agent="Fern", task="Look."), "Asked.")
    await team.say("Ask Fern")
    await team.post("Fern finished")
    assert "Merger" in found(model)
    await team.ask("Thanks")
    assert "Summed up." in model.requests[-1].text

    await chat.set_private(news)
    team.clock.advance(seconds=61)
    await team.ask("Once more")
    assert "Summed up." not in model.requests[-1].text


@on_slack
async def test_a_sandbox_covers_the_first_backup_ever_in_its_workdir(team, model):
    (codex := BINARIES["codex"]).require()
    del team.moss["provider"]
    hold = Hold()
    model.on("Look", [hold, codex.shell("cat seeds.txt data/backups/first")], "Looked.")
    (team.folder / "seeds.txt").write_text("radish")
    await team.start(runtime="codex", mode="agent", workdir=str(team.folder))
    await team.say("Look")
    await team.soon(hold.reached)
    (team.folder / "data/backups").mkdir(exist_ok=True)
    (team.folder / "data/backups/first").write_text("quince")
    hold.release()
    await team.post("Looked.")
    result = model.requests[-1].results[-1]
    assert "radish" in result and "quince" not in result
