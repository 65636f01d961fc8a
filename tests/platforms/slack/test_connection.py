import asyncio
import json
import logging
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from platforms.content import Button, Field, FieldErrors, Form, Post
from platforms.errors import Misconfigured, Unsent
from platforms.events import ChatMessage, Connected, Disconnected
from tests.fakes.slack.delivery import signature
from tests.fakes.slack.state import APP_TOKEN, BOT_TOKEN
from tests.platforms.recorder import running

CHALLENGE = json.dumps({"type": "url_verification", "challenge": "echo-me"}).encode()


def hold_commits(receiver):
    entered, release = asyncio.Event(), asyncio.Event()

    async def hold(event):
        entered.set()
        await release.wait()

    receiver.before_commit = hold
    return entered, release


async def test_the_acknowledgement_waits_for_the_commit(chat, platform, receiver, garden, ada, bob):
    entered, release = hold_commits(receiver)
    chat.calls.clear()
    saying = asyncio.create_task(chat.say(ada, garden, f"hello {chat.mention(bob)}"))
    await entered.wait()
    assert chat.calls == []
    await platform.name_of(ada)  # A round trip, in which an early acknowledgement would arrive.
    assert not chat.messages[0].acknowledged
    release.set()
    assert (await saying).acknowledged


async def test_a_failed_commit_is_retried_and_not_quoted(
    chat, platform, receiver, garden, ada, caplog
):
    async def fail_once(event):
        receiver.before_commit = None
        raise ValueError(event.text)

    chat.ack_seconds, receiver.before_commit = 0.3, fail_once
    caplog.set_level(logging.DEBUG)
    said = await chat.say(ada, garden, "plum")
    assert not said.acknowledged
    await chat.until(lambda: said.acknowledged)
    assert (await receiver.heard(said)).text == "plum"
    assert "ValueError" in caplog.text
    assert "plum" not in caplog.text and BOT_TOKEN not in caplog.text


async def test_an_event_in_flight_at_a_crash_comes_again(chat, receiver, garden, ada):
    async with running(chat.platform(), receiver):
        entered, _ = hold_commits(receiver)
        saying = asyncio.create_task(chat.say(ada, garden, "hello"))
        await entered.wait()
    receiver.before_commit = None
    assert not (await saying).acknowledged
    async with running(chat.platform(), receiver):
        await receiver.heard(await saying)


async def test_ignored_requests_are_acknowledged(chat, platform, receiver, garden, ada):
    assert (await chat.say(ada, garden, "joined", subtype="channel_join")).acknowledged
    await chat.delivery.event({"type": "something_new"})
    assert chat.delivery.unacknowledged == {}
    assert await chat.delivery.send("interactive", {"type": "something_new"}) == {}
    assert receiver.events == [Connected()]


async def test_repeated_and_reordered_events_all_arrive(chat, platform, receiver, garden, ada):
    chat.repeat_events, chat.reorder_events = 0.3, 0.05
    said = await asyncio.gather(*(chat.say(ada, garden, str(n)) for n in range(100)))
    heard = [message.id for message in receiver.of(ChatMessage)]
    assert set(heard) == {message.id for message in said}
    assert len(heard) > 100 and heard != sorted(heard)


async def test_ten_refreshes_leave_one_socket(chat, receiver):
    async with running(chat.platform(retry_seconds=0), receiver):
        for count in range(2, 12):
            await chat.ask_to_disconnect()
            await receiver.next(Connected, count)
        await chat.until(lambda: len(chat.delivery.sockets) == 1)


async def test_no_click_is_lost_while_the_next_socket_opens(
    chat, platform, receiver, garden, ada, caplog
):
    await platform.send(garden, Post("Card", buttons=(Button("Stop", "stop"),)), "key")
    opening = chat.fail("connect", "hold")
    await chat.ask_to_disconnect("warning")
    await chat.until(lambda: chat.calls.count("connect") == 2)
    await chat.click(ada, chat.posts()[0], "Stop")
    assert [click.action for click in receiver.interactions] == ["stop"]
    opening.release.set()
    await receiver.next(Connected, 2)
    await chat.until(lambda: len(chat.delivery.sockets) == 1)
    assert receiver.of(Disconnected) == [] and "open connections" not in caplog.text


async def test_a_refresh_lets_requests_in_flight_finish(chat, platform, receiver, garden, ada):
    entered, release = hold_commits(receiver)
    saying = asyncio.create_task(chat.say(ada, garden, "hello"))
    await entered.wait()
    await chat.ask_to_disconnect("warning")
    await platform.name_of(ada)  # A round trip, in which the socket would have closed.
    release.set()
    assert (await saying).acknowledged


async def test_a_silent_socket_is_named_and_closed(chat, receiver):
    async with running(chat.platform(ping_seconds=0.2), receiver):
        [old] = chat.delivery.sockets
        chat.go_silent()
        assert "silent" in (await receiver.next(Disconnected)).reason
        await receiver.next(Connected, 2)
        await chat.until(lambda: chat.connections and old not in chat.delivery.sockets)


async def test_another_connection_is_warned_of(chat, receiver, caplog):
    chat.other_connections = 1
    async with running(chat.platform(), receiver):
        assert "2 open connections" in caplog.text


async def test_starting_in_an_outage_says_so_once_and_waits(chat, receiver):
    fault = chat.fail("auth.test", "500", times=3)
    async with running(chat.platform(), receiver):
        assert fault.times == 0
        assert [type(event) for event in receiver.events] == [Disconnected, Connected]


@pytest.mark.parametrize(
    ("change", "variable"),
    [
        ({"bot_token": "xoxb-wrong"}, "SLACK_BOT_TOKEN"),
        ({"bot_token": APP_TOKEN}, "SLACK_BOT_TOKEN"),
        ({"bot_token": "xoxb-two\nlines"}, "SLACK_BOT_TOKEN"),
        ({"app_token": "xapp-wrong"}, "SLACK_APP_TOKEN"),
        ({"app_token": "xapp-two\nlines"}, "SLACK_APP_TOKEN"),
        ({"app_token": BOT_TOKEN}, "SLACK_APP_TOKEN"),
        ({"app_token": None}, "SLACK_APP_TOKEN"),
        ({"transport": "http", "signing_secret": None}, "SLACK_SIGNING_SECRET"),
    ],
)
async def test_a_bad_secret_says_what_to_change_and_where(chat, receiver, change, variable):
    with pytest.raises(Misconfigured, match=f"Set {variable} .*api.slack.com/apps"):
        await chat.platform(**change).run(receiver)


async def test_a_token_revoked_later_ends_the_connection(chat, receiver, garden):
    platform = chat.platform()
    async with running(platform, receiver) as run:
        chat.revoked.add(BOT_TOKEN)
        for failing in (platform.send(garden, Post("hello"), "key"), run):
            with pytest.raises(Misconfigured, match="token_revoked"):
                await failing
    await chat.until(lambda: not chat.connections)
    with pytest.raises(Unsent):
        await platform.send(garden, Post("hello"), "key")


async def test_turning_socket_mode_off_says_so(chat, receiver):
    async with running(chat.platform(), receiver) as run:
        await chat.ask_to_disconnect("link_disabled")
        with pytest.raises(Misconfigured, match="Socket Mode is off"):
            await run


@pytest.fixture
async def http(chat, receiver):
    platform, app = chat.platform(transport="http", app_token=None), web.Application()
    app.router.add_post("/slack/events", platform.handle_request)
    async with TestClient(TestServer(app)) as client, running(platform, receiver):
        chat.request_url = str(client.make_url("/slack/events"))
        yield client


async def test_http_carries_events_commands_and_forms(chat, http, receiver, garden, ada):
    said = await chat.say(ada, garden, "héllo")
    assert said.acknowledged and (await receiver.heard(said)).text == "héllo"
    receiver.response = Form("Name", "name", (Field("name", "Name", value="Fern"),))
    form = (await chat.slash(ada, garden, "/note edit")).form
    receiver.response = FieldErrors({"name": "Taken"})
    assert (await chat.submit(ada, form)).errors == {"name": "Taken"}
    assert "connect" not in chat.calls


async def test_http_withholds_the_acknowledgement_of_a_failed_commit(
    chat, http, receiver, garden, ada
):
    async def fail(event):
        raise OSError

    receiver.before_commit = fail
    assert not (await chat.say(ada, garden, "hello")).acknowledged


async def test_http_answers_the_challenge(http):
    headers = {"Content-Type": "application/json", **signature(CHALLENGE)}
    response = await http.post("/slack/events", data=CHALLENGE, headers=headers)
    assert await response.json() == {"challenge": "echo-me"}


@pytest.mark.parametrize(
    "sign",
    [
        dict,
        lambda: signature(CHALLENGE, secret="another"),
        lambda: signature(b"another body"),
        lambda: signature(CHALLENGE, time.time() - 400),
        lambda: signature(CHALLENGE) | {"X-Slack-Request-Timestamp": "soon"},
        lambda: signature(CHALLENGE) | {"X-Slack-Signature": "v0=é"},
    ],
)
async def test_http_refuses_a_bad_signature(http, sign):
    assert (await http.post("/slack/events", data=CHALLENGE, headers=sign())).status == 401


async def test_http_refuses_an_oversized_body(http):
    body = b" " * (1024**2 + 1)

    async def without_a_length():
        yield body

    response = await http.post("/slack/events", data=without_a_length(), headers=signature(body))
    assert response.status == 413
