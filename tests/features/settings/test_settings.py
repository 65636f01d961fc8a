import pytest

from bot.kernel.choices import choices_for
from store.features import choices
from store.tables import Conversation
from tests.fakes.model import Call, Hold
from tests.harness.team import on_slack

one_platform = pytest.mark.parametrize("chat", ["slack"], indirect=True)


async def test_a_model_is_picked_from_the_catalogue_and_new_threads_inherit_it(team, chat, model):
    model.models |= {"big_model", "small-model"}
    await team.start(models=["small-model"])
    answer = await team.ask("Hello")
    old = await chat.thread(answer)
    await team.ask("Hello", old)

    picker = (await team.told(await team.slash("/roost model"), "test-model")).messages[-1]
    assert [*picker.menus["Choose model"]] == ["default", "test-model", "small-model", "big_model"]
    await team.told(await chat.pick(team.ada, picker, "Choose model", "big_model"), "is now")
    new = await chat.thread(await team.ask("Which model?"))
    await team.ask("And here?", new)
    await team.ask("And here?", old)
    assert [each.model for each in model.requests[-3:]] == ["big_model", "big_model", "test-model"]

    typo = await team.ask("!model smal-model")
    assert "nothing changed" in typo.text
    assert "small-model" in typo.text
    await team.told(await team.click(typo, "Use it anyway", by=team.bob), "Only an owner")
    await team.told(await team.slash("/roost model big_model", by=team.bob), "Only an owner")
    theirs = (await team.slash("/roost model", by=team.bob)).messages[-1]
    assert [*theirs.menus["Choose model"]] == ["default", "small-model"]
    await team.ask("!model `Small-Model`", by=team.bob)
    await team.ask("!effort HIGH", by=team.bob)
    assert "Choose from: default, low" in (await team.ask("!effort heroic")).text
    await team.restart()
    await team.ask("Now?")
    assert model.requests[-1].model == "small-model"
    assert model.requests[-1].body["reasoning_effort"] == "high"

    await team.told(await team.click(typo, "Use it anyway"), "smal-model")
    await team.ask("!model default")
    await team.ask("!effort default")
    await team.ask("And now?")
    assert model.requests[-1].model == "test-model"
    assert "reasoning_effort" not in model.requests[-1].body


@pytest.mark.parametrize("chat", ["discord"], indirect=True)
async def test_suggestions_follow_the_catalogue_and_the_callers_rights(team, chat, model):
    long = "registry.example/" + "very-" * 20 + "long-model"
    model.models |= {"big-model", long}
    await team.start()

    async def suggested(line, by=team.ada):
        return (await chat.suggest(by, team.garden, line)).suggestions

    await suggested("/roost model b")
    await team.stored(lambda tx: choices.catalogue(tx, next(iter(team.roost.agents)).id, "api", ""))
    assert await suggested("/roost model BIG") == ["big-model"]
    assert await suggested("/roost model big", team.bob) == []
    assert await suggested("/roost runtime c") == ["codex", "claude", "opencode"]
    assert await suggested("/roost mode a", team.bob) == ["plan"]
    [shortened] = await suggested("/roost model long")
    await team.slash(f"/roost model {shortened}")
    await team.ask("Hello")
    assert model.requests[-1].model == long


async def test_an_approved_plan_goes_on_in_the_earlier_mode(team, chat, model):
    eve = chat.add_person("Eve")
    await team.start()
    await team.slash("/roost mode agent")
    assert "goes on in agent mode" in (await team.ask("!mode plan", by=team.bob)).text
    await team.told(await team.slash("/roost mode ask", by=team.bob), "Only an owner")
    await team.told(await team.slash("/roost mode agent", by=eve), "Only an owner")

    remember = Call("remember", text="Beans go by the fence.")
    model.on("Plan the beds", remember, "1. Dig.", times=2)
    model.on("The plan is approved", remember, "Dug.")
    await team.say("Plan the beds", by=team.bob)
    card = await team.post("Dig.", button="Approve")
    assert "FORBIDDEN" in model.requests[-1].results[-1]
    await team.told(await team.click(card, "Approve", by=eve), "can approve this")
    await team.click(card, "Decline", by=team.bob)
    await team.post("The plan was not approved")
    assert "plan mode" in (await team.slash("/roost status")).text

    await team.say("Plan the beds again", by=team.bob)
    card = await team.post("Dig.", button="Approve", other_than=[card])
    await team.click(card, "Approve", by=team.bob)
    await team.post("Dug.")
    assert "error" not in model.requests[-1].results[-1]
    assert "Dig." in model.requests[-1].text
    assert "agent mode" in (await team.slash("/roost status")).text


@one_platform
async def test_a_member_cannot_end_the_plan_mode_that_an_owner_chose(team, model):
    await team.start(mode="agent")
    await team.slash("/roost mode plan", by=team.bob)
    await team.told(await team.slash("/roost mode default", by=team.bob), "is now")
    await team.slash("/roost mode plan")
    await team.told(await team.slash("/roost mode plan", by=team.bob), "already")
    await team.told(await team.slash("/roost mode agent", by=team.bob), "Only an owner")
    await team.told(await team.slash("/roost mode yolo"), "Choose from: ask, agent, plan")

    await team.say("Plan the beds", by=team.bob)
    card = await team.post("Carry out this plan?", button="Approve")
    await team.told(await team.click(card, "Approve", by=team.bob), "can approve this")
    await team.told(await team.slash("/roost mode ask"), "is now")
    going_on = Hold()
    model.on("The plan is approved", [going_on])
    await team.click(card, "Approve")
    await going_on.reached.wait()
    await team.told(await team.slash("/roost effort low"), "keeps its settings")
    assert "ask mode" in (await team.slash("/roost status")).text


@one_platform
async def test_claude_code_has_no_lowest_efforts_and_a_reflection_no_worktree(team, monkeypatch):
    await team.start()
    await team.slash("/roost runtime claude")
    monkeypatch.setattr(team.roost.runtimes.get("moss", "claude"), "_catalogue", [])
    await team.told(await team.slash("/roost effort minimal"), "has no effort")
    await team.told(await team.slash("/roost effort max"), "is now")

    main = Conversation(audience="home", scope="home", choices={"branch": "dig", "model": "big"})
    reflecting = choices_for(next(iter(team.roost.agents)), main, on_host=True)
    assert (reflecting.workspace.branch, reflecting.model) == (None, "big")


@one_platform
async def test_folders_and_runtimes_are_an_owners_choice_and_guests_have_no_files(team, chat):
    lobby = chat.add_channel("lobby")
    (team.folder / "my_seed lists").mkdir()
    await team.start(guest=[team.id(lobby)])
    for line, by, place, said in [
        ("runtime codex", team.bob, None, "Only an owner"),
        ("runtime cursor", team.ada, None, "Choose from: api, codex, claude, opencode"),
        ("workdir my_seed lists", team.bob, None, "Only an owner"),
        ("workdir nowhere", team.ada, None, "There is no folder"),
        ("workdir ~nobody-at-all/x", team.ada, None, "There is no folder"),
        ("workdir config.toml", team.ada, None, "There is no folder"),
        ("workdir data", team.ada, None, "Roost's own data"),
        ("workdir my_seed lists", team.ada, lobby, "guest_tools"),
        ("worktree fix/x", team.bob, lobby, "guest_tools"),
        ("worktree fix/x", team.bob, None, "now works in"),
        ("workdir “my_seed lists”", team.ada, None, "is now"),
        ("worktree --force", team.bob, None, "cannot start with a dash"),
        ("worktree ../x", team.bob, None, "cannot contain .."),
        ("worktree x from --force", team.bob, None, "cannot start with a dash"),
        ("worktree two words", team.bob, None, "cannot contain spaces"),
        ("worktree", team.bob, None, "has no worktree"),
        ("workdir", team.bob, None, "seed lists"),
        ("workdir default", team.ada, None, "the agent's own"),
    ]:
        await team.told(await team.slash(f"/roost {line}", place, by), said)


async def test_work_in_the_open_shows_tool_calls_to_everyone_as_the_run_goes(team, model):
    await team.start()
    assert "only to someone who clicks" in (await team.slash("/roost work")).text
    assert "to everyone" in (await team.slash("/roost work open", by=team.bob)).text
    hold = Hold()
    model.on("Look", Call("read_soul"), [hold, "Seen."], times=2)
    await team.say("Look")
    preview = await team.post("read_soul", button="Stop")
    assert "Help us plan" in preview.text
    hold.release()
    assert "read_soul" in (await team.post("Seen.", button="Details")).text

    model.on("Again", *[Call("read_soul")] * 11, Call("forget", text="<!here> @everyone"), "Over.")
    await team.say("Again")
    long = await team.post("Over.", button="Details")
    assert "2 earlier calls" in long.text and not long.pinged
    assert (long.text.count("read_soul"), long.text.count("Help us plan")) == (9, 2)

    await team.slash("/roost work details")
    assert "read_soul" not in (await team.ask("Look again")).text


@on_slack
async def test_a_member_who_is_no_editor_chooses_only_for_their_own_conversations(team, chat):
    await team.start(editors=[team.id(team.ada)], dm_users=[team.id(team.bob)], models=["small"])
    for line in ("model small", "effort high", "mode plan", "work open", "worktree peas"):
        await team.told(await team.slash(f"/roost {line}", by=team.bob), "Only an editor")
        await team.click(await team.post(line, button="Decline"), "Decline")
        await team.told(await team.slash(f"/roost {line}", chat.dm(team.bob), team.bob), " now")
    await team.slash("/roost work open", by=team.bob)
    assert "only to someone" in (await team.slash("/roost work")).text
    await team.click(await team.post("work open", button="Approve"), "Approve")
    assert "to everyone" in (await team.slash("/roost work")).text
