"""No run waits unseen, and none keeps a slot that it cannot use."""

from bot.executor.execution import Execution
from tests.harness.team import on_slack
from tests.harness.waits import queued


@on_slack
async def test_a_member_who_waits_for_their_own_run_is_shown_the_wait(team, chat, clock):
    await team.start(person_daily_tokens=100_000, parallel_runs=8)
    first, second = await team.new_thread(), await team.new_thread()
    hold = await team.busy(first, team.bob)
    await team.say(f"{chat.mention(chat.bot_id)} Kale", second, team.bob)
    await queued(team, 1)
    clock.advance(seconds=6)
    await team.post("1 message queued", second, button="Edit")
    hold.release()
    await team.post("Kale", second)


@on_slack
async def test_a_run_whose_task_dies_gives_up_its_slot(team, monkeypatch, caplog):
    async def die_once(execution):
        monkeypatch.setattr(Execution, "run", run)
        raise RuntimeError

    run = Execution.run
    await team.start()
    monkeypatch.setattr(Execution, "run", die_once)
    assert (await team.ask("Kale")).text == "Re: Kale"
    assert "The execution of run" in caplog.text
    caplog.clear()
