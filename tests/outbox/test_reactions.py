"""Adding a reaction and taking one off have separate limits, so neither waits for the other."""

from tests.harness.waits import queued


async def test_a_rate_limit_on_removing_an_hourglass_holds_back_no_new_one(team, chat, clock):
    async def left_waiting(text):
        message = await team.say(text)
        await queued(team, 1)
        clock.advance(seconds=1)
        await chat.until(lambda: message.reactions)
        return message

    await team.start()
    hold = await team.busy()
    first = await left_waiting("Kale")
    limited = chat.fail("react", "429", retry_after=600)
    hold.release()
    await team.soon(limited.hit)
    await team.post("Re: Kale")

    hold = await team.busy()
    second = await left_waiting("Peas")
    hold.release()
    await team.post("Re: Peas")
    assert first.reactions
    assert second.reactions

    clock.advance(seconds=600)
    await chat.until(lambda: not first.reactions and not second.reactions)
