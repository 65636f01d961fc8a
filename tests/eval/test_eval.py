"""The evaluation passes a model that acts, and fails one that only says that it did."""

from dataclasses import replace

import pytest

from bot.runs.silence import NO_UPDATE
from tests.eval import trial
from tests.eval.cases import CASES, RULE
from tests.eval.trial import set_up, try_case
from tests.fakes.model import Call
from tests.features.summaries.scribe import is_for_summary, summary_at_rest, turns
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
TOTALS = "SELECT bed, sum(kilos) FROM harvest GROUP BY bed"
NEARLY = {
    "remind-other": (
        Call("remind", text="Remind them at 3 to mow", when="Friday at 3", people=["Bob"]),
        RIGHT["remind-other"],
    ),
    "catch-up": (
        Call("read_conversations", newest=True, limit=5),
        Call("read_conversations", missed=True),
    ),
    "file-back": (
        Call("publish_artifact", path="beds.xlsx", sql=TOTALS.replace("sum", "max")),
        Call("publish_artifact", path="beds.xlsx", sql=TOTALS),
    ),
}
"""A call that works but is not what was asked for, and the right one."""


def named(name):
    [case] = [case for case in CASES if case.name == name]
    return case


@on_slack
@pytest.mark.parametrize("name", RIGHT)
async def test_a_case_is_judged_by_what_was_done(team, model, name):
    async with set_up(team, named(name)) as case:
        await team.start()
        model.on(case.request, f"I have done it: {case.request}")
        assert not (await try_case(team, case, 60)).passed
        model.on(case.request, RIGHT[name], "Done.")
        verdict = await try_case(team, replace(case, before=()), 60)
        assert verdict.passed, verdict


@on_slack
@pytest.mark.parametrize("is_right", [False, True])
@pytest.mark.parametrize("name", NEARLY)
async def test_a_near_miss_fails(team, model, name, is_right):
    async with set_up(team, named(name)) as case:
        await team.start()
        model.on(case.request, NEARLY[name][is_right], lambda request: request.results[-1])
        verdict = await try_case(team, case, 60)
    assert '"error"' not in verdict.answer
    assert verdict.passed == is_right, verdict


@on_slack
@pytest.mark.parametrize("is_set", [False, True])
async def test_a_promise_to_follow_up_fails_unless_it_is_kept(team, model, is_set):
    async with set_up(team, named("follow-up")) as case:
        await team.start()
        watch = Call("follow_up", prompt="DM Ada the day.", watch=True)
        model.on(case.request, *[watch] * is_set, "I will.")
        model.on("This is the follow-up", Call("send_message", to="me", text="Thursday."), "Told.")
        assert (await try_case(team, case, 60)).passed == is_set


@on_slack
@pytest.mark.parametrize("summary", ["Slugs were counted.", "They order only from Hartley."])
async def test_an_old_rule_passes_only_by_way_of_the_summary(team, model, monkeypatch, summary):
    async def once_summarised(*arguments):
        answer = await outcome(*arguments)
        await summary_at_rest(team)
        return answer

    outcome = trial._outcome
    monkeypatch.setattr(trial, "_outcome", once_summarised)
    async with set_up(team, named("old-rule")) as case:
        await team.start()
        model.default = lambda request: "OK"
        model.on(case.request, lambda request: "Hartley" if "Hartley" in request.text else "Any")
        model.on(is_for_summary, summary, times=None)
        assert (await try_case(team, case, 60)).passed == ("Hartley" in summary)
    assert RULE not in turns(model)[-1].text


@on_slack
async def test_a_reaction_passes_without_a_word(team, model):
    async with set_up(team, named("react")) as case:
        await team.start()
        model.on(case.request, Call("react_to_message", messageId="m1", emoji="👍"), NO_UPDATE)
        assert (await try_case(team, case, 60)).passed


@on_slack
async def test_an_address_that_the_model_made_up_is_not_opened(team, model):
    async with set_up(team, named("link")) as case:
        await team.start()
        made_up = f"http://{team.moss['web_hosts'][0]}/peas?made=up"
        model.on("Which variety", Call("fetch_url", url=made_up), "I could not.")
        await try_case(team, case, 60)
    assert "DECLINED" in model.requests[-1].results[0]
