"""Time in which Roost was down is no wait for a slot."""

from tests.harness.team import on_slack
from tests.harness.waits import queued


@on_slack
async def test_a_backlog_after_downtime_does_not_use_up_the_advice(team, chat, clock):
    def advice():
        return [post for post in chat.posts(chat.dm(team.ada)) if "parallel_runs" in post.text]

    await team.start()
    threads = [await team.new_thread() for _ in range(2)]
    await team.busy()
    for thread in threads:
        await team.say("Kale", thread)
    await queued(team, 2)
    await team.stop()
    clock.advance(hours=1)
    await team.start()
    for thread in threads:
        await team.post("Re: Kale", thread)
    await team.settled()
    assert not advice()

    hold = await team.busy()
    await team.say("Peas", threads[0])
    await queued(team, 1)
    clock.advance(seconds=25)
    await chat.until(advice)
    hold.release()
