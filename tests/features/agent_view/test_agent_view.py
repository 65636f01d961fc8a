import pytest

from platforms.slack.setup import manifest
from tests.fakes.model import Call, Hold
from tests.harness.team import on_slack

pytestmark = on_slack


@pytest.fixture
def agent_app(team, chat):
    team.config["slack"]["agent_view"] = True
    chat.install(manifest([], [], agent_view=True))


async def shows(chat, root, status):
    await chat.until(lambda: chat.statuses.get(root, [None])[-1] == status)


async def test_a_threads_status_follows_its_run_and_its_stop_is_checked(
    team, chat, model, agent_app
):
    await team.start(reply_in="thread")
    hold = Hold()
    model.on("Fell", [hold, Call("request_approval", title="Oak", details="saw")], [Hold(), "No."])
    root = await team.say("Fell the oak")
    thread = await chat.thread(root)
    await shows(chat, root.id, "processing")
    assert chat.titles[root.id] == "Fell the oak"
    hold.release()
    await shows(chat, root.id, "suspended")
    await team.click(await team.post("saw", thread, button="Approve"), "Approve")
    await shows(chat, root.id, "processing")

    await chat.press_stop(team.bob, root)
    await chat.until(lambda: any(message.private_to == team.bob for message in chat.messages))
    assert chat.statuses[root.id][-1] == "processing"
    await chat.press_stop(team.ada, root)
    await team.post("Ada", thread, button="Retry")
    await shows(chat, root.id, "active")


async def test_in_a_dm_status_and_answer_share_a_thread_and_a_restart_leaves_no_status(
    team, chat, model, agent_app
):
    await team.start()
    dm = chat.dm(team.ada)
    model.on("Dig", Hold())
    first = await team.say("Dig", dm)
    await shows(chat, first.id, "processing")
    await chat.press_stop(team.ada, first)
    thread = await chat.thread(first)
    await team.click(await team.post("Ada", thread, button="Retry"), "Retry")
    await team.post("Re: ", thread)
    await shows(chat, first.id, "active")
    assert not chat.posts(dm)

    model.on("Rake", Hold())
    second = await team.say("Rake", dm)
    await shows(chat, second.id, "processing")
    chat.fail("status", "500", times=100)
    await team.stop()
    chat.faults.clear()
    await team.start()
    await shows(chat, second.id, "active")


async def test_where_slack_refuses_it_all_else_works(team, chat, agent_app):
    chat.is_agent = False
    await team.start()
    hold = await team.busy(chat.dm(team.ada))
    await chat.until(lambda: "status" in chat.calls)
    hold.release()
    await team.post("Done at last.")
    assert await team.read(team.roost.health.problems) == []
