from datetime import timedelta

from store import conversations
from store.features import automations
from tests.fakes.model import Call
from tests.harness.team import on_slack
from tests.harness.waits import queued


def schedule(tx, team, place, name):
    [where] = conversations.at_place(tx, team.chat.name, place.channel, "")
    times = {"created_at": tx.now, "resumed_at": tx.now, "next_due_at": tx.now + timedelta(days=1)}
    ids = {"agent_id": where.agent_id, "conversation_id": where.id}
    automations.add(tx, automations.Automation(name=name, **ids, **times))


async def busy_team(team):
    """Bob waits for an approval at home, with a run and a queued message. Ada has a DM."""
    await team.start(daily_tokens=1_000_000)
    dm = team.chat.dm(team.ada)
    await team.ask("A secret", dm)
    await team.roost.db.write(schedule, team, team.garden, "Water the beans")
    await team.roost.db.write(schedule, team, dm, "Plan the surprise")
    team.model.on("Fell", Call("request_approval", title="The oak", details="saw"), "Over.")
    await team.say("Fell it", by=team.bob)
    await team.post("saw", button="Approve")
    await team.busy(await team.new_thread(), team.bob)
    await team.say("And then?", await team.new_thread(), team.bob)
    await team.say("Another secret", dm)
    await queued(team, 2)
    await team.stored(lambda tx: not conversations.pending(tx, team.chat.name))
    return dm


async def test_each_person_sees_what_is_theirs_and_only_in_private(team, chat):
    dm = await busy_team(team)
    adas = (await team.told(await team.slash("/roost dashboard", dm), "Spending")).text
    for line in ("Approval: [The oak]", "a message from Bob", "1 message from Bob", "from Ada"):
        assert line in adas
    assert "Plan the surprise" in adas and "Water the beans" in adas and "1,000,000" in adas

    bobs = (await team.told(await team.slash("/roost dashboard", by=team.bob), "spending")).text
    assert "1 message from Bob" in bobs and "Water the beans" in bobs
    assert not [word for word in ("The oak", "Ada", "surprise") if word in bobs]

    assert "direct messages" in (await team.ask("!dashboard", by=team.bob)).text
    await team.post("Next automations", chat.dm(team.bob))
    assert not any("pending" in text for text in team.texts(team.garden))


async def test_it_shows_your_to_dos_the_requests_to_you_and_feedback(team, chat):
    lobby = chat.add_channel("lobby")
    await team.start(editors=[team.id(team.ada)], guest=[team.id(lobby)])
    await chat.react(team.bob, await team.ask("Hello"), "👍")
    await team.told(await team.slash("/note todo @Bob fix login"), "T1 · Bob")
    await team.told(await team.slash("/note done T1", by=team.bob), "Only an editor")
    card = await team.post("Bob asks", button="Approve")

    async def dashboard(person, place=None):
        return (await team.told(await team.slash("/roost dashboard", place, person), "Moss")).text

    adas, bobs = await dashboard(team.ada), await dashboard(team.bob)
    assert "Bob asks to tick “fix login”" in adas and "Your to-dos" not in adas
    assert "fix login (T1 · Bob)" in bobs and "asks to" not in bobs
    assert all("This week: 👍 1 👎 0 on 1 answer" in page for page in (adas, bobs))
    assert "fix login (T1 · Bob)" in await dashboard(team.bob, lobby)

    await team.told(await team.click(card, "Approve"), "Ticked")
    assert "fix login" not in await dashboard(team.ada) + await dashboard(team.bob)


@on_slack
async def test_the_home_tab_shows_the_same_and_nothing_to_outsiders(team, chat):
    await busy_team(team)
    adas = await chat.open_home(team.ada)
    assert adas.startswith("# Moss\n") and "The oak" in adas and "surprise" in adas
    bobs = await chat.open_home(team.bob)
    assert "Water the beans" in bobs and "surprise" not in bobs and "The oak" not in bobs

    guest = chat.add_person("Gus", guest=True)
    chat.remove_member(team.garden, guest)
    for outsider in (guest, chat.add_person("Eve", external=True)):
        assert "nothing to show" in await chat.open_home(outsider)

    await team.told(await team.slash(f"/roost block {chat.mention(team.bob)}"), "Bob")
    assert await chat.open_home(team.bob) == "An owner has blocked you from using Moss."
