"""How runs get their slots, what that costs in writes, and what owners hear if slots are few."""

from store.engine.database import Database
from tests.fakes.model import Hold
from tests.harness.team import on_slack
from tests.harness.waits import queued


@on_slack
async def test_a_reply_takes_five_writes_however_many_slots_there_are(team, monkeypatch):
    def counted(database, queue, *rest):
        writes.append("event" if queue is database._waiting_events else "other")
        return enqueue(database, queue, *rest)

    writes, enqueue = [], Database._enqueue
    monkeypatch.setattr("bot.executor.execution.PREVIEW_SECONDS", 600)
    await team.start(parallel_runs=8)
    await team.ask("Hello")
    await team.settled()
    monkeypatch.setattr(Database, "_enqueue", counted)
    for text in ("Kale", "Peas"):
        await team.ask(text)
        await team.settled()
    # The message; the claim, start and end of its run, with the attempt to post; its record.
    assert writes == ["event", *["other"] * 3, "event"] * 2


@on_slack
async def test_owners_are_told_once_when_people_wait_long_for_a_slot(team, chat, model, clock):
    await team.start()
    dm, threads = chat.dm(team.ada), [await team.new_thread() for _ in range(3)]
    hold = await team.busy()
    await team.say("More of the same")
    await queued(team, 1)
    clock.advance(seconds=25)
    await team.post("queued", button="Edit")
    hold.release()
    await team.post("Re: More of the same")
    await team.settled()
    assert not chat.posts(dm)

    for _ in range(2):
        hold = await team.busy()
        await team.say("Kale", threads[0], team.bob)
        await queued(team, 1)
        clock.advance(seconds=25)
        await team.post("set `parallel_runs = 8` under `[agents.moss]`", dm)
        hold.release()
        await team.settled()
        await team.restart()
    assert len(chat.posts(dm)) == 1

    hold = await team.busy()
    model.on("Peas", [others := Hold(), "Sown."], times=3)
    for thread in threads:
        await team.say("Peas", thread)
    await queued(team, 3)
    team.moss["parallel_runs"] = 8
    team.write_config()
    await team.slash("/roost reload")
    await model.until(lambda: model.active == 4)
    hold.release()
    others.release()
