import asyncio
from datetime import UTC, datetime
from functools import partial

import pytest

from platforms.errors import PlatformError
from platforms.events import AccessChanged, Connected
from platforms.visibility import FRESH_FOR
from tests.platforms.recorder import running

NOW = datetime(2030, 1, 1, tzinfo=UTC)


async def test_a_private_channel_is_read_only_by_itself_and_its_members(
    chat, platform, garden, ada, bob
):
    board = chat.add_channel("board", private=True, members=[ada])
    both, seen = {garden, board}, platform.visibility
    channels = await seen.channels(NOW)
    assert {id: each.name for id, each in channels.items()} == {
        garden.channel: "garden",
        board.channel: "board",
    }
    space = {channels[garden.channel].space}
    sights = [
        *[await seen.of_channel(place.channel, both, NOW) for place in (garden, board)],
        *[await seen.of_person(person, both, NOW) for person in (ada, bob)],
    ]
    assert [(each.readers, each.places, each.spaces) for each in sights] == [
        ("everyone", {garden}, space),
        ("some", both, space),
        ("one", both, space),
        ("one", {garden}, space),
    ]


async def reads(platform, person, place, now=NOW):
    return place in (await platform.visibility.of_person(person, [place], now)).places


@pytest.mark.parametrize("deliver", [True, False])
async def test_a_change_holds_after_its_event_or_once_the_answer_is_old(
    chat, platform, receiver, garden, ada, bob, deliver
):
    board, shed = (chat.add_channel(name, private=True, members=[ada]) for name in ("b", "s"))
    seen, now = platform.visibility, NOW
    await receiver.heard(await chat.say(ada, garden, "Every earlier event has arrived"))

    async def in_board(person):
        return await reads(platform, person, board, now)

    async def in_garden():
        return shed in (await seen.of_channel(garden.channel, [shed], now)).places

    async def listed():
        return board.channel in await seen.channels(now)

    for change, question in (
        (partial(chat.join, bob, board), partial(in_board, bob)),
        (partial(chat.leave, ada, board), partial(in_board, ada)),
        (partial(chat.set_private, shed, False), in_garden),
        (partial(chat.set_private, shed, True), in_garden),
        (partial(chat.leave, chat.bot_id, board), listed),
    ):
        before, changes = await question(), seen.changes
        events = len(receiver.of(AccessChanged))
        await change(deliver=deliver)
        if deliver:
            await receiver.next(AccessChanged, events + 1)
        else:
            now += FRESH_FOR
        assert await question() != before
        assert seen.changes > changes


async def test_someone_who_has_left_sees_nothing(chat, platform, garden, ada):
    assert await reads(platform, ada, garden)
    await chat.deactivate(ada, deliver=False)
    sight = await platform.visibility.of_person(ada, [garden], NOW + FRESH_FOR)
    assert not (sight.places or sight.spaces or sight.unknown)
    assert await platform.member(ada) is None


async def test_many_channels_and_callers_cost_a_few_calls_and_then_none(chat, receiver, ada):
    places = [chat.add_channel(f"c{n}", private=n % 2 == 1, members=[ada]) for n in range(300)]
    platform = chat.platform()
    async with running(platform, receiver):
        await chat.until(lambda: chat.name == "slack" or "sync_commands" in chat.calls)
        chat.rate_limits, seen = True, platform.visibility

        async def ask():
            here = await seen.of_channel(places[0].channel, places, NOW)
            hers = await seen.of_person(ada, places, NOW)
            return len(here.places), len(hers.places), len(await seen.channels(NOW))

        chat.calls.clear()
        assert set(await asyncio.gather(*(ask() for _ in range(5)))) == {(150, 300, 300)}
        assert len(chat.calls) == 4
        assert await ask() == (150, 300, 300)
        assert len(chat.calls) == 4


@pytest.mark.parametrize("kind", ["429", "500", "denied"])
async def test_a_failure_is_never_a_no_and_is_not_kept(chat, platform, garden, ada, kind):
    await platform.visibility.channels(NOW)
    chat.fail("user", kind, retry_after=0.01)
    with pytest.raises(PlatformError):
        await reads(platform, ada, garden)
    assert await reads(platform, ada, garden)


async def test_a_caller_who_gives_up_wastes_no_request(chat, platform, garden, ada):
    await platform.visibility.channels(NOW)
    chat.calls.clear()
    held = chat.fail("user", "hold")
    first = asyncio.create_task(reads(platform, ada, garden))
    await held.hit.wait()
    first.cancel()
    held.release.set()
    assert await reads(platform, ada, garden)
    assert chat.calls.count("user") == 1


async def test_an_answer_that_an_event_overtook_is_not_used(chat, platform, receiver, garden, ada):
    shed = chat.add_channel("shed", members=[ada])
    await receiver.heard(await chat.say(ada, garden, "Every earlier event has arrived"))
    await platform.visibility.channels(NOW - FRESH_FOR)
    events = len(receiver.of(AccessChanged))
    listing = {"slack": "users.conversations", "discord": "GET /guilds/{guild}/channels"}
    held = chat.fail(listing[chat.name], "stored_hold")
    asking = asyncio.create_task(platform.visibility.of_channel(garden.channel, [shed], NOW))
    await held.hit.wait()
    await chat.set_private(shed)
    await receiver.next(AccessChanged, events + 1)
    held.release.set()
    assert not (await asking).places


async def test_nothing_is_trusted_after_a_gap(chat, platform, receiver, ada):
    board = chat.add_channel("board", private=True, members=[ada])
    assert await reads(platform, ada, board)
    await chat.leave(ada, board, deliver=False)
    await chat.drop_sockets()
    await receiver.next(Connected, 2)
    assert not await reads(platform, ada, board)
