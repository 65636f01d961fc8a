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
    assert (await platform.moved_threads(garden.channel, recently(), [])).threads == threads[:2]


async def test_an_id_tells_when_its_post_was_made(chat, platform, garden, ada):
    await chat.say(ada, garden, "hello", deliver=False)
    [message] = await platform.history(garden, recently())
    assert abs((platform.sent_at(message.id) - message.sent_at).total_seconds()) < 0.01


async def test_people_and_channels_have_names(platform, garden, ada):
    assert [await platform.name_of(id) for id in (ada, garden.channel)] == ["Ada", "garden"]


async def test_pages_cover_a_place_once_and_go_on_in_a_new_adapter(chat, platform, garden, ada):
    said = [await chat.say(ada, garden, f"Row {n}", deliver=False) for n in range(450)]
    page = await platform.history_reader.page(garden)
    assert page.messages[0].id == said[-1].id and page.next
    seen = list(page.messages)
    async with chat.platform().without_events() as restarted:
        while page.next:
            page = await restarted.history_reader.page(garden, page.next, background=True)
            seen += page.messages
    assert [each.id for each in seen] == [each.id for each in reversed(said)]


async def test_a_threads_page_has_its_root_and_each_message_can_be_read_alone(
    chat, platform, garden, ada
):
    root = await chat.say(ada, garden, "Beans?", deliver=False)
    thread = await chat.thread(root)
    reply = await chat.say(ada, thread, "Yes", files={"plan.txt": b"rows"}, deliver=False)
    reader = platform.history_reader
    page = await reader.page(thread)
    assert {(each.id, each.place) for each in page.messages} == {
        (root.id, garden),
        (reply.id, thread),
    }
    assert page.next is None
    alone = await reader.message(thread, reply.id)
    assert (alone.place, await platform.download(alone.files[0])) == (thread, b"rows")
    assert (await reader.message(garden, root.id)).text == "Beans?"
    await chat.delete(reply, deliver=False)
    assert await reader.message(thread, reply.id) is None


async def test_people_are_found_by_the_start_of_a_name(chat, platform, garden, ada):
    adam = chat.add_person("Adam Smith", zone="Europe/Oslo")
    chat.add_person("Adder", bot=True)
    for place in (garden, await platform.open_dm(ada)):
        found = await platform.people_named(place.channel, "aD")
        assert {each.id: each.name for each in found} == {ada: "Ada", adam: "Adam Smith"}
    assert await platform.people_named(garden.channel, "Zed") == []
    assert await platform.zone_of(adam) == ("Europe/Oslo" if chat.name == "slack" else None)
    assert await platform.zone_of(ada) is None
