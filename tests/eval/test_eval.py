"""The evaluation passes a model that acts, and fails one that only says that it did."""

import pytest

from tests.eval.cases import CASES
from tests.eval.trial import try_case
from tests.fakes.model import Call
from tests.harness.team import on_slack

RIGHT = {
    "remember": Call("remember", text="Bob is allergic to bees."),
    "daily": Call("save_automation", name="Tip", prompt="Post a tip.", schedule="0 8 * * *"),
    "file": Call("publish_artifact", path="beds.csv", content="north,beans"),
}


@on_slack
@pytest.mark.parametrize("name", RIGHT)
async def test_a_case_is_judged_by_what_was_done(team, model, name):
    [case] = [case for case in CASES if case.name == name]
    await team.start()
    model.on(case.request, f"I have done it: {case.request}")
    assert not (await try_case(team, case, 60)).passed
    model.on(case.request, RIGHT[name], "Done.")
    assert (await try_case(team, case, 60)).passed
