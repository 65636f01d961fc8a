"""Runs that go on from a safe point: after a card, a planned restart or a Retry."""

import json

import pytest
from aiohttp import web

from bot.config.models import KEY_VARIABLES
from bot.runs import views
from bot.runtimes.api.history import NO_RESULT, NOT_MADE, PENDING
from platforms.errors import Unsent
from store import runs
from store.engine import snapshots
from store.tables import Card
from tests.fakes.model import Call, Hold, Think
from tests.features.web.conftest import serve_site
from tests.harness.team import on_slack
from tests.runtimes.test_models_in_chat import MODELS

site = pytest.fixture(serve_site, name="site")
FELL = Call("request_approval", title="The oak", details="saw --at base")


def remind(text):
    return Call("remind", text=text, when="in 30 days")


async def reminders(team):
    return (await team.slash("/roost remind")).text


def is_approved(request):
    return any('"approved": true' in entry.text for entry in request.news)


async def parked_on_card(team, place=None, by=None):
    team.model.on("Fell", FELL, "Felled.")
    asked = await team.say("Fell it", place, by)
    card = await team.post("The oak", place, button="Approve")
    await team.post("Waiting for a decision", place, button="Stop")
    return asked, card


async def test_a_card_holds_no_slot_and_outlasts_a_kill_and_a_day(team, model, clock):
    await team.start_process(parallel_runs=1)
    model.on("Fell", ["Marking it.", remind("Stack the logs"), FELL], "Felled.")
    await team.say("Fell it")
    card = await team.post("The oak", button="Approve")
    reply = await team.post("Marking it.", button="Stop")
    thread = await team.new_thread()
    await team.ask("Me too", thread)
    await team.kill()
    clock.advance(days=1)

    await team.start()
    assert "Re: And me" in (await team.ask("And me", thread)).text
    await team.click(card, "Approve")
    assert await team.post("Felled.") is reply
    await team.settled()
    assert reply.text.count("Marking it.") == 1
    assert "after a wait" in model.requests[-1].prompt
    assert json.loads(model.requests[-1].results[1])["approved"]
    assert (await reminders(team)).count("Stack the logs") == 1


async def test_a_message_passes_a_pending_call_and_the_decision_waits_for_it(team, model):
    await team.start(parallel_runs=2)
    _, card = await parked_on_card(team)
    hold = await team.busy()
    assert PENDING in model.requests[-1].text
    await team.click(card, "Approve")
    await team.stored(
        lambda tx: any(not run.not_before and run.safe_point for run in runs.all_under_way(tx))
    )
    assert len(model.requests) == 2
    hold.release()
    await team.post("Felled.")
    last = model.requests[-1]
    assert "Done at last." in last.text
    assert json.loads(last.results[0])["approved"]


@on_slack
async def test_a_card_expires_after_three_days(team, model, clock):
    await team.start()
    _, card = await parked_on_card(team)
    clock.advance(days=2, hours=23)
    await team.ask("Still there?")
    assert "Approve" in card.buttons
    clock.advance(hours=1)
    await team.post("Felled.")
    await team.post("Expired after three days")
    assert not json.loads(model.requests[-1].results[0])["approved"]


@on_slack
@pytest.mark.parametrize("cause", ["deletion", "new", "block"])
async def test_a_parked_run_that_may_not_go_on_sends_nothing_more(team, chat, model, cause):
    await team.start()
    asked, card = await parked_on_card(team, by=team.bob)
    match cause:
        case "deletion":
            await chat.delete(asked)
        case "new":
            await team.say("!new")
        case "block":
            await team.slash(f"/roost block {chat.mention(team.bob)}")
    await team.post("Stopped by")
    await team.settled()
    assert not card.buttons
    assert len(model.requests) == 1


@on_slack
@pytest.mark.parametrize("loss", ["member", "channel", "author"])
async def test_a_yes_does_nothing_for_an_asker_who_is_no_longer_let_in(team, chat, model, loss):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    if loss == "author":
        save = Call("save_automation", name="Oaks", prompt="Cut one.", schedule="every 1h")
        model.on("Hourly", save, "Saved.")
        await team.ask("Hourly, please", shed, by=team.bob)
        model.on("Cut one.", FELL, "Felled.")
        team.clock.advance(minutes=61)
        card = await team.post("The oak", shed, button="Approve")
    else:
        _, card = await parked_on_card(team, shed, by=team.bob)
    asked = len(model.requests)
    if loss == "channel":
        await team.restart(home=[team.id(team.garden)])
        team.clock.advance(days=3)
    else:
        await team.restart(members=[team.id(team.ada)])
        await team.click(card, "Approve")
    await team.stored(lambda tx: not runs.all_under_way(tx))
    assert len(model.requests) == asked


@on_slack
async def test_a_yes_for_tomorrow_does_not_count_for_another_day(team, chat, model, clock):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    when = {"schedule": "tomorrow at 3pm", "to": "#shed"}
    model.on("Later", Call("save_automation", name="Oaks", prompt="Count.", **when), "Saved.")
    await team.say("Later, please")
    card = await team.post("Oaks", button="Approve")
    clock.advance(days=1)
    await team.click(card, "Approve")
    await team.post("Oaks", button="Approve", other_than=[card])
    assert len(model.requests) == 1


@on_slack
@pytest.mark.parametrize("provider", ["anthropic", "openai", "google"])
async def test_each_provider_takes_a_call_that_another_turn_has_passed(team, model, provider):
    model.models.add(MODELS[provider])
    team.env[KEY_VARIABLES[provider]] = model.key
    await team.start(provider=provider, model=MODELS[provider], base_url=model.url_for(provider))
    model.on("Fell", [Think("Ask first."), remind("Stack"), FELL, remind("Sweep")])
    await team.say("Fell it")
    card = await team.post("The oak", button="Approve")
    await team.ask("Still there?")
    model.on(is_approved, "Felled.")
    await team.click(card, "Approve")
    await team.post("Felled.")
    assert "Re: Again" in (await team.ask("Again")).text
    assert len(model.requests) == 4
    listed = await reminders(team)
    assert (listed.count("Stack"), listed.count("Sweep")) == (1, 1)


@on_slack
async def test_a_pending_call_is_made_once_after_its_session_has_filled_up(team, model):
    await team.start(context_budget=8_000)
    _, card = await parked_on_card(team)
    model.default = lambda request: "Noted."
    for number in range(4):
        await team.ask(f"Entry {number}: " + "oak ash elm " * 600)
    await team.post("Not everything fitted")
    model.on(is_approved, "Felled.")
    await team.click(card, "Approve")
    await team.post("Felled.")
    [resumed] = filter(is_approved, model.requests)
    assert "Fell it" in resumed.text and len(resumed.results) == 1


async def test_a_run_that_has_lost_reach_while_parked_ends(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    await team.ask("The key is under the pot", shed)
    model.on("Fell", Call("read_conversations", query="pot"), FELL, "Felled.")
    await team.say("Fell it")
    card = await team.post("The oak", button="Approve")
    assert "under the pot" in model.requests[-1].results[0]
    await team.stop()
    await chat.set_private(shed, True, deliver=False)
    await chat.leave(team.bob, shed, deliver=False)
    team.clock.advance(days=1)
    await team.start()
    await team.click(card, "Approve")
    await team.post("Stopped by a change in who may see")
    assert len(model.requests) == 3


@on_slack
async def test_a_yes_no_longer_counts_from_someone_who_has_lost_the_right(team, model):
    await team.start()
    _, card = await parked_on_card(team)
    await team.restart(owners=[team.id(team.bob)])
    await team.click(card, "Approve")
    again = await team.post("The oak", button="Approve", other_than=[card])
    assert again.pinged == {team.bob}
    assert len(model.requests) == 1


@on_slack
async def test_a_no_holds_even_if_the_call_would_now_need_no_consent(team, model):
    await team.start(editors=[team.id(team.ada)])
    model.on("Nag", Call("remind", text="Weed", when="every 2 days"), "Over.")
    await team.say("Nag us", by=team.bob)
    card = await team.post("Weed", button="Decline")
    await team.restart(editors=[team.id(team.ada), team.id(team.bob)])
    await team.click(card, "Decline")
    await team.post("Over.")
    assert json.loads(model.requests[-1].results[0])["error"] == "DECLINED"


@on_slack
async def test_a_relative_time_is_not_asked_about_twice(team, model, clock):
    await team.start(editors=[team.id(team.ada)])
    model.on("Nag", Call("remind", text="Weed", when="every 48 hours"), "Over.")
    await team.say("Nag us", by=team.bob)
    card = await team.post("Weed", button="Approve")
    clock.advance(minutes=50)
    await team.click(card, "Approve")
    await team.post("Over.")
    assert "id" in json.loads(model.requests[-1].results[0])


async def slow_page(site):
    """The address of a page that answers once its hold is released, and that hold."""
    hold = Hold()

    async def page(request):
        await hold.wait()
        return web.Response(text="Sow in March.")

    site.pages["/slow"] = page
    return f"{site.url}/slow", hold


async def test_sigterm_meets_eight_runs_and_all_finish_with_nothing_doubled(
    team, chat, model, site
):
    url, fetching = await slow_page(site)
    await team.start_process(parallel_runs=8, follow_ups="steer", web_hosts=[site.host])
    holds = [Hold() for _ in range(4)]
    scripts = {
        "Silent": [[holds[0], "Never."]],
        "Writing": [["Half a tho", holds[1], "ught."]],
        "Acted": [["Noting it.", remind("Water")], [holds[2], "Never."]],
        "Steered": [[holds[3], "Never."]],
        "Calling": [[Call("fetch_url", url=url), remind("Mulch")], "Finished."],
        "Approval": [FELL, "Finished."],
        "Question": [Call("ask", question="How deep?"), "Finished."],
        "Plan": ["First dig."],
    }
    threads = {name: await team.new_thread() for name in scripts}
    await team.ask("!mode plan", threads["Plan"])
    for name, script in scripts.items():
        model.on(f"Job {name}", *script)
        await team.say(f"{chat.mention(chat.bot_id)} Job {name} {url}", threads[name])
    for hold in (*holds, fetching):
        await team.soon(hold.reached)
    await team.say("And the pipe", threads["Steered"])
    writing = await team.post("Half a", threads["Writing"], button="Stop")
    cards = [await team.post("", threads[name], button="Approve") for name in ("Approval", "Plan")]
    await team.post("How deep?", threads["Question"])

    team.process.terminate()
    await team.post("Paused for a restart", threads["Silent"], button="Stop")
    fetching.release()
    assert await team.process.wait() == 0
    await chat.until(lambda: not chat.connections)
    team.process = None
    model.default = lambda request: "Finished."
    await team.start()
    for card in cards:
        await team.click(card, "Approve")
    await team.say("Two inches", threads["Question"])
    replies = {name: await team.post("Finished.", thread) for name, thread in threads.items()}
    await team.settled()

    assert replies["Writing"] is writing and "Half" not in writing.text
    assert "Went on after a restart" in writing.text
    assert replies["Acted"].text.count("Noting it.") == 1
    assert any("And the pipe" in request.prompt for request in model.requests)
    assert not [post for post in chat.posts() if {"Retry", "Stop"} & post.buttons.keys()]
    assert site.requests == ["/slow"]
    listed = await reminders(team)
    assert (listed.count("Water"), listed.count("Mulch")) == (1, 1)


async def test_a_retry_after_a_kill_goes_on_from_the_last_saved_step(team, model, site):
    url, fetching = await slow_page(site)
    await team.start_process(web_hosts=[site.host])
    model.on("Sow", [remind("Water"), Call("fetch_url", url=url), remind("Mulch")])
    await team.say(f"Sow by {url}")
    await team.soon(fetching.reached)
    await team.kill()
    await team.start()
    notice = await team.post("has not run it again", button="Retry")
    assert len(model.requests) == 1

    model.on("This is a retry", "Sown.")
    await team.click(notice, "Retry")
    await team.post("Sown.")
    made, unknown, unmade = (e.text for e in model.requests[-1].entries if e.kind == "result")
    assert "shownUnderYourReply" in made
    assert (unknown, unmade) == (NO_RESULT, NOT_MADE)
    assert site.requests == ["/slow"]


@on_slack
async def test_an_automation_shows_one_card_at_a_time(team, model, clock):
    await team.start()
    await team.use("save_automation", name="Oaks", prompt="Fell one.", schedule="every 1h")
    model.on("Fell one.", FELL, "Over.", times=2)
    clock.advance(minutes=61)
    first = await team.post("The oak", button="Approve")
    clock.advance(hours=1)
    await team.stored(lambda tx: runs.queued_in(tx, runs.all_under_way(tx)[0].conversation_id))
    clock.advance(minutes=15)
    await team.post("The oak", button="Approve", other_than=[first])
    assert "held up other work" in first.text


@on_slack
async def test_a_purge_ends_a_parked_run_that_had_read_the_persons_words(team, model):
    await team.start()
    await team.ask("My gate code is 4711", by=team.bob)
    await parked_on_card(team)
    await team.stop()
    purge = await team.cli("purge", "--user", team.id(team.bob), "--yes")
    assert purge.code == 0, purge.err
    await team.start()
    await team.post("Stopped by the deletion")
    await team.settled()
    assert len(model.requests) == 2


async def test_a_card_loses_its_buttons_though_it_is_erased_after_a_failed_edit(team, monkeypatch):
    async def failing(place, id, post):
        if "The oak" in post.text:
            raise Unsent("It is busy.", 0.1)
        await edit(place, id, post)

    await team.start()
    asked, card = await parked_on_card(team)
    platform = team.roost.platforms[team.chat.name]
    edit = platform.edit
    monkeypatch.setattr(platform, "edit", failing)
    await team.chat.delete(asked)
    await team.post(views.CARD_ERASED)
    assert not card.buttons and "The oak" not in card.text
    assert not await team.read(snapshots.every, Card)
