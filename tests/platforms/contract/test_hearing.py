"""Messages, edits, deletions and reactions, as events."""

import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest

from platforms.content import (
    Post,
)
from platforms.errors import Rejected
from platforms.events import (
    ChatMessage,
    MessageDeleted,
    Place,
    Reacted,
    ThreadDeleted,
)
from platforms.protocol import MAX_DOWNLOAD
from tests.platforms.contract.steps import posted, recently


async def test_a_message_arrives_as_it_was_typed(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "Is 1 < 2 && 3 > 2? See https://example.com/?a=1&b=2 é🌱")
    message = await receiver.heard(said)
    assert message.text == "Is 1 < 2 && 3 > 2? See https://example.com/?a=1&b=2 é🌱"
    assert (message.place, message.author.id, message.setting) == (garden, ada, "channel")
    assert not (message.own or message.to_me or message.to_other or message.author.is_bot)
    assert recently() < message.sent_at < recently() + timedelta(minutes=2)
    assert message.edited_at is None


async def test_an_opening_mention_of_the_bot_is_left_out(chat, platform, receiver, garden, ada):
    message = await receiver.heard(await chat.say(ada, garden, f"{chat.mention(chat.bot_id)} hi"))
    assert (message.text, message.to_me, message.to_other) == ("hi", True, False)


async def test_a_mention_of_someone_else_can_be_named(chat, platform, receiver, garden, ada, bob):
    message = await receiver.heard(await chat.say(ada, garden, f"{chat.mention(bob)} lunch?"))
    text = message.text
    for id in message.unnamed:
        text = text.replace(id, await platform.name_of(id))
    assert (text, message.to_me, message.to_other) == ("@Bob lunch?", False, True)


async def test_a_reply_names_its_thread_and_parent(chat, platform, receiver, garden, ada):
    root = await chat.say(ada, garden, "Tomatoes?")
    thread = await chat.thread(root)
    assert (await receiver.heard(await chat.say(ada, thread, "Or beans"))).place == thread
    assert thread == Place(garden.channel, root.id)
    parent = await platform.parent(thread)
    assert (parent.id, parent.place, parent.text) == (root.id, garden, "Tomatoes?")
    await chat.delete(root)
    assert await platform.parent(thread) is None


async def test_a_dm_is_heard_opened_and_listed(chat, platform, receiver, ada):
    message = await receiver.heard(await chat.say(ada, chat.dm(ada), "psst"))
    assert (message.place, message.setting) == (chat.dm(ada), "dm")
    assert await platform.open_dm(ada) == chat.dm(ada)
    assert chat.dm(ada).channel in await platform.dm_channels([ada])


async def test_bots_and_the_bot_itself_are_told_apart(chat, platform, receiver, garden):
    other = await receiver.heard(await chat.say(chat.add_person("CI", bot=True), garden, "built"))
    assert other.author.is_bot and not other.own
    own = await receiver.heard(await posted(chat, platform, garden, Post("hello")))
    assert own.own


async def test_an_edit_is_the_same_message_later(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "tea")
    await chat.edit(said, "coffee")
    edited = await receiver.heard(said, 2)
    assert edited.text == "coffee"
    assert edited.edited_at >= edited.sent_at == (await receiver.heard(said)).sent_at


async def test_a_link_preview_is_no_edit(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "https://example.com/")
    await chat.unfurl(said)
    await receiver.heard(await chat.say(ada, garden, "done"))
    assert {each.edited_at for each in receiver.of(ChatMessage)} == {None}


async def test_a_redelivered_message_is_the_same(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "once")
    await chat.redeliver(said)
    assert await receiver.heard(said, 2) == await receiver.heard(said)


async def test_deleting_the_bots_post_is_heard(chat, platform, receiver, garden):
    post = await posted(chat, platform, garden, Post("oops"))
    await chat.delete(post)
    assert await receiver.next(MessageDeleted) == MessageDeleted(garden.channel, post.id)


async def test_deleting_a_reply_leaves_its_thread(chat, platform, receiver, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    first, _ = await chat.say(ada, thread, "one"), await chat.say(ada, thread, "two")
    await chat.delete(first)
    assert await receiver.next(MessageDeleted) == MessageDeleted(garden.channel, first.id)
    assert receiver.of(ThreadDeleted) == []
    await chat.delete_thread(thread)
    assert await receiver.next(ThreadDeleted) == ThreadDeleted(thread)


@pytest.mark.parametrize("emoji", ["👍", "👍🏽", "❤️", "👩‍💻"])
async def test_reactions_are_unicode_both_ways(chat, platform, receiver, garden, ada, emoji):
    said = await chat.say(ada, garden, "look")
    for _ in range(2):
        await platform.react(garden, said.id, emoji, True)
    assert said.reactions == {(emoji, chat.bot_id)}
    for _ in range(2):
        await platform.react(garden, said.id, emoji, False)
    assert said.reactions == set()

    await chat.react(ada, said, emoji)
    await chat.react(ada, said, emoji, active=False)
    await receiver.next(Reacted, 2)
    assert [
        (each.channel, each.message, each.reaction.emoji, each.reaction.person.id, each.active)
        for each in receiver.of(Reacted)
    ] == [(garden.channel, said.id, emoji, ada, active) for active in (True, False)]


async def test_a_pasted_link_names_its_message(chat, platform, receiver, garden, ada):
    decision = await chat.say(ada, garden, "We plant on Friday")
    assert platform.link(garden, decision.id) == chat.link(decision)
    message = await receiver.heard(await chat.say(ada, garden, f"See {chat.link(decision)}"))
    assert message.linked == ((garden.channel, decision.id),)


async def test_an_attachment_downloads_whatever_its_stated_size(
    chat, platform, receiver, garden, ada
):
    data = bytes(range(256)) * 40
    message = await receiver.heard(await chat.say(ada, garden, "", files={"bed.png": data}))
    [file] = message.files
    assert (file.name, file.media_type, file.size) == ("bed.png", "image/png", len(data))
    assert await platform.download(file) == data
    assert await platform.download(replace(file, size=100)) == data

    huge = await chat.say(ada, garden, "", files={"big.bin": bytes(MAX_DOWNLOAD + 1)})
    [file] = (await receiver.heard(huge)).files
    with pytest.raises(Rejected):
        await platform.download(replace(file, size=100))


async def test_a_failed_commit_does_not_stop_later_events(chat, platform, receiver, garden, ada):
    failed = asyncio.Event()

    async def fail_once(event):
        if not failed.is_set():
            failed.set()
            raise OSError("disk full")

    receiver.before_commit = fail_once
    lost = asyncio.create_task(chat.say(ada, garden, "first"))
    await failed.wait()
    assert (await receiver.heard(await chat.say(ada, garden, "second"))).text == "second"
    lost.cancel()
