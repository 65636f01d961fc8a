"""Approvals and questions."""

import asyncio
import json

from bot.runs import cards
from store import runs
from store.engine.database import StoreError
from tests.fakes.model import Call
from tests.harness.team import on_discord, on_slack


async def request(team, place=None, by=None, details="saw --at base"):
    team.model.on("Fell", Call("request_approval", title="The oak", details=details), "Over.")
    await team.say("Fell it", place, by)


def verdicts(model):
    return [json.loads(each.results[0])["approved"] for each in model.requests if each.results]


async def test_an_approval_waits_and_takes_one_decision_from_an_owner(team, chat, model, clock):
    await team.start()
    await team.ask("Good morning")
    await request(team, by=team.bob)
    card = await team.post("saw --at base", button="Approve")
    assert card.pinged == {team.ada}
    await team.post("Waiting for a decision", button="Stop")
    clock.advance(minutes=45)

    refused = await team.click(card, "Approve", team.bob)
    await team.told(refused, "Only Ada can approve this.")
    buttons = dict(card.buttons)
    await asyncio.gather(*(team.click(card, label, action=buttons[label]) for label in buttons))
    await team.post("Over.")
    [approved] = verdicts(model)
    await team.settled()
    assert f"{'Approved' if approved else 'Declined'} by Ada" in card.text
    assert card.buttons == {}


async def test_only_a_button_or_a_command_approves(team, model):
    await team.start()
    await request(team)
    await team.post("", button="Approve")
    assert "Re: yes, go ahead" in (await team.ask("yes, go ahead")).text
    assert "Send it alone" in (await team.ask("!approve only the dead branch")).text
    await team.say("!decline")
    await team.post("Over.")
    assert verdicts(model) == [False]


@on_slack
async def test_a_command_cannot_approve_a_card_that_is_not_yet_shown(team, chat, model):
    await team.start()
    stuck = chat.fail("send", "hold")
    await team.say("!help")
    await team.soon(stuck.hit)
    await request(team)
    await team.stored(lambda tx: [run for run in runs.all_under_way(tx) if run.state == "parked"])
    await team.told(await team.slash("/roost approve"), "Nothing is waiting")
    stuck.release.set()
    await team.post("", button="Approve")
    await team.say("!approve")
    await team.post("Over.")
    assert verdicts(model) == [True]


@on_slack
async def test_a_card_outlasts_a_failed_write(team, model, clock, monkeypatch):
    def fail_once(*arguments):
        monkeypatch.undo()
        failed.append(True)
        raise StoreError("The disk is full.")

    failed = []
    await team.start()
    monkeypatch.setattr(cards, "show", fail_once)
    await request(team)
    await team.click(await team.post("", button="Approve"), "Approve")
    await team.post("Over.")
    assert failed
    assert verdicts(model) == [True]


@on_slack
async def test_a_card_hides_a_secret_that_it_escapes_or_shortens(team, chat, model):
    model.key = team.env["OPENAI_API_KEY"] = secret = "sk-rhubarb__crumble*1234"
    await team.start()
    ask = Call("ask", question="Which?", options=[secret])
    model.on("Fell", Call("request_approval", title=f"Use {secret}", details=""), ask, "Over.")
    await team.say("Fell it")
    await team.click(await team.post("Use", button="Approve"), "Approve")
    await team.post("Which?")
    await team.say("x" * 185 + secret)
    await team.post("Over.")
    await team.settled()
    assert not [text for post in chat.posts() for text in post.versions if "rhubarb" in text]


@on_slack
async def test_a_question_stays_with_its_person_when_another_speaks(team, chat, model):
    cy = chat.add_person("Cy")
    await team.start(follow_ups="steer")
    model.on("Plant", Call("ask", question="How deep?"), "Planted.")
    await team.say("Plant it", by=team.bob)
    await team.post("How deep?")
    await team.ask("Mind the cable", by=cy)
    await team.say("Two inches", by=team.bob)
    await team.post("Planted.")
    assert json.loads(model.requests[-1].results[0]) == {"answer": "Two inches"}
    assert "Mind the cable" in model.requests[-1].text


async def test_a_click_acknowledged_before_a_crash_acts_once(team, model):
    await team.start_process()
    model.models = set()
    notice = await team.ask("Prune the roses")
    model.models = {"test-model"}
    other = await team.new_thread()
    await team.busy(other)
    await team.click(notice, "Retry")
    await team.kill()
    await team.start()
    await team.post("Re: Prune the roses")
    await team.settled()
    assert team.texts(team.garden).count("Re: Prune the roses") == 1


async def test_a_card_that_no_approver_can_see_declines_at_once(team, chat, model):
    await team.start(dm_users=[team.id(team.bob)])
    await request(team, chat.dm(team.bob), team.bob)
    await team.post("nobody who may decide it")
    await team.post("Over.")
    assert verdicts(model) == [False]


@on_discord
async def test_a_card_draws_nobody_into_a_private_thread(team, chat, model):
    await team.start()
    aside = await chat.private_thread(team.garden, [team.ada, team.bob, chat.bot_id])
    await request(team, aside, team.bob)
    assert (await team.post("nobody who may decide it")).pinged == set()
    await team.post("Over.")

    await team.ask("I am here", aside)
    await request(team, aside, team.bob)
    assert (await team.post("", button="Approve")).pinged == {team.ada}


async def test_a_long_request_is_attached_whole_and_stop_expires_it(team, chat):
    await team.start()
    command = "echo ``` <!channel>\n" * 400
    await request(team, details=command)
    card = await team.post("only the start", button="Approve")
    [file] = await chat.until(lambda: [p.files for p in chat.posts() if p.files])
    assert file == {"request.txt": command.encode()}
    await team.say("!stop")
    await team.post("Stopped by Ada")
    await team.post("Expired")
    assert not [post for post in chat.posts() if "Approve" in post.buttons]
    assert card.pinged == {team.ada}


async def test_a_question_takes_a_button_or_the_next_message(team, model):
    await team.start()
    which = Call("ask", question="Which bed?", options=["North", "South"])
    model.on("Plant", which, Call("ask", question="How deep?"), "Planted.")
    await team.say("Plant it", by=team.bob)
    card = await team.post("Which bed?", button="South")
    assert card.pinged == {team.bob}
    await team.click(card, "South", team.bob)
    await team.post("How deep?")
    await team.say("Two inches", by=team.bob)
    await team.post("Planted.")
    await team.settled()
    assert [json.loads(r)["answer"] for r in model.requests[-1].results] == ["South", "Two inches"]
