"""Failed calls, uncertain sends and dropped sockets."""

from datetime import UTC, datetime

import pytest

from platforms.content import (
    Post,
    Upload,
)
from platforms.errors import Denied, Gone, PlatformError, Rejected, Uncertain, Unsent
from platforms.events import (
    Connected,
    Disconnected,
)
from tests.platforms.contract.steps import posted


@pytest.mark.parametrize(
    ("kind", "error"),
    [
        ("429", Unsent),
        ("500", Uncertain),
        ("denied", Denied),
        ("gone", Gone),
        ("rejected", Rejected),
    ],
)
async def test_a_failed_send_is_tried_once_and_named(chat, platform, garden, kind, error):
    chat.fail("send", kind, retry_after=40)
    with pytest.raises(PlatformError) as failure:
        await platform.send(garden, Post("the secret is plum"), "key")
    assert type(failure.value) is error
    assert "plum" not in str(failure.value)
    assert (chat.calls.count("send"), chat.posts()) == (1, [])
    if kind == "429":
        assert failure.value.retry_after == pytest.approx(40, abs=1)


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("kind", ["stored_500", "stored_drop", "500"])
async def test_an_uncertain_send_is_found_if_stored(chat, platform, garden, ada, kind, in_thread):
    place = await chat.thread(await chat.say(ada, garden, "root")) if in_thread else garden
    post, since = Post("The same words"), datetime.now(UTC)
    twin = await platform.send(place, post, "earlier")
    chat.fail("send", kind)
    with pytest.raises(Uncertain):
        await platform.send(place, post, "key")
    stored = [each.id for each in chat.posts(place) if each.id != twin]
    assert len(stored) == (kind != "500")
    assert await platform.find(place, post, "key", since, {twin}) == next(iter(stored), None)


async def test_an_uncertain_upload_is_found(chat, platform, garden):
    since, without_bytes = datetime.now(UTC), Post(file=Upload("plan.csv", b""))
    twin = await platform.send(garden, Post(file=Upload("plan.csv", b"old")), "earlier")
    assert await platform.find(garden, without_bytes, "key", since, {twin}) is None
    chat.fail("upload", "stored_500")
    with pytest.raises(Uncertain):
        await platform.send(garden, Post(file=Upload("plan.csv", b"new")), "key")
    assert await platform.find(garden, without_bytes, "key", since, {twin}) == chat.posts()[1].id


async def test_an_outage_leaves_sends_unsent_and_then_ends(chat, platform, receiver, garden, ada):
    await chat.outage(True)
    await receiver.next(Disconnected)
    with pytest.raises(Unsent):
        await platform.send(garden, Post("hello?"), "key")
    await chat.outage(False)
    await receiver.next(Connected, 2)
    await receiver.heard(await chat.say(ada, garden, "back"))
    assert (await posted(chat, platform, garden, Post("hello"))).text == "hello"


async def test_every_gap_is_announced_and_leaves_one_socket(chat, platform, receiver, garden, ada):
    for gap in range(1, 4):
        await chat.drop_sockets()
        await receiver.next(Connected, gap + 1)
    assert len(receiver.of(Disconnected)) >= 3
    assert chat.connections == 1
    await receiver.heard(await chat.say(ada, garden, "still here"))


async def test_a_failed_reconnection_is_tried_again(chat, platform, receiver):
    fault = chat.fail("connect", "500")
    await chat.drop_sockets()
    await receiver.next(Connected, 2)
    assert fault.hit.is_set()


async def test_a_silent_socket_is_reopened(chat, platform, receiver, garden, ada):
    chat.go_silent()
    await receiver.next(Disconnected)
    await receiver.next(Connected, 2)
    await receiver.heard(await chat.say(ada, garden, "can you hear me?"))
