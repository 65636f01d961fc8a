"""Where an automation posts, whom it notifies, and what its author confirms."""

import json
import re

from store import automations
from tests.fakes.model import Call
from tests.features.sending.steps import have_it_and_decide, holding, kill_while_posting
from tests.harness.minds import have_it
from tests.harness.team import on_slack


def save(name, prompt, schedule="every 1h", **more):
    return Call("save_automation", name=name, prompt=prompt, schedule=schedule, **more)


async def due_of(team, saved):
    return (await team.read(automations.get, saved["id"])).next_due_at


async def fire(team, saved):
    due = await due_of(team, saved)
    team.clock.advance_to(due)
    await team.stored(lambda tx: automations.get(tx, saved["id"]).next_due_at != due)
    await team.settled()


async def test_a_standup_is_two_automations(team, chat, model, clock):
    names = ["Cy", "Di", "Ed", "Flo", "Gus"]
    people = [chat.add_person(name) for name in names]
    leads = chat.add_channel("leads", private=True, members=[team.ada])
    clock.advance(days=-7)
    await team.start(home=[team.id(team.garden), team.id(leads)], timezone="UTC")
    question = save("Standup", "Ask what they did.", "weekdays at 9", notify=names)
    _, standup = await have_it_and_decide(team, question)
    model.on('"Standup"', "What did you do yesterday?")
    await fire(team, standup)
    [asked] = holding(chat, "What did you do")
    assert (asked.place, asked.pinged) == (team.garden, set(people))

    summary = save("Digest", "Name who has not answered.", "weekdays at 11", to="#leads")
    card, digest = await have_it_and_decide(team, summary)
    assert "Posts in: #leads" in card.text
    assert holding(chat, "It posts in #leads", team.garden)
    assert (await due_of(team, digest)).timestamp() - clock.timestamp() < 2 * 3600
    await have_it(team, Call("save_automation", id=standup["id"], paused=True))
    thread = await chat.thread(asked)
    model.on(lambda request: "ROOST_NO_UPDATE" in request.text, "ROOST_NO_UPDATE", times=3)
    for person in people[:3]:
        before = len(model.requests)
        await team.say("I was weeding.", thread, person)
        await team.stored(lambda tx, before=before: len(model.requests) > before)
        await team.settled()
    assert not [each for each in chat.messages if each.from_bot and each.place == thread]

    def name_the_silent(request):
        heard = {each["author"] for each in json.loads(request.results[-1])["messages"]}
        return f"No answer from {', '.join(name for name in names if name not in heard)}."

    await team.stop()
    clock.advance(seconds=-clock._ahead.total_seconds())
    model.on('"Digest"', Call("read_conversations", query="weeding"), name_the_silent)
    held = chat.fail("send", "stored_hold", place=leads)
    await team.start_process()
    await kill_while_posting(team, held)
    [post] = holding(chat, "No answer from")
    assert (post.place, post.pinged) == (leads, set())
    assert "Flo, Gus." in post.text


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
async def test_a_schedule_is_read_in_its_speakers_zone(team, chat):
    kei = chat.add_person("Kei", zone="Asia/Tokyo")
    await team.start()
    [saved] = await have_it(team, save("Rent", "Look.", "first Monday of the month"), by=kei)
    assert re.fullmatch(r"on the first Monday .* 09:00 \(Asia/Tokyo\)", saved["schedule"])


@on_slack
async def test_with_editors_anyone_elses_change_waits_for_one(team, chat, model):
    eve = chat.add_person("Eve")
    await team.start(editors=[team.id(eve)], dm_users=[team.id(team.bob)])
    model.on("Watch", save("Frost", "Look for frost."), "Set.")
    await team.say("Watch for frost", by=team.bob)
    card = await team.post("prompt: Look for frost.", button="Approve")
    assert "No automations" in (await team.slash("/roost automations")).text
    await team.click(card, "Approve", eve)
    await team.post("Saved the automation")

    await team.slash("/roost automations pause frost", by=team.bob)
    await team.click(await team.post("asks to pause", button="Approve"), "Approve", eve)
    await team.post("pause frost", other_than=[card])
    assert "Bob paused it" in (await team.slash("/roost automations")).text
    form = (await team.slash("/roost automations edit frost", by=team.bob)).form
    await team.told(await chat.submit(team.bob, form, {"name": "Ice"}), "Only an editor")
    assert "Ice" not in (await team.slash("/roost automations")).text
    [refused] = await have_it(team, save("Mine", "Look."), place=chat.dm(team.bob), by=team.bob)
    assert refused["error"] == "FORBIDDEN"
