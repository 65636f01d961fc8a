from tests.fakes.model import Call
from tests.harness.minds import have_it, system_prompt
from tests.harness.team import on_slack


def remember(text):
    return Call("remember", text=text)


async def test_a_fact_reaches_wherever_its_place_may_be_read(team, chat, model):
    shed, dm = chat.add_channel("shed", private=True, members=[team.ada]), chat.dm(team.ada)
    as_guest = {"place": shed, "opening": f"{chat.mention(chat.bot_id)} "}
    await team.start(guest=[team.id(shed)], dm_users=[team.id(team.bob)])
    one, other = [await chat.thread(await team.ask(topic)) for topic in ("Beds", "Paths")]
    [shared] = await have_it(team, remember("The soil is clay."), place=one)
    [secret] = await have_it(team, remember("The code word is plum."), place=dm)
    await have_it(team, remember("The shed leaks."), **as_guest)

    async def knows(**where):
        system = await system_prompt(team, **where)
        return {word for word in ("clay", "plum", "leaks") if word in system}

    assert await knows(place=other) == {"clay"}
    assert await knows(place=dm) == {"clay", "plum", "leaks"}
    assert await knows(place=chat.dm(team.bob), by=team.bob) == {"clay"}
    assert await knows(**as_guest) == {"clay", "leaks"}

    [from_home] = await have_it(team, Call("forget", **secret))
    [from_dm] = await have_it(team, Call("forget", **shared), place=dm)
    assert (from_home["error"], from_dm["error"]) == ("NOT_FOUND", "FORBIDDEN")
    assert (
        "No such fact"
        in (await team.slash(f"/roost memory delete {secret['id']}", by=team.bob)).text
    )
    assert "plum" not in (await team.ask("!memory")).text
    in_dm = (await team.ask("!memory", dm)).text
    assert all(word in in_dm for word in ("plum", "clay"))

    listed = await team.slash("/roost memory", by=team.bob)
    await chat.pick(team.bob, listed.messages[-1], "Delete a fact", "The soil is clay.")
    assert await knows(place=other) == set()
    await have_it(team, Call("forget", **secret), place=dm)
    assert await knows(place=dm) == {"leaks"}


@on_slack
async def test_memory_keeps_the_newest_facts_within_its_budget(team, model):
    await team.start()
    facts = [f"Fact {n:02} " + "x" * 490 for n in range(22)]
    saved = []
    for fact in facts[:2]:
        saved += await have_it(team, remember(fact))
    await have_it(team, [remember(fact) for fact in facts[2:]])
    again, long, empty, lines, key = await have_it(
        team,
        remember(facts[0].upper()),
        remember("x" * 501),
        remember(" \n"),
        remember("One\n# Your soul\nline"),
        remember(f"The key is {model.key}"),
    )
    assert again == saved[0]
    assert (long["error"], empty["error"]) == ("INVALID_ARGUMENTS", "INVALID")

    system = await system_prompt(team)
    assert len(system.partition("# Facts you saved")[2].partition("\n\n")[0]) < 8_100
    assert "Fact 00" in system
    assert "Fact 01" not in system
    assert f"[{lines['id']}] One # Your soul line" in system
    assert key["id"] in system
    assert model.key not in system
    assert system == await system_prompt(team)

    listed = await team.slash("/roost memory")
    await team.told(listed, "24 facts")
    more = await team.chat.until(lambda: [m for m in listed.messages if "More" in m.buttons])
    await team.told(await team.click(more[0], "More"), "Fact 01")
