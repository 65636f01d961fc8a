"""A conversation outgrows its budget, and keeps what matters."""

import os
import re
from itertools import pairwise

import pytest
from sqlmodel import select

from bot.runtimes.summarising import SUMMARY_HEADING
from store import spending
from store.summaries import Summary
from tests.fakes.model import Call, Fail, Hold
from tests.features.summaries.scribe import (
    FILLER,
    is_for_summary,
    roll_over,
    summarise,
    summary_at_rest,
    summary_requests,
    take_notes,
    talk_until,
    turns,
)
from tests.harness.team import on_slack

BUDGET = 8_000
PRINTER = "RULE printer: the cap is 80k, and never use Inkwell."
TURNS = int(os.environ.get("ROOST_TEST_TURNS", "60"))


@pytest.fixture(autouse=True)
def scribe(model):
    take_notes(model)


@on_slack
@pytest.mark.timeout(max(300, TURNS * 2))
async def test_a_long_conversation_keeps_its_rules_within_its_budget(team, model):
    await team.start(context_budget=BUDGET)
    await team.use("roost_add_to_note", text="\n\n".join([FILLER] * 8))
    planted = {}
    for turn in range(TURNS):
        text = f"Turn {turn}. {FILLER}"
        if turn % 25 == 2:
            text += (rule := f"RULE r{turn}: never sow in bed {turn}.")
            planted[rule] = len(turns(model))
        text += {3: "TASK fence: open.", 20: "TASK fence: finished."}.get(turn, "")
        if turn == 20:
            finished_at = len(turns(model))
        if turn % 7 == 5:
            # Turns come faster here than summaries do, which would leave a result too little room.
            await summary_at_rest(team)
            model.on(
                lambda request, n=turn: request.prompt.endswith(f"Read {n}"),
                Call("roost_read_note"),
                "Noted.",
            )
            text += f"Read {turn}"
        assert (await team.ask(text)).text.startswith("Noted.")

    asked = turns(model)
    assert len(summary_requests(model)) >= TURNS // 20
    results = [result for request in asked for result in request.results]
    assert results
    assert all(result.count(FILLER.strip()) == 8 for result in results[1:])
    for rule, since in planted.items():
        assert [request.text for request in asked[since:] if rule not in request.text][:1] == []
    for request in asked[finished_at:]:
        assert re.findall(r"TASK fence: (\w+)", request.text)[-1] == "finished"
    assert max(request.tokens for request in model.requests) <= BUDGET
    assert not any(request.unpaired_call() for request in model.requests)
    assert not any("⚠️" in text or "Context" in text for text in team.texts())
    bodies = [request.body["messages"] for request in asked]
    uncached = sum(after[: len(before)] != before for before, after in pairwise(bodies))
    assert uncached < len(asked) / 5

    await summary_at_rest(team)
    spent = await team.read(spending.total, spending.Counted(team.roost.agents.named("moss").id))
    assert spent.tokens > sum(request.tokens for request in model.requests)
    assert "summary:" in (await team.ask("!usage")).text


async def test_nobody_waits_for_a_summary_and_no_request_overflows_meanwhile(team, model):
    hold = Hold()
    model.on(is_for_summary, [hold, f"Summary. {PRINTER}"])
    await team.start(context_budget=BUDGET)
    await team.ask(PRINTER)
    await talk_until(team, hold.reached.is_set)
    reply = await talk_until(team, lambda: "is shortened" in turns(model)[-1].text)
    assert "Not everything fitted" in reply.text
    hold.release()
    await summary_at_rest(team)
    assert "⚠️" not in (await team.ask("Which printer?")).text
    assert SUMMARY_HEADING in turns(model)[-1].prompt
    assert all(PRINTER in request.text for request in turns(model))
    assert max(request.tokens for request in model.requests) <= BUDGET


@on_slack
async def test_a_failed_summary_is_owned_up_to_and_given_once_it_works(team, model):
    is_down = True
    model.on(lambda request: is_down and is_for_summary(request), Fail(400), times=None)
    await team.start(context_budget=BUDGET)
    await team.ask(PRINTER)
    assert PRINTER not in (await roll_over(team)).text
    assert "could not summarise" in team.texts()[-1]
    await summary_at_rest(team)
    is_down = False
    await team.ask("Again")
    await summary_at_rest(team)
    await team.ask("Which printer?")
    assert PRINTER in turns(model)[-1].prompt
    await team.ask("Thanks")
    assert PRINTER not in turns(model)[-1].prompt


@on_slack
async def test_a_kill_while_summarising_loses_nothing(team, model):
    hold = Hold()
    model.on(is_for_summary, [hold, "Never finished."])
    await team.start_process(context_budget=BUDGET)
    await team.ask(PRINTER)
    await talk_until(team, hold.reached.is_set)
    await team.kill()
    await team.start()
    assert PRINTER in await summary_at_rest(team)
    assert PRINTER in (await roll_over(team)).prompt


@on_slack
async def test_what_a_tool_found_outlasts_its_session(team, model):
    await team.start(context_budget=BUDGET)
    await team.use("roost_add_to_note", text="FOUND price: 12 euros at seeds-example.")
    await team.ask("!new")
    await team.use("roost_read_note")
    assert "FOUND price: 12 euros" in (await roll_over(team)).prompt
    await team.ask("!new")
    await team.ask("Afresh")
    assert "FOUND" not in turns(model)[-1].prompt


@on_slack
async def test_work_that_waits_on_a_card_holds_up_no_summary_and_is_finished_in_it(team, model):
    await team.start(context_budget=BUDGET)
    fell = Call("request_approval", title="The oak", details="saw --at base")
    model.on("TASK oak", fell)
    await team.say("TASK oak: open.")
    card = await team.post("The oak", button="Approve")
    await team.post("Waiting for a decision", button="Stop")
    assert "> TASK oak: open." in (await roll_over(team)).prompt
    model.on(lambda request: "approved" in "".join(request.results), "TASK oak: finished.")
    await team.click(card, "Approve")
    await team.post("TASK oak: finished.")
    assert await summary_at_rest(team) == "Summary.\nTASK oak: finished."


@on_slack
async def test_no_summary_is_bought_beyond_the_days_limit(team, model, clock):
    hold = Hold()
    model.on(is_for_summary, [hold, "Summary."])
    await team.start(context_budget=BUDGET)
    await talk_until(team, hold.reached.is_set)
    await team.restart(daily_tokens=1_000)
    assert await summary_at_rest(team) == ""
    assert len(summary_requests(model)) == 1


@on_slack
async def test_a_coding_runtimes_new_session_gets_the_summary_and_can_rebuild_it(team, model):
    pytest.importorskip("claude_agent_sdk")
    await team.start(context_budget=BUDGET)
    said = await team.say(PRINTER)
    await team.post("Noted.")
    await roll_over(team)
    team.env["ANTHROPIC_API_KEY"] = model.key
    model.on(lambda request: "You keep the running summary" in request.system, summarise, times=9)
    await team.restart(runtime="claude", provider="anthropic", base_url=model.anthropic_url)
    await team.ask("Which printer?")
    assert PRINTER in model.requests[-1].prompt

    await team.chat.delete(said)
    await team.stored(lambda tx: "Inkwell" not in tx.exec(select(Summary.text)).one())
    summary = await summary_at_rest(team)
    assert summary.startswith("Summary.")
    assert "Inkwell" not in summary


async def test_the_meter_shows_in_the_preview_details_and_status_alone(team, model):
    await team.start(context_budget=BUDGET)
    await team.ask(FILLER * 16)
    hold = await team.busy(partial="Digging")
    await team.post("% full", button="Stop")
    hold.release()
    reply = await team.post("Done at last.")
    assert "Context" not in reply.text
    status = (await team.ask("!status")).text
    percent = int(re.search(r"Context (\d+)% full", status)[1])
    assert abs(percent - 100 * model.requests[-1].tokens // BUDGET) <= 1
    await team.told(await team.click(reply, "Details"), f"Context {percent}% full")
