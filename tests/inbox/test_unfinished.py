"""What people are told when Roost does not get to the end of a message or a command."""

import asyncio

import pytest

from bot.inbox import arrivals
from bot.kernel import posts
from tests.fakes.model import Call
from tests.harness.minds import have_it
from tests.harness.team import on_slack


@on_slack
@pytest.mark.faults_logged
async def test_owners_hear_of_an_alert_that_could_not_be_taken(team, chat, monkeypatch):
    ci = chat.add_person("CI", bot=True)
    await team.start()
    watch = Call("save_automation", name="Triage", prompt="Why?", trigger="message", match="fail")
    await have_it(team, watch)
    monkeypatch.setattr(arrivals, "remember", lambda *_: 1 / 0)
    alert = await team.say("Build 7 failed", by=ci)
    told = await team.post("No automation that watches its channel", chat.dm(team.ada))
    assert chat.link(alert) in told.text


@on_slack
async def test_a_command_that_is_cut_off_says_that_it_may_have_worked(team, clock, monkeypatch):
    await team.start()
    answer_is_lost, loop = asyncio.Event(), asyncio.get_running_loop()
    monkeypatch.setattr(
        posts, "show_instead", lambda *_: loop.call_soon_threadsafe(answer_is_lost.set)
    )
    await team.say("!remind me in 3 hours to lock the shed")
    await team.soon(answer_is_lost)
    clock.advance(minutes=3)
    await team.post("It may have taken effect")
    assert "lock the shed" in (await team.ask("!remind")).text
