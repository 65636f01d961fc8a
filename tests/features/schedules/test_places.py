"""Where an automation posts, whom it notifies, and what its author confirms."""

import json
import re

from store.features import automations
from tests.fakes.model import Call
from tests.features.schedules.steps import fire
from tests.features.sending.steps import have_it_and_decide, holding
from tests.harness.minds import have_it
from tests.harness.team import on_slack


def save(name, prompt, schedule="every 1h", **more):
    return Call("save_automation", name=name, prompt=prompt, schedule=schedule, **more)


async def test_an_automation_reaches_only_what_its_author_confirmed(team, chat, model):
    cy, shed = chat.add_person("Cy"), chat.add_channel("shed")
    leads = chat.add_channel("leads", private=True, members=[team.ada, team.bob])
    dm = chat.dm(team.bob)
    homes = [team.id(team.garden), team.id(leads)]
    await team.start(home=homes, guest=[team.id(shed)], dm_users=[team.id(team.bob)])
    [plain] = await have_it(team, save("Pay", "Sum up the pay."), place=leads)
    await fire(team, plain)
    assert [post.place for post in holding(chat, "Re: Sum up the pay")] == [leads]
    await have_it(team, Call("delete_automation", id=plain["id"]), place=leads)

    wish = save("Plums", "Count my plums.", to="#shed", notify=["Ada"])
    in_dm = {"place": dm, "by": team.bob}
    await have_it_and_decide(team, wish, "Decline", **in_dm)
    assert "No automations" in (await team.slash("/roost automations", **in_dm)).text
    _, saved = await have_it_and_decide(team, wish, **in_dm)
    tries = [{"to": "#garden"}, {"to": "Cy"}, {"to": "#shed", "notify": ["Cy"]}, {"to": "Ada"}]
    calls = [Call("send_message", text="A plum aside.", **each) for each in tries]
    model.on('"Plums"', *calls, "Nine plums.")
    await fire(team, saved)
    outcomes = [json.loads(each).get("error") for each in model.requests[-1].results]
    assert outcomes == ["FORBIDDEN"] * 3 + [None]
    assert [post.place for post in holding(chat, "A plum aside")] == [chat.dm(team.ada)]
    assert [(post.place, post.pinged) for post in holding(chat, "Nine")] == [(shed, {team.ada})]
    assert "Plums" not in (await team.slash("/roost automations")).text

    for change in ({"prompt": "Tell all."}, {"to": "#garden"}, {"notify": ["Cy"]}):
        call = Call("save_automation", id=saved["id"], **change)
        assert (await have_it_and_decide(team, call, "Decline", **in_dm))[1]["error"] == "DECLINED"
    [renamed] = await have_it(team, Call("save_automation", id=saved["id"], name="Fruit"), **in_dm)
    assert renamed["posts"] == "in #shed, notifying Ada"
    assert not [post for post in chat.posts() if cy in post.pinged]

    form = (await team.slash("/roost automations edit fruit", **in_dm)).form
    asked = await team.told(await chat.submit(team.bob, form, {"prompt": "Count pears."}), "paused")
    for verb in ("resume", "run"):
        refused = await team.slash(f"/roost automations {verb} fruit", **in_dm)
        assert "yet to confirm" in refused.text
    await team.told(await team.click(asked.messages[-1], "Confirm", team.bob), "Next:")
    await fire(team, saved)
    assert holding(chat, "Re: Count pears", shed)


@on_slack
async def test_a_silent_run_still_shows_what_it_remembered(team, chat, model):
    await team.start()
    [saved] = await have_it(team, save("Frost", "Look for frost.", quiet=True))
    model.on('"Frost"', Call("remember", text="No frost yet."), "ROOST_NO_UPDATE")
    await fire(team, saved)
    assert [list(post.buttons) for post in holding(chat, "No frost yet")] == [["Undo"]]


@on_slack
async def test_a_schedule_is_read_in_its_speakers_zone(team, chat):
    kei = chat.add_person("Kei", zone="Asia/Tokyo")
    await team.start()
    [saved] = await have_it(team, save("Rent", "Look.", "first Monday of the month"), by=kei)
    assert re.fullmatch(r"on the first Monday .* 09:00 \(Asia/Tokyo\)", saved["schedule"])


async def test_with_editors_anyone_elses_change_waits_for_one(team, chat, model):
    eve, cy = chat.add_person("Eve"), chat.add_person("Cy")
    await team.start(editors=[team.id(eve)], dm_users=[team.id(team.bob)])

    async def listed():
        return (await team.slash("/roost automations")).text

    async def approve(words):
        card = await team.post(words, button="Approve")
        answer = await team.click(card, "Approve", eve)
        await chat.until(lambda: "Approve" not in card.buttons)
        return answer

    model.on("Watch", save("Frost", "Look for frost.", notify=["Cy"]), "Set.")
    await team.say("Watch for frost", by=team.bob)
    await team.post("prompt: Look for frost.", button="Approve")
    assert "No automations" in await listed()
    await approve("asks to save")
    await team.click(await team.post("Notifies", button="Approve"), "Approve", team.bob)
    await team.post("Saved the automation")

    form = (await team.slash("/roost automations edit frost", by=team.bob)).form
    edit = {"name": "Ice", "prompt": "Look for ice."}
    await team.told(await chat.submit(team.bob, form, edit), "Only an editor")
    assert "Ice" not in await listed()
    await approve("Look for ice.")
    shown = await team.slash("/roost automations show ice", by=team.bob)
    await team.told(await team.click(shown.messages[-1], "Confirm", team.bob), "Only an editor")
    assert "Paused" in await listed()
    await team.told(await approve("asks to start"), "Next:")

    shown = await team.slash("/roost automations show ice", by=team.bob)
    await team.told(await team.click(shown.messages[-1], "Run now", team.bob), "Only an editor")
    assert "Only an editor" in (await team.slash("/roost automations delete ice", by=team.bob)).text
    await team.settled()
    assert not holding(chat, "Re: Look for ice")

    model.on("Rest", Call("save_automation", id="ice", paused=True), "Resting.")
    await team.say("Rest it", by=team.bob)
    await approve("Changes to “Ice”")
    await team.post("Resting.")
    assert "Bob paused it" in await listed()
    [others] = await have_it(team, Call("delete_automation", id="ice"), by=cy)
    [private] = await have_it(team, save("Mine", "Look."), place=chat.dm(team.bob), by=team.bob)
    assert others["error"] == private["error"] == "FORBIDDEN"
    assert "Deleted" in (await team.slash("/roost automations delete ice", by=eve)).text


@on_slack
async def test_an_automation_that_changes_under_its_card_is_shown_again(team, chat, model):
    await team.start()
    [saved] = await have_it(team, save("Plums", "Count my plums."))
    model.on("Tell Bob", Call("save_automation", id=saved["id"], notify=["Bob"]), "Changed.")
    await team.say("Tell Bob too")
    first = await team.post("Count my plums.", button="Approve")
    form = (await team.slash("/roost automations edit plums")).form
    await team.told(await chat.submit(team.ada, form, {"prompt": "Count pears."}), "Next:")

    await team.click(first, "Approve")
    second = await team.post("Count pears.", button="Approve")
    assert not (await team.read(automations.get, saved["id"])).notify
    await team.click(second, "Approve")
    await team.post("Changed.")
    assert (await team.read(automations.get, saved["id"])).notify == [[team.id(team.bob), "Bob"]]
