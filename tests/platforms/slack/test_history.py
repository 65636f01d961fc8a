import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from platforms.content import Post
from platforms.errors import Gone, Uncertain, Unsent
from platforms.pacing import Window
from tests.platforms.contract.steps import recently


async def test_a_429_between_pages_is_waited_out(chat, platform, garden, ada):
    said = [await chat.say(ada, garden, str(n), deliver=False) for n in range(5)]
    chat.page_size = 2
    chat.fail("history", "hold").release.set()
    throttle = chat.fail("history", "429", retry_after=0.01, times=2)
    history = await platform.history(garden, recently())
    assert [each.id for each in history] == [each.id for each in said]
    assert throttle.times == 0


async def test_a_429_on_the_first_page_is_the_callers(chat, platform, garden):
    chat.fail("history", "429", retry_after=30)
    with pytest.raises(Unsent) as failure:
        await platform.history(garden, recently())
    assert failure.value.retry_after == 30


async def test_catching_up_bursts_then_waits_and_leaves_room_to_find(chat, platform, garden):
    chat.rate_limits = True
    scans = [asyncio.create_task(platform.history(garden, recently())) for _ in range(80)]
    await asyncio.gather(*scans[:45])
    assert await platform.find(garden, Post("hello"), "key", recently(), ()) is None
    assert not scans[-1].done() and chat.throttled == []
    for scan in scans:
        scan.cancel()


async def test_slacks_own_limit_is_reported_with_its_wait(chat, platform, garden):
    chat.rate_limits = True
    with pytest.raises(Unsent) as failure:
        for n in range(200):
            await platform.send(garden, Post("hello"), str(n))
    assert failure.value.retry_after == 1 and len(chat.posts()) >= 60


async def test_a_long_channel_is_not_read_to_its_start(chat, platform, garden, ada):
    chat.now = lambda: time.time() - 86400
    roots = [await chat.say(ada, garden, str(n), deliver=False) for n in range(3000)]
    known, broadcast, unknown, quiet, moved = [
        await chat.thread(roots[n]) for n in (0, 1, 2, -2, -1)
    ]
    await chat.say(ada, quiet, "long ago", deliver=False)
    chat.now = time.time
    await chat.say(ada, broadcast, "missed", deliver=False, subtype="thread_broadcast")
    for thread in (unknown, moved):
        await chat.say(ada, thread, "missed", deliver=False)
    found = await platform.moved_threads(garden.channel, recently(), [known.thread, quiet.thread])
    assert found.threads == [moved, broadcast, known]
    assert chat.calls.count("history") == 5


async def test_every_root_since_then_is_read_however_many(chat, platform, garden, ada, monkeypatch):
    monkeypatch.setattr(Window, "take", lambda self: True)
    chat.page_size = 1
    roots = [await chat.say(ada, garden, str(n), deliver=False) for n in range(105)]
    thread = await chat.thread(roots[0])
    await chat.say(ada, thread, "missed", deliver=False)
    assert (await platform.moved_threads(garden.channel, recently(), [])).threads == [thread]


async def test_a_thread_whose_root_was_deleted_is_gone(chat, platform, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    await chat.say(ada, thread, "reply")
    await chat.delete_thread(thread, deliver=False)
    assert await platform.history(garden, recently()) == []
    with pytest.raises(Gone):
        await platform.history(thread, recently())


async def test_a_post_is_found_after_an_edit_and_with_a_fast_clock(chat, platform, garden):
    chat.fail("send", "stored_500")
    with pytest.raises(Uncertain):
        await platform.send(garden, Post("draft"), "key")
    [post] = chat.posts()
    await platform.edit(garden, post.id, Post("final"))
    ahead = datetime.now(UTC) + timedelta(minutes=2)
    assert await platform.find(garden, Post("draft"), "key", ahead, ()) == post.id
