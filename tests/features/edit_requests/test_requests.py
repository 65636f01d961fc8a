"""What a request to an editor shows, how long it lasts, and which changes need one."""

import pytest

from tests.fakes.model import Call
from tests.features.notes.steps import revision
from tests.harness.team import on_slack


@pytest.fixture(autouse=True)
def only_ada_edits(team):
    team.moss["editors"] = [team.id(team.ada)]


async def note(team):
    return (await team.slash("/note show")).text


async def test_a_request_can_be_approved_for_three_days_and_then_only_declined(team, clock):
    await team.start()
    for word in ("Kale", "Leeks"):
        await team.slash(f"/note add {word}", by=team.bob)
    kale, leeks = [await team.post(word, button="Approve") for word in ("Kale", "Leeks")]

    clock.advance(hours=71)
    await team.told(await team.click(kale, "Approve"), "Added block 1")
    assert await revision(team) == 1
    clock.advance(hours=2)
    await team.told(await team.click(leeks, "Approve"), "too old")
    shown = await note(team)
    assert "Kale" in shown and "Leeks" not in shown
    await team.click(leeks, "Decline")
    await team.post("Declined by Ada")


@on_slack
async def test_an_editor_is_shown_all_of_a_long_request(team, chat):
    await team.start()
    line = "/note add " + "Sow kale. " * 160 + "And nettles."
    await team.slash(line, by=team.bob)
    await team.post("The rest is attached", button="Approve")
    [attached] = await chat.until(lambda: [post for post in chat.posts() if post.files])
    assert attached.files["request.txt"].decode() == line


@on_slack
async def test_an_editor_lends_no_rights_to_a_member_in_the_same_run(team, model):
    await team.start()
    hold = await team.busy()
    model.on("Note it", Call("add_to_note", text="Nettles"), "Done.")
    await team.say("Note it", by=team.bob)
    await team.say("Good morning")
    hold.release()
    await team.post("asks to change the note", button="Approve")
    assert "Nettles" not in await note(team)


@on_slack
async def test_a_member_s_own_automation_is_deleted_only_with_an_editor(team, model):
    await team.start(editors="members")
    frost = {"name": "Frost", "prompt": "Look for frost.", "schedule": "every 1h"}
    await team.use("save_automation", by=team.bob, **frost)
    await team.restart(editors=[team.id(team.ada)])

    model.on("Drop it", Call("delete_automation", id="Frost"), "Tried.")
    await team.say("Drop it", by=team.bob)
    await team.click(await team.post("asks to delete an automation", button="Decline"), "Decline")
    await team.post("Tried.")
    assert "Frost" in (await team.slash("/roost automations")).text
