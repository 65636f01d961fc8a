"""Adding a reaction and taking one off have separate limits, so neither waits for the other."""

from bot.runs import queue
from store import outbox
from tests.fakes.discord import FakeDiscord
from tests.harness.team import on_slack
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


@on_slack
async def test_an_hourglass_comes_off_after_main_has_moved_to_another_platform(team, chat, clock):
    await team.start()
    await team.busy()
    message = await team.say("Kale")
    await queued(team, 1)
    clock.advance(seconds=1)
    await chat.until(lambda: message.reactions)
    await team.stored(lambda tx: not outbox.is_due(tx, "slack", queue.HOURGLASS))
    await team.stop()

    async with FakeDiscord(now=clock.timestamp) as discord:
        team.config["discord"] = dict(discord.config)
        team.env |= discord.env
        await team.start(home=[f"discord:{discord.add_channel('garden').channel}"])
        await chat.until(lambda: not message.reactions)
        await team.stop()
