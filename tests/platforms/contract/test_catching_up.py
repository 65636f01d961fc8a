"""Reading history, names and membership."""

from datetime import UTC, datetime, timedelta

import pytest

from platforms.content import (
    Post,
)
from platforms.errors import PlatformError
from tests.platforms.contract.steps import recently


async def test_history_is_one_place_in_order_as_it_now_stands(chat, platform, garden, ada):
    first, second, third = [await chat.say(ada, garden, text, deliver=False) for text in "abc"]
    thread = await chat.thread(first)
    reply = await chat.say(ada, thread, "inside", deliver=False)
    own = await platform.send(garden, Post("mine"), "key")
    await chat.edit(first, "A", deliver=False)
    await chat.delete(second, deliver=False)
    await chat.react(ada, third, "👍", deliver=False)
    await platform.react(garden, third.id, "⏳", True)

    history = await platform.history(garden, recently())
    assert [(each.id, each.own) for each in history] == [
        (first.id, False),
        (third.id, False),
        (own, True),
    ]
    assert history[0].text == "A" and history[0].edited_at
    assert [(each.emoji, each.person.id) for each in history[1].reactions] == [("👍", ada)]
    assert [each.id for each in await platform.history(thread, recently())] == [reply.id]
    assert await platform.history(garden, datetime.now(UTC) + timedelta(minutes=1)) == []


async def test_history_is_complete_across_pages(chat, platform, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root", deliver=False))
    for place in (thread, garden):
        said = [await chat.say(ada, place, str(n), deliver=False) for n in range(450)]
        history = await platform.history(place, recently())
        assert [each.id for each in history if each.text != "root"] == [each.id for each in said]


async def test_history_fails_rather_than_come_back_short(chat, platform, garden, ada):
    await chat.say(ada, garden, "missed", deliver=False)
    chat.fail("history", "500", times=10)
    with pytest.raises(PlatformError):
        await platform.history(garden, recently())


async def test_threads_that_moved_come_liveliest_first(chat, platform, garden, ada):
    now = chat.now
    chat.now = lambda: now() - 3600
    threads = [await chat.thread(await chat.say(ada, garden, text)) for text in "abc"]
    await chat.say(ada, threads[2], "long ago")
    chat.now = lambda: now() - 10
    await chat.say(ada, threads[1], "missed", deliver=False)
    chat.now = now
    await chat.say(ada, threads[0], "missed later", deliver=False)
    assert await platform.moved_threads(garden.channel, recently(), []) == threads[:2]


async def test_an_id_tells_when_its_post_was_made(chat, platform, garden, ada):
    await chat.say(ada, garden, "hello", deliver=False)
    [message] = await platform.history(garden, recently())
    assert abs((platform.sent_at(message.id) - message.sent_at).total_seconds()) < 0.01


async def test_names_and_who_can_see_a_channel(chat, platform, garden, ada, bob):
    shed = chat.add_channel("shed", private=True, members=[ada])
    assert [await platform.name_of(id) for id in (ada, garden.channel)] == ["Ada", "garden"]
    assert await platform.can_see(garden.channel, bob)
    assert await platform.can_see(shed.channel, ada)
    assert not await platform.can_see(shed.channel, bob)
    assert not await platform.can_see(garden.channel + "0", ada)
