from store.engine import snapshots
from store.features import memories
from tests.fakes.model import Call
from tests.harness.minds import have_it, system_prompt
from tests.harness.operator import roost
from tests.harness.team import on_slack


def remember(text):
    return Call("remember", text=text)


async def test_a_fact_reaches_wherever_its_place_may_be_read(team, chat, model):
    shed, dm = chat.add_channel("shed", private=True, members=[team.ada]), chat.dm(team.ada)
    as_guest = {"place": shed, "opening": f"{chat.mention(chat.bot_id)} "}
    await team.start(guest=[team.id(shed)], dm_users=[team.id(team.bob)])
    one, other = [await chat.thread(await team.ask(topic)) for topic in ("Beds", "Paths")]
    await have_it(team, remember("The soil is clay."), place=one)
    [secret] = await have_it(team, remember("The code word is plum."), place=dm)
    await have_it(team, remember("The shed leaks."), **as_guest)

    async def knows(**where):
        system = await system_prompt(team, **where)
        return {word for word in ("clay", "plum", "leaks") if word in system}

    assert await knows(place=other) == {"clay"}
    assert await knows(place=dm) == {"clay", "plum", "leaks"}
    assert await knows(place=chat.dm(team.bob), by=team.bob) == {"clay"}
    assert await knows(**as_guest) == {"clay", "leaks"}

    [from_home] = await have_it(team, Call("forget", text="plum"))
    [from_dm] = await have_it(team, Call("forget", text="clay"), place=dm)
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
    await have_it(team, Call("forget", text="plum"), place=dm)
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


async def test_an_old_fact_is_found_and_comes_with_the_turn_that_it_bears_on(team, chat, model):
    await team.start()
    await have_it(team, remember("Never order from Quince Printers."))
    await have_it(team, remember("Our printer code is plum."), place=chat.dm(team.ada))
    here, agent = team.id(team.garden), team.roost.agents.named("moss")

    def bury(tx):
        for n in range(120):
            memories.add(tx, agent.id, f"channel:{here}", f"Bed {n} " + "is dry " * 13, "")

    await team.roost.db.write(bury)
    system = await system_prompt(team)
    assert "Quince" not in system + model.requests[-1].prompt
    await team.ask("Which printer shall we use?")
    assert "Never order from Quince" in model.requests[-1].prompt
    assert model.requests[-1].system == system
    assert "plum" not in model.requests[-1].text
    found = await team.use("read_conversations", query="printers")
    assert found["facts"] == ["[f1] Never order from Quince Printers."]
    typed = (await team.ask("!search printer")).text
    assert "Never order from Quince" in typed and "plum" not in typed


async def follow_me(team, text, place, by):
    team.model.on("Always", Call("remember", text=text, aboutMe=True), "Kept.")
    await team.say("Always do that", place, by)
    card = await team.post(text, place, button="Approve")
    assert "anyone there may learn it" in card.text
    await team.told(await team.click(card, "Approve", team.ada), "Only Bob")
    await team.click(card, "Approve", by)
    await team.post("Kept.", place)
    await team.settled()


async def test_a_fact_about_me_follows_me_until_i_delete_it(team, chat, model):
    await team.start(editors=[])
    await follow_me(team, "Answer in German.", await team.new_thread(), team.bob)

    async def is_given(place=None, by=None):
        await team.ask("Hello", place, by)
        assert "German" not in model.requests[-1].system
        return "German" in model.requests[-1].text

    assert not await is_given()
    assert not await is_given(chat.dm(team.ada))
    assert await is_given(by=team.bob)
    await team.ask("And me?")
    assert "German" not in model.requests[-1].prompt
    assert "facts" not in await team.use("read_conversations", chat.dm(team.ada), query="German")
    [refused] = await have_it(team, Call("forget", text="German"))
    assert refused["error"] == "NOT_FOUND"
    assert "German" not in (await team.ask("!memory", by=team.bob)).text
    assert "German" not in (await team.slash("/roost memory")).text
    assert "No such fact" in (await team.slash("/roost memory delete f1")).text
    assert "about you" in (await team.slash("/roost memory", by=team.bob)).text

    await team.slash("/roost memory delete f1", by=team.bob)
    assert not await is_given(by=team.bob)


@on_slack
async def test_a_fact_about_me_can_be_forgotten_exported_and_purged(team, chat, model):
    await team.start()
    for text in ("Answer in German.", "Is vegan."):
        await follow_me(team, text, await team.new_thread(), team.bob)
    model.on("Drop it", Call("forget", text="German"), "Dropped.")
    assert (await team.ask("Drop it", by=team.bob)).text.endswith("Dropped.")
    await team.ask("Hello", by=team.bob)
    assert "vegan" in model.requests[-1].prompt and "German" not in model.requests[-1].text

    await team.stop()
    await roost(team, "export", str(team.folder / "out"))
    [page] = (team.folder / "out").glob("**/memory.md")
    assert f"Is vegan. (person:{team.id(team.bob)})" in page.read_text()
    await roost(team, "purge", "--user", team.id(team.bob), "--yes")
    await team.start()
    assert await team.read(lambda tx: snapshots.every(tx, memories.Memory)) == []
