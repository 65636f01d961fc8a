"""Where `editors` is a list, every way to change the note or home memory waits for one."""

import pytest

from platforms.slack.setup import manifest
from tests.fakes.model import Call
from tests.features.notes.samples import note
from tests.features.notes.steps import READ, append, history, in_time, markdown, revision, write
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack

pytestmark = pytest.mark.usefixtures("paced")

BEFORE = "- [ ] weed\n- [x] dig\n- kale"


async def start(team):
    """Three revisions and a fact, of which Ada is the editor. Returns the reply with each Undo."""
    await team.start(editors=[team.id(team.ada)], dm_users=[team.id(team.bob)])
    await write(team, note("- [ ] weed"))
    await team.told(await team.slash("/note add - [x] dig"), "Added block 2")
    assert await revision(team) == 2
    await have_it(team, Call("add_to_note", text="- kale"), Call("remember", text="It is clay."))
    return await team.post("It is clay.", button="Undo f1")


async def decide(team, saying, decision):
    card = await team.post(saying, button=decision)
    assert "Bob asks to" in card.text
    await team.click(card, decision)
    await team.chat.until(lambda: not card.buttons)


async def assert_unchanged(team):
    assert (await markdown(team), len(await history(team))) == (BEFORE, 3)
    assert "remembers 1 fact" in (await team.slash("/roost memory")).text


@on_slack
async def test_a_members_commands_buttons_and_forms_each_become_a_card(team, chat):
    team.config["slack"]["note_canvas"] = "two-way"
    reply, bob = await start(team), team.bob
    features = team.roost.features
    chat.install(manifest([each.spec for each in features.commands], features.shortcuts))
    [page] = (await team.slash("/note show", by=bob)).messages
    for line, saying in {
        "/note add nettles": "add nettles",
        "/note todo @Ada mow": "mow",
        "/note set 3 thistles": "thistles",
        "/note remove 3": "remove “kale” from the note",
        "/note done T1": "tick “weed”",
        "/note undone 2": "untick “dig”",
        "/note assign T1 me": "assign T1 me",
        "/note due T1 Friday": "change “weed”",
        "/note restore 1": "restore revision 1",
        "/roost memory delete f1": "delete the fact “It is clay.”",
    }.items():
        await team.told(await team.slash(line, by=bob), "Only an editor")
        await decide(team, saying, "Decline")

    await chat.pick(bob, page, "Tick or untick", "1 ☐ weed")
    await decide(team, "tick “weed”", "Decline")
    await team.click(reply, "Undo", bob)
    await decide(team, "undo revision 3", "Decline")
    await team.click(reply, "Undo f1", bob)
    await decide(team, "delete the fact", "Decline")
    said = await team.say(f"{chat.mention(team.ada)} brambles", by=bob, deliver=False)
    await chat.shortcut(bob, said, "Add to note")
    await decide(team, "brambles", "Decline")
    await team.say("!note import", by=bob, files={"weeds.md": b"- docks"})
    await decide(team, "weeds.md", "Decline")
    form = (await team.slash("/note edit", by=bob)).form
    await chat.submit(bob, form, {"text": f"{BEFORE}\n- leeks"})
    await team.post("leeks", button="Approve")
    await assert_unchanged(team)

    await decide(team, "leeks", "Approve")
    await team.slash("/note todo @Ada mow", by=bob)
    await team.told(await team.click(await team.post("mow", button="Approve"), "Approve"), "· Ada")
    assert await markdown(team) == f"{BEFORE}\n- leeks\n- [ ] mow"
    assert (await history(team))[3:] == [(team.id(bob), "form"), (team.id(bob), "command")]
    await in_time(
        team, lambda: chat.canvases and not any(c.writable for c in chat.canvases.values())
    )

    await team.slash("/note remove 3", by=bob)
    stale = await team.post("remove “kale”", button="Approve")
    await team.slash("/note remove 1")
    await team.slash("/note show", by=bob)
    await team.told(await team.click(stale, "Approve"), "has changed since")
    assert await markdown(team) == "- [x] dig\n- kale\n- leeks\n- [ ] mow"

    await team.told(await team.click(reply, "Undo f1"), "Forgotten")
    assert "remembers nothing" in (await team.slash("/roost memory")).text


@on_discord
async def test_the_agents_tools_change_nothing_for_a_member_without_an_editor(team, chat, model):
    await start(team)

    def restore(request):
        read = append("unused")(request).arguments
        del read["edits"]
        return Call("restore_note", **read, targetRevision=1)

    for shown, *calls in [
        ("nettles", Call("add_to_note", text="- nettles")),
        ("hoe", Call("edit_note", old="weed", new="hoe and weed")),
        ("weed: done", Call("update_todo", text="weed", done=True)),
        ("thistles", READ, append("thistles")),
        ("kale", READ, restore),
        ("Bob is boss", Call("remember", text="Bob is boss.")),
        ("Forget: It is clay", Call("forget", text="It is clay")),
    ]:
        model.on(f"Try {shown}", *calls, f"Left {shown}.")
        await team.say(f"Try {shown}", by=team.bob)
        await decide(team, shown, "Decline")
        await team.post(f"Left {shown}.")
    dm = chat.dm(team.bob)
    assert (await team.use("add_to_note", dm, team.bob, text="docks"))["error"] == "FORBIDDEN"
    assert (await team.use("forget", dm, team.bob, text="It is clay"))["error"] == "FORBIDDEN"
    assert "id" in await team.use("remember", dm, team.bob, text="Bob likes figs.")
    await assert_unchanged(team)

    model.on("Plant", Call("remember", text="Figs need sun."), "Kept.")
    await team.say("Plant", by=team.bob)
    await decide(team, "Figs need sun", "Approve")
    await team.post("Figs need sun", button="Undo")
