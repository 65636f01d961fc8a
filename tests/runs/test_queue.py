"""Waiting, steering, stopping, timing out and retrying."""

import asyncio
import re
from datetime import timedelta
from functools import partial

from bot.base.redaction import Redactor
from bot.executor.stream import Stream
from bot.runs import queue
from bot.runtimes.api.runtime import ApiRuntime
from bot.runtimes.protocol import NotReady, ToolFinished, ToolStarted
from store import conversations, runs
from store.tables import Run
from tests.fakes.model import Call, Drop, Fail, Hold, Think
from tests.harness.team import on_slack
from tests.harness.waits import queued


async def test_messages_sent_while_busy_form_one_batch_in_order(team, model):
    await team.start()
    hold = await team.busy()
    for text in ("apples", "beans", "chard"):
        await team.say(text)
    await queued(team, 3)
    hold.release()
    await team.post("Re: chard")
    said = [line for line in model.requests[-1].prompt.splitlines() if line.isalpha()]
    assert said == ["apples", "beans", "chard"]
    assert len(model.requests) == 2


async def test_a_wait_is_visible_and_its_messages_can_change(team, chat, model, clock):
    await team.start()
    a, b = await team.new_thread(), await team.new_thread()
    hold = await team.busy(a, partial="Digging")
    kept = await team.say(f"{chat.mention(chat.bot_id)} Sow peas", b)
    dropped = await team.say("Never mind", b)
    await queued(team, 2)
    clock.advance(seconds=6)
    card = await team.post("2 messages queued, position 1", b, button="Edit")
    assert "Steer" not in card.buttons
    await chat.until(lambda: ("⏳", chat.bot_id) in kept.reactions)

    await chat.edit(kept, "Sow lentils")
    await chat.delete(dropped)
    await queued(team, 1)
    hold.release()
    await team.post("Re: Sow lentils", b)
    assert "Never mind" not in model.requests[-1].text
    await chat.until(lambda: card.deleted and not kept.reactions)


async def test_the_queue_command_edits_and_deletes(team, chat, model):
    await team.start()
    hold = await team.busy()
    await team.say("Sow peas")
    await team.say("Sow weeds", by=team.bob)
    await queued(team, 2)
    mine = (await team.told(await team.slash("/roost queue", by=team.bob), "weeds")).messages[0]
    await team.told(await team.click(mine, "Delete", team.bob), "Taken out")
    await team.told(await team.click(mine, "Delete", team.bob), "author, or an owner")

    card = (await team.slash("/roost queue")).messages[0]
    form = (await team.click(card, "Edit")).form
    assert form.fields == {"text": "Sow peas"}
    await chat.submit(team.ada, form, {"text": "Sow lentils"})
    hold.release()
    await team.post("Re: Sow lentils")
    assert "weeds" not in model.requests[-1].text
    await team.told(await team.click(card, "Steer"), "expired")


async def test_with_several_queued_edit_and_delete_ask_which(team, chat, model):
    await team.start()
    hold = await team.busy()
    for text in ("Sow peas", "Sow weeds", "Sow kale"):
        await team.say(text)
    await queued(team, 3)
    card = (await team.told(await team.slash("/roost queue"), "kale")).messages[0]

    async def pick(button, text):
        which = (await team.told(await team.click(card, button), "Which")).messages[0]
        return await chat.pick(team.ada, which, f"Message to {button.lower()}", text)

    await team.told(await pick("Delete", "Sow weeds"), "Taken out")
    await chat.submit(team.ada, (await pick("Edit", "Sow kale")).form, {"text": "Sow lentils"})
    hold.release()
    await team.post("Re: Sow lentils")
    assert re.findall(r"Sow (\w+)", model.requests[-1].prompt) == ["peas", "lentils"]


async def test_a_follow_up_steers_and_stop_elsewhere_leaves_it_running(team, chat, model, clock):
    await team.start()
    a, b = await team.new_thread(), await team.new_thread()
    hold = await team.busy(a, partial="Digging. ")
    await team.post("Digging", a, button="Stop")
    await team.say("Wait your turn", b)
    await team.say("Deeper, please", a)
    await queued(team, 2)
    clock.advance(seconds=6)
    await team.click(await team.post("queued", a, button="Steer"), "Steer")
    await queued(team, 1)

    await team.say("!stop", b)
    await team.post("Stopped by Ada", b, button="Retry")
    assert not hold.abandoned.is_set()
    hold.release()
    await team.settled()
    [reply] = chat.posts(a)
    assert "Digging" in reply.text
    assert "Re: Deeper, please" in reply.text
    assert not [request for request in model.requests if "Wait your turn" in request.text]


@on_slack
async def test_follow_ups_can_steer_at_once(team):
    await team.start(follow_ups="steer")
    hold = await team.busy()
    await team.say("Deeper, please")
    await team.steered("Deeper, please")
    hold.release()
    await team.settled()
    [reply] = team.texts()
    assert "Re: Deeper, please" in reply


@on_slack
async def test_a_steer_that_comes_too_late_stays_queued_and_changes_no_requester(
    team, model, monkeypatch
):
    offered = asyncio.Event()

    async def too_late(self, run_id, prompt):
        offered.set()
        return False

    monkeypatch.setattr(ApiRuntime, "steer", too_late)
    await team.start(follow_ups="steer")
    hold = await team.busy(partial="Half a thought", then=Drop())
    await team.say("Deeper, please", by=team.bob)
    await team.soon(offered)
    await queued(team, 1)
    hold.release()
    assert (await team.post("", button="Retry")).pinged == {team.ada}
    await team.post("Re: Deeper, please")


@on_slack
async def test_a_members_stop_leaves_other_peoples_queued_messages(team, model):
    await team.start()
    hold = await team.busy(await team.new_thread())
    await team.say("Sow peas")
    await team.say("Sow weeds", by=team.bob)
    await team.say("!stop", by=team.bob)
    notice = await team.post("Stopped by Bob", button="Retry")
    hold.release()
    await team.post("Re: Sow peas")
    assert "Re: Sow weeds" not in team.texts()
    await team.click(notice, "Retry", team.bob)
    await team.post("Re: Sow weeds")


async def test_stop_keeps_partial_text_and_an_old_button_stops_nothing(team, chat, model):
    await team.start()
    hold = await team.busy(partial="Half a thought")
    reply = await team.post("Half a thought", button="Stop")
    button = reply.buttons["Stop"]
    await team.told(await team.click(reply, "Stop", team.bob), "Only the person who asked")
    await team.click(reply, "Stop")
    await team.post("Stopped by Ada", button="Retry")
    await team.soon(hold.abandoned)
    assert "Half a thought" in reply.text
    assert "Partial" in reply.text

    newer = await team.busy(text="hello")
    await team.told(await team.click(reply, "Stop", action=button), "expired")
    newer.release()
    await team.post("Done at last.")


async def test_a_stalled_model_times_out_and_frees_the_queue(team, model, clock):
    await team.start()
    await team.busy(partial="Half a thought")
    reply = await team.post("Half a thought", button="Stop")
    await team.say("Anyone there?")
    await queued(team, 1)
    clock.advance(minutes=10)
    notice = await team.post("ten minutes", button="Retry")
    assert notice.pinged == {team.ada}
    assert "Partial" in reply.text
    await team.post("Re: Anyone there?")
    assert "new session" in notice.text
    assert "> Half a thought" in model.requests[-1].prompt


async def test_a_failed_run_is_retried_once_and_only_when_asked(team, chat, model):
    await team.start()
    model.on("Prune", ["First the", Drop()])
    await team.say("Prune the roses")
    notice = await team.post("", button="Retry")
    button = notice.buttons["Retry"]
    assert len(model.requests) == 1

    await team.restart()
    await team.click(notice, "Retry")
    await team.post("Re: Prune the roses")
    await team.told(await team.click(notice, "Retry", action=button), "already")
    assert "nothing to retry" in (await team.ask("!retry")).text
    assert len(model.requests) == 2


async def test_retry_goes_when_its_message_is_deleted(team, chat, model):
    await team.start()
    model.on("Prune", Fail(400))
    said = await team.say("Prune the roses")
    notice = await team.post("", button="Retry")
    await chat.delete(said)
    await chat.until(lambda: "Retry" not in notice.buttons)


@on_slack
async def test_a_notice_says_what_is_wrong_with_the_model(team, model):
    await team.start()
    model.key = "another-key"
    assert "OPENAI_API_KEY" in (await team.ask("One")).text
    model.key, model.models = team.env["OPENAI_API_KEY"], {"other-model"}
    assert "test-model" in (await team.ask("!retry")).text
    await model.__aexit__()
    assert "reach" in (await team.ask("Two")).text


async def test_the_reply_shows_activity_and_details(team, chat, model, clock):
    await team.start()
    thinking = Hold()
    model.on(
        "Ponder",
        Fail(429, retry_after=0),
        [Think("Weighing the soil"), thinking, Call("read_conversations")],
        "Pondered.",
    )
    await team.say("Ponder this")
    reply = await team.post("Weighing the soil", button="Stop")
    clock.advance(minutes=2)
    thinking.release()
    assert (await team.post("is ready")).pinged == {team.ada}
    assert reply.text == "Pondered."
    details = await team.told(await team.click(reply, "Details"), "Ponder this")
    assert "Tokens" in details.text


@on_slack
async def test_parallel_runs_never_share_a_conversation(team, model):
    await team.start(parallel_runs=2)
    a, b = await team.new_thread(), await team.new_thread()
    first = await team.busy(a)
    await team.say("Next in A", a)
    await team.ask("Meanwhile in B", b)
    assert not [request for request in model.requests if "Next in A" in request.text]
    first.release()
    await team.post("Re: Next in A", a)


async def test_a_tool_stays_bound_to_its_own_thread(team, chat, model):
    await team.start(parallel_runs=2)
    a, b = await team.new_thread(), await team.new_thread()
    hold = Hold()
    model.on("Write", [hold, Call("publish_artifact", path="plan.txt", content="Dig")], "Sent.")
    await team.say("Write it up", a)
    await team.soon(hold.reached)
    await team.ask("Hello from B", b)
    hold.release()
    await team.settled()
    assert [post.place for post in chat.posts() if post.files] == [a]


@on_slack
async def test_limits_refuse_visibly(team, model, monkeypatch):
    monkeypatch.setattr(queue, "MAX_IN_CONVERSATION", 2)
    monkeypatch.setattr(queue, "MAX_MESSAGE", 100)
    await team.start()
    hold = await team.busy()
    await team.say("x" * 101)
    await team.post("the limit is 100")
    for text in ("one", "two", "three"):
        await team.say(text)
    assert (await team.post("already waiting")).pinged == {team.ada}
    hold.release()
    await team.post("Re: two")


@on_slack
async def test_daily_tokens_warn_the_owners_and_then_refuse(team, chat, model, clock):
    await team.start(daily_tokens=100)
    await team.ask("One", by=team.bob)
    await team.post("of today's 100 tokens", chat.dm(team.ada))
    assert "daily_tokens" in (await team.ask("Two", by=team.bob)).text
    usage = (await team.slash("/roost usage")).text
    assert "Bob" in usage
    assert "chat" in usage
    clock.advance(days=1)
    await team.say("!retry")
    await team.post("Re: Two")


@on_slack
async def test_a_batch_stops_at_its_size_and_the_rest_is_the_next_run(team, model):
    await team.start(context_budget=200_000)
    hold = await team.busy()
    for crop in ("kale", "leek", "pea"):
        await team.say(f"{'.' * 15_000}\nSow {crop}")
    hold.release()
    await team.post("Re: Sow pea")
    assert [re.findall(r"(?m)^Sow (\w+)", each.prompt) for each in model.requests[1:]] == [
        ["kale", "leek"],
        ["pea"],
    ]


@on_slack
async def test_chat_goes_first_until_other_work_has_waited_ten_minutes(team, clock):
    await team.start()
    now, waits = clock.now(), {"reflection": 10, "automation": 9, "chat": 1}
    waiting = [Run(kind=k, queued_at=now - timedelta(minutes=m)) for k, m in waits.items()]
    order = [run.kind for run in queue.in_order(team.roost, now, waiting)]
    assert order == ["reflection", "chat", "automation"]


@on_slack
async def test_an_agents_whole_queue_has_a_limit(team, monkeypatch):
    monkeypatch.setattr(queue, "MAX_FOR_AGENT", 1)
    await team.start()
    thread = await team.new_thread()
    await team.busy()
    await team.say("One")
    await team.say("Two", thread)
    await team.post("already waiting for this agent", thread)


@on_slack
async def test_conversations_take_turns_by_their_oldest_message(team, model):
    await team.start()
    a, b = await team.new_thread(), await team.new_thread()
    hold = await team.busy()
    for text, place in (("kale", b), ("leek", a), ("pea", b)):
        await team.say(f"Sow {text}", place)
    await team.stored(lambda tx: not conversations.pending(tx, "slack"))
    hold.release()
    await team.settled()
    sown = [re.findall(r"(?m)^Sow (\w+)", each.prompt) for each in model.requests[1:]]
    assert sown == [["kale", "pea"], ["leek"]]


@on_slack
async def test_a_run_has_the_least_rights_of_its_batch_and_its_steers(team, model):
    def owners_alone(tx):
        return [run.by_owner for run in runs.all_active(tx)]

    await team.start()
    first, second = await team.busy(), Hold()
    await team.say("Mine too", by=team.bob)
    model.on("Rake", [second, "Raked."])
    await team.say("Rake")
    first.release()
    await team.soon(second.reached)
    assert await team.read(owners_alone) == [False]

    await team.restart(follow_ups="steer")
    await team.busy(text="Hoe")
    assert await team.read(owners_alone) == [True]
    await team.say("Deeper", by=team.bob)
    await team.stored(lambda tx: owners_alone(tx) == [False])


@on_slack
async def test_a_run_that_never_starts_is_tried_five_times(team, clock, monkeypatch):
    tries = []

    async def slow(self, turn, host):
        tries.append(turn.run_id)
        raise NotReady("It is slow to start.")

    def postponed(tx, times):
        return [run for run in runs.open_runs(tx, moss) if run.held_by and run.attempts == times]

    monkeypatch.setattr(ApiRuntime, "run", slow)
    await team.start()
    moss = team.roost.agents.named("moss").id
    await team.say("Hello")
    for times in range(1, 5):
        await team.stored(partial(postponed, times=times))
        clock.advance(seconds=2**times)
    await team.post("slow to start", button="Retry")
    assert len(tries) == 5


@on_slack
async def test_the_time_out_starts_again_at_a_steer(team, clock):
    await team.start(follow_ups="steer")
    hold = await team.busy(partial="Half")
    await team.post("Half", button="Stop")
    clock.advance(minutes=9)
    await team.say("Deeper")
    await team.steered("Deeper")
    clock.advance(minutes=9)
    await team.ask("!status")
    hold.release()
    await team.settled()
    assert not any("Timed out" in text for text in team.texts())
    assert "Re: Deeper" in team.texts()[0]


def test_details_keep_only_so_much_output_and_nothing_binary():
    stream = Stream("run", Redactor([]))
    for id, output in (("long", "x" * 30_000), ("binary", "PK\0\0")):
        stream.add(ToolStarted(id=id, name="shell"))
        stream.add(ToolFinished(id=id, output=output))
    long, binary = (use.output for use in stream.records(whole=True).tool_uses)
    assert (len(long), binary) == (24_000, "(Binary output is left out.)")


@on_slack
async def test_a_member_cannot_retry_someone_elses_run(team, model):
    await team.start()
    model.on("Prune", Fail(400))
    await team.say("Prune the roses")
    notice = await team.post("", button="Retry")
    await team.told(await team.click(notice, "Retry", team.bob), "Only the person who asked")
    await team.settled()
    assert len(model.requests) == 1
