"""What a person's own account returns: who may read it, and whose the model takes it for."""

from store.features import automations
from tests.executor.test_coding import binary, shed, slowly  # noqa: F401
from tests.fakes.model import Call
from tests.features.mcp.test_personal import agree, call, connect, start
from tests.features.mcp.wiki import calls_to, end_tokens
from tests.harness.minds import have_it
from tests.harness.team import on_slack


async def test_a_private_channel_that_opens_while_a_card_waits_asks_again(team, chat, model, wiki):
    await chat.set_private(team.garden, deliver=False)
    await chat.join(team.bob, team.garden, deliver=False)
    await start(team, wiki, allow=())
    await connect(team, team.bob, "bob")
    model.on("Who", call(), "Left.")
    await team.say("Who", by=team.bob)
    await agree(team, team.bob)
    card = await team.post("Use whoami on wiki", button="Approve")

    await chat.set_private(team.garden, False)
    team.clock.advance(minutes=2)
    await team.click(card, "Approve", team.bob)
    await team.click(await team.post("show here?", button="Decline"), "Decline", team.bob)
    await team.post("Left.")
    assert await calls_to(wiki) == []


@on_slack
async def test_a_schedule_asks_again_once_outsiders_read_along(team, chat, model, wiki):
    await start(team, wiki)
    await connect(team, team.ada, "ada")
    wish = Call("save_automation", name="Tickets", prompt="List mine.", schedule="every 1h")
    [saved] = await have_it(team, wish)

    for label in ("Approve", "Decline"):
        model.on("This is a run of the automation", call(note=label), f"Ran {label}.")
        team.clock.advance_to((await team.read(automations.get, saved["id"])).next_due_at)
        card = await team.post("use your wiki account?", button=label)
        assert ("outsiders" in card.text) == (label == "Decline")
        await team.click(card, label)
        await team.post(f"Ran {label}.")
        await team.settled()
        await chat.share(team.garden)
    assert await calls_to(wiki) == [("ada", "Approve")]


@on_slack
async def test_a_coding_runtime_gets_each_persons_result_by_name_and_no_token(
    team,
    model,
    wiki,
    binary,  # noqa: F811
):
    await start(team, wiki)
    for name, person in (("Bob", team.bob), ("Cleo", team.cleo)):
        await connect(team, person, name)
        model.on(f"Who is {name}", Call("wiki__call_tool", name="whoami"), f"Told {name}.")
        await team.say(f"Who is {name}", by=person)
        await slowly(team, "show here?")
        await agree(team, person)
        await slowly(team, f"Told {name}.")
        result = model.requests[-1].results[-1]
        assert f"own account of {name}" in result and f"You are {name}" in result
    await team.settled()

    assert await calls_to(wiki) == [("Bob", ""), ("Cleo", "")]
    files = [each for each in team.roost.config.data_dir.glob("*/**/*") if each.is_file()]
    seen = repr([each.body for each in model.requests]).encode()
    seen += b"".join(each.read_bytes() for each in files)
    assert not any(token.encode() in seen for token in await end_tokens(wiki, "expire"))
