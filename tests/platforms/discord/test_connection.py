import asyncio
import logging
import time

import pytest

from platforms.content import Post, Private
from platforms.discord.gateway import identify_pause
from platforms.discord.platform import DiscordPlatform
from platforms.errors import Misconfigured
from platforms.events import ChatMessage, Connected, Disconnected
from tests.platforms.recorder import running

PLENTY = {"remaining": 1000, "reset_after": 86_400_000}


@pytest.mark.parametrize("token", ["wrong", "", "tok\nen", "tökén"])
async def test_a_bad_token_says_where_to_get_one(chat, receiver, token):
    with pytest.raises(Misconfigured, match=r"Reset Token.*DISCORD_TOKEN"):
        await DiscordPlatform(token, **chat.config).run(receiver)


async def test_a_token_may_be_pasted_with_its_prefix(chat, receiver):
    async with running(DiscordPlatform(f" Bot {chat.token}\n", **chat.config), receiver):
        assert chat.connections == 1


@pytest.mark.parametrize("key", ["api_url", "gateway_url"])
async def test_a_wrong_url_is_named(chat, receiver, key):
    with pytest.raises(Misconfigured, match=key):
        await DiscordPlatform(chat.token, **chat.config | {key: chat.url}).run(receiver)


async def test_a_missing_intent_is_named_and_not_retried(chat, receiver):
    chat.message_content = False
    with pytest.raises(Misconfigured, match="Privileged Gateway Intents, turn on Message Content"):
        await chat.platform().run(receiver)
    assert chat.identifies == 1


async def test_a_token_revoked_later_ends_the_connection(chat, receiver):
    async with running(chat.platform(), receiver) as task:
        chat.token = "another"
        await chat.drop_sockets()
        with pytest.raises(Misconfigured, match="Reset Token"):
            await task


async def test_starting_during_an_outage_waits_for_its_end(chat, receiver):
    async def recover():
        await receiver.next(Disconnected)
        await chat.outage(False)

    await chat.outage(True)
    recovery = asyncio.create_task(recover())
    async with running(chat.platform(), receiver):
        await recovery
    assert [type(event) for event in receiver.events] == [Disconnected, Connected]


async def test_a_short_gap_is_resumed_and_replayed(chat, platform, receiver, garden, ada):
    await chat.drop_sockets(code=4000, resumable=True)
    await receiver.heard(await chat.say(ada, garden, "meanwhile"))
    await receiver.next(Connected, 2)
    assert chat.identifies == 1


async def test_a_stalled_process_is_not_taken_for_a_silent_socket(chat, receiver, garden, ada):
    chat.heartbeat_ms = 100
    async with running(chat.platform(), receiver):
        await receiver.heard(await chat.say(ada, garden, "before"))
        time.sleep(2.5)
        await receiver.heard(await chat.say(ada, garden, "after"))
    assert receiver.of(Disconnected) == []


async def test_ten_reconnections_leave_one_socket_and_one_sync(
    chat, platform, receiver, garden, ada
):
    await chat.until(lambda: chat.commands)
    for gap in range(10):
        await chat.drop_sockets()
        await receiver.next(Connected, gap + 2)
    await receiver.heard(await chat.say(ada, garden, "once"))
    assert (len(chat.gateway.sockets), len(receiver.of(ChatMessage))) == (1, 1)
    assert chat.calls.count("sync_commands") == 1


async def test_stopping_closes_the_socket_and_ends_the_session(chat, receiver):
    async with running(chat.platform(), receiver):
        assert chat.gateway.sessions
    await chat.until(lambda: not chat.gateway.sockets)
    assert not chat.gateway.sessions


def test_endless_new_sessions_stay_under_the_daily_limit():
    moments = [0.0]
    while moments[-1] < 24 * 3600:
        recent = sum(moment > moments[-1] - 3600 for moment in moments[-100:])
        pause = identify_pause(recent, 41.25, PLENTY)
        assert pause >= 5
        moments.append(moments[-1] + pause)
    assert len(moments) < 1000


def test_a_crash_loop_spreads_what_is_left_of_the_days_sessions():
    assert identify_pause(0, 0, PLENTY) == 0
    assert identify_pause(0, 0, {"remaining": 10, "reset_after": 3_600_000}) == 360
    assert identify_pause(0, 0, {"remaining": 0, "reset_after": 3_600_000}) == 3600


async def test_logs_hold_no_content_or_token(chat, receiver, garden, ada, caplog):
    caplog.set_level(logging.DEBUG)

    async def fail(event):
        if event.text == "plum":
            raise ValueError(event.text)

    async with running(platform := chat.platform(), receiver):
        receiver.before_commit, receiver.response = fail, Private(Post("plum"))
        await chat.say(ada, garden, "plum")
        await platform.send(garden, Post("plum"), "key")
        await chat.slash(ada, garden, "/roost search plum")
        await receiver.heard(await chat.say(ada, garden, "done"))
    assert "A ChatMessage was not stored: ValueError" in caplog.text
    assert "plum" not in caplog.text and chat.token not in caplog.text
