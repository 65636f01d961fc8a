"""The evaluation passes a model that acts, and fails one that only says that it did."""

from dataclasses import replace

import pytest

from tests.eval.cases import CASES
from tests.eval.trial import set_up, try_case
from tests.fakes.model import Call
from tests.harness.team import on_slack

RIGHT = {
    "remember": Call("remember", text="Bob is allergic to bees."),
    "daily": Call("save_automation", name="Tip", prompt="Post a tip.", schedule="0 8 * * *"),
    "file": Call("publish_artifact", path="beds.csv", content="north,beans"),
    "todo-tick": Call("update_todo", text="Fix the gate", done=True),
    "todo-owner": Call("update_todo", text="Order compost", owner="Bob"),
    "remind": Call("remind", text="Shut the tap", when="in 20 minutes"),
    "remind-other": Call("remind", text="Mow", when="Friday at 3", people=["Bob"]),
    "send-channel": Call("send_message", text="The mower is back.", to="#shed"),
}


@on_slack
@pytest.mark.parametrize("name", RIGHT)
async def test_a_case_is_judged_by_what_was_done(team, model, name):
    [chosen] = [case for case in CASES if case.name == name]
    async with set_up(team, chosen) as case:
        await team.start()
        model.on(case.request, f"I have done it: {case.request}")
        assert not (await try_case(team, case, 60)).passed
        model.on(case.request, RIGHT[name], "Done.")
        verdict = await try_case(team, replace(case, before=()), 60)
        assert verdict.passed, verdict


@on_slack
async def test_an_address_that_the_model_made_up_is_not_opened(team, model):
    [chosen] = [case for case in CASES if case.name == "link"]
    async with set_up(team, chosen) as case:
        await team.start()
        made_up = f"http://{team.moss['web_hosts'][0]}/peas?made=up"
        model.on("Which variety", Call("fetch_url", url=made_up), "I could not.")
        await try_case(team, case, 60)
    assert "DECLINED" in model.requests[-1].results[0]
