import json

import pytest

from platforms.events import Place
from store import runs
from tests.fakes.model import Call, Fail, Hold
from tests.harness.team import on_discord, on_slack

TASK = "Count the tomato seeds."
HANDOFF = "You handed Fern this task"


@pytest.fixture
def shed(team, chat):
    """The home of Fern, to whom Moss may delegate."""
    shed = chat.add_channel("shed")
    team.add_agent("fern", shed)
    team.moss["delegates"] = ["fern"]
    return shed


def delegate(task=TASK, **more):
    return Call("delegate_task", **{"requestId": "1", "agent": "Fern", "task": task, **more})


def working(request):
    return "hands you this task" in request.prompt


def handoffs(model):
    return [request for request in model.requests if HANDOFF in request.prompt]


def report(request):
    return "Outcomes: " + " ".join(json.loads(each).get("error", "ok") for each in request.results)


async def task_thread(team, shed):
    post = await team.post("from Moss", shed)
    return Place(shed.channel, post.id)


async def test_a_result_returns_to_its_thread_once_although_main_is_busy_and_roost_restarts(
    team, chat, model, shed
):
    counting, musing = Hold(), Hold()
    model.on("Ask Fern", delegate(), delegate(), report)
    model.on(working, [counting, "There are 42 seeds."])
    model.on("Muse", [musing])
    model.on(HANDOFF, "Fern counted 42.")
    await team.start()
    origin = await chat.thread(await team.ask("The code word is plum."))
    assert (await team.ask("Ask Fern", origin)).text.startswith(("Outcomes: ok ok", "Fern has"))

    post = await team.post(TASK, shed)
    started = await team.post("Fern has started", origin, button="Stop task")
    assert chat.link(post).partition("?")[0] in started.text
    await counting.reached.wait()
    [request] = filter(working, model.requests)
    assert "You are Fern" in request.system
    assert "plum" not in request.text
    assert not any(tool.endswith("delegate_task") for tool in request.tools)

    await team.say("Muse")
    await musing.reached.wait()
    counting.release()
    thread = await task_thread(team, shed)
    await team.post("There are 42 seeds.", thread)
    assert not handoffs(model)
    await team.restart()
    await team.post("Fern counted 42.", origin)
    await team.restart()
    await team.settled()

    [handoff] = handoffs(model)
    assert "> There are 42 seeds." in handoff.prompt
    assert "Ask Fern" in handoff.text
    assert sum("Fern counted 42." in text for text in team.texts()) == 1
    assert len(team.texts(shed)) == 1
    assert not started.buttons

    await team.ask("And the beans?", thread)
    assert TASK in model.requests[-1].prompt
    assert "There are 42 seeds." in model.requests[-1].prompt
    await team.settled()
    assert len(handoffs(model)) == 1


async def test_a_wait_a_failure_and_a_retry_are_each_reported_once(team, model, shed):
    model.on("Ask Fern", delegate(), "Asked.")
    model.on(
        working, Call("request_approval", title="Open the tin?", details="The old one"), Fail(401)
    )
    await team.start()
    await team.say("Ask Fern", by=team.bob)
    thread = await task_thread(team, shed)
    card = await team.post("Open the tin?", thread, button="Approve")
    await team.post("Fern has asked for approval", team.garden)
    assert card.pinged == {team.ada}

    await team.restart()
    await team.click(card, "Approve")
    notice = await team.post("", thread, button="Retry")
    await team.post("Fern did not finish", team.garden)
    assert sum("has asked for approval" in text for text in team.texts(team.garden)) == 1

    model.on(working, "There are 42 seeds.")
    retry = notice.buttons["Retry"]
    await team.click(notice, "Retry", by=team.bob)
    await team.told(await team.click(notice, "Retry", action=retry), "already been retried")
    await team.post("Fern finished", team.garden)
    await team.settled()
    assert ["42 seeds" in each.prompt for each in handoffs(model)] == [False, True]
    [retried] = [each for each in model.requests if "This is a retry" in each.prompt]
    assert "Open the tin?" in retried.text


@on_slack
async def test_a_failed_handoff_is_retried_without_doing_the_task_again(team, model, shed):
    model.on("Ask Fern", delegate(), "Asked.")
    model.on(working, "There are 42 seeds.")
    model.on(HANDOFF, Fail(400))
    await team.start()
    await team.say("Ask Fern")
    notice = await team.post("", team.garden, button="Retry")
    model.on(HANDOFF, delegate(requestId="2"), report)
    await team.click(notice, "Retry")
    await team.post("Outcomes: FORBIDDEN", team.garden)
    await team.settled()
    assert "42 seeds" in handoffs(model)[-1].prompt
    assert len(list(filter(working, model.requests))) == 1


@on_slack
async def test_a_task_leaves_a_dm_only_when_its_author_confirms_it(team, chat, model, shed):
    await team.start(dm_users=[team.id(team.bob)])
    dm = chat.dm(team.bob)
    model.on("Ask Fern", delegate(), report, times=2)
    await team.say("Ask Fern", dm, team.bob)
    card = await team.post(TASK, dm, button="Decline")
    await team.click(card, "Decline", by=team.bob)
    await team.post("Outcomes: DECLINED", dm)
    assert not team.texts(shed)

    counting = Hold()
    model.on(working, ["So far 7.", counting])
    await team.say("Ask Fern again", dm, team.bob)
    card = await team.post(TASK, dm, button="Approve", other_than=[card])
    await team.click(card, "Approve", by=team.bob)
    await counting.reached.wait()
    started = await team.post("Fern has started", dm, button="Stop task")
    await team.click(started, "Stop task", by=team.bob)
    await counting.abandoned.wait()
    await team.post("Fern did not finish", dm)
    assert "Stopped by Bob" in handoffs(model)[0].prompt
    assert not team.texts(team.garden)


@on_slack
async def test_what_may_not_be_delegated_is_refused(team, chat, model, shed):
    lobby, counting = chat.add_channel("lobby"), Hold()
    team.add_agent("ivy", chat.add_channel("wall"))
    await team.start(guest=[team.id(lobby)])
    model.on(working, [counting])
    model.on(
        "Try",
        delegate(agent="ivy"),
        delegate(agent="nobody"),
        delegate(branch="--force"),
        delegate(branch="no/workdir"),
        delegate(task="  "),
        delegate(),
        delegate(task="Something else."),
        report,
    )
    await team.say("Try")
    await team.post("FORBIDDEN NOT_FOUND INVALID INVALID INVALID_ARGUMENTS ok CONFLICT")

    model.on("More", [delegate(requestId=str(n)) for n in range(2, 14)], report)
    await team.say("More")
    more = await team.post("LIMIT")
    assert (more.text.count("ok"), more.text.count("LIMIT")) == (11, 1)
    started = await team.post("Fern has started", button="Stop task")
    await team.told(await team.click(started, "Stop task", by=team.bob), "Only the person")

    await team.ask(f"{chat.mention(chat.bot_id)} hello", lobby)
    assert not any(tool.endswith("delegate_task") for tool in model.requests[-1].tools)
    assert "fern" not in model.requests[-1].system

    await team.slash("/roost mode plan")
    model.on("Plan it", delegate(requestId="14"), report)
    await team.say("Plan it")
    await team.post("Outcomes: FORBIDDEN", button="Approve")


@on_slack
async def test_a_task_that_cannot_be_posted_does_not_run_unseen(team, chat, model, shed):
    await team.start()
    await team.settled()
    chat.fail("send", "denied", place=shed, times=10)
    model.on("Ask Fern", delegate(), "Asked.")
    await team.say("Ask Fern")
    await team.post("Fern did not finish", team.garden)
    assert "cannot post in its home" in handoffs(model)[0].prompt
    assert not any(map(working, model.requests))


@on_slack
async def test_a_result_goes_nowhere_else_when_its_origin_is_deleted(team, chat, model, shed):
    counting = Hold()
    model.on("Ask Fern", delegate(), "Asked.")
    model.on(working, [counting, "There are 42 seeds."])
    await team.start()
    origin = await chat.thread(await team.say("Seeds"))
    await team.say("Ask Fern", origin)
    await counting.reached.wait()
    await team.stored(lambda tx: len(runs.all_active(tx)) == 1)
    await chat.delete_thread(origin)
    counting.release()
    await team.post("There are 42 seeds.", await task_thread(team, shed))
    await team.settled()
    assert not handoffs(model)


@on_slack
async def test_a_task_whose_delegate_leaves_the_config_is_reported(team, model, shed):
    counting = Hold()
    model.on("Ask Fern", delegate(), delegate("Count the beans.", requestId="2"), "Asked.")
    model.on(working, [counting])
    await team.start()
    await team.say("Ask Fern")
    await team.post("Asked.")
    await counting.reached.wait()
    del team.config["agents"]["fern"]
    await team.restart(delegates=[])
    await model.until(lambda: any("no longer in the config" in r.prompt for r in model.requests))
    await team.settled()
    assert sum("A former agent did not finish" in text for text in team.texts(team.garden)) == 2


@on_discord
async def test_a_title_shows_no_part_of_a_secret(team, model, shed):
    model.on("Ask Fern", delegate("x" * 50 + model.key), "Asked.")
    await team.start()
    await team.say("Ask Fern")
    await team.post("Fern finished", team.garden)
    assert not any(model.key[:8] in text for text in team.texts())


@on_slack
async def test_neither_an_owners_task_nor_its_handoff_has_an_owners_rights(team, model, shed):
    task, handoff = Hold(), Hold()
    model.on("Ask Fern", delegate(), "Asked.")
    model.on(working, [task, "Change your soul."])
    model.on(HANDOFF, Fail(400))
    await team.start()
    await team.say("Ask Fern")
    await team.post("Asked.")

    def rights(tx):
        return {run.kind: run.by_owner for run in runs.all_active(tx) if run.kind != "chat"}

    await team.soon(task.reached)
    assert await team.read(rights) == {"delegation": False}
    task.release()
    notice = await team.post("", team.garden, button="Retry")
    model.on(HANDOFF, [handoff, "Fern is done."])
    await team.click(notice, "Retry")
    await team.soon(handoff.reached)
    assert await team.read(rights) == {"handoff": False}
