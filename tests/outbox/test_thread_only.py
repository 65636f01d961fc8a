"""A Slack channel in which the bot may only reply in threads."""

import pytest

from tests.fakes.model import Call
from tests.harness.team import on_slack

pytestmark = on_slack


@pytest.fixture(autouse=True)
def thread_only(team, chat):
    chat.state.channel(team.garden.channel).thread_only = True


async def test_cards_and_answers_go_under_the_question(team, chat, model):
    await team.start()
    model.on("Fell", Call("request_approval", title="Oak", details="saw"), "Felled.")
    thread = await chat.thread(await team.say("Fell the oak"))
    await team.click(await team.post("saw", thread, button="Approve"), "Approve")
    await team.post("Felled.", thread)

    thread = await chat.thread(await team.say("And the ash?"))
    await team.post("Re: And the ash?", thread)
    await team.ask("Why?", thread)
    assert "Re: And the ash?" in model.requests[-1].text
    await team.settled()
    assert not chat.posts(chat.dm(team.ada))


async def test_a_typed_command_is_answered_under_it(team, chat):
    await team.start()
    await team.post("No automations", await chat.thread(await team.say("!automations")))
