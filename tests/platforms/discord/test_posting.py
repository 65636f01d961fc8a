import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from platforms.content import Button, Post, Upload
from platforms.errors import Denied, Gone, Rejected, Uncertain, Unsent
from platforms.events import Place
from tests.fakes.discord.rules import NO_PREVIEWS
from tests.platforms.recorder import running


async def uncertain_send(chat, platform, place, post):
    chat.fail("send", "stored_500")
    with pytest.raises(Uncertain):
        await platform.send(place, post, "key")
    return chat.posts()[-1]


async def test_a_repeated_key_makes_one_post_with_the_newest_text(chat, platform, garden):
    first = await uncertain_send(chat, platform, garden, Post("Hel"))
    assert await platform.send(garden, Post("Hello"), "key") == first.id
    assert [post.text for post in chat.posts()] == ["Hello"]


async def test_a_key_works_again_after_its_post_was_deleted(chat, platform, garden):
    for _ in range(2):
        await platform.send(garden, Post("the note"), "key")
        await chat.delete(chat.posts()[0])
    since = datetime.now(UTC)
    chat.fail("send", "stored_500", times=3)
    with pytest.raises(Uncertain):
        await platform.send(garden, Post("the note"), "key")
    assert await platform.find(garden, Post("the note"), "key", since, ()) == chat.posts()[0].id


@pytest.mark.parametrize("skew", [-60, 0, 60])
async def test_a_post_is_found_after_a_restart_once_its_nonce_has_expired(
    chat, receiver, garden, ada, skew
):
    post = Post("# Plan\n\n| a | b |\n|-|-|\n| 1 | 2 |", footer="done", mentions=(ada,))
    since = datetime.now(UTC) + timedelta(seconds=skew)
    async with running(platform := chat.platform(), receiver):
        twin = await platform.send(garden, post, "earlier")
        await platform.send(garden, Post("something else"), "other")
        await chat.say(ada, garden, chat.posts()[0].text)
        stored = await uncertain_send(chat, platform, garden, post)
    chat.now.ahead = 3600
    async with running(platform := chat.platform(), receiver):
        assert await platform.find(garden, post, "key", since, {twin}) == stored.id
        assert await platform.find(garden, post, "key", since, {twin, stored.id}) is None


async def test_a_post_with_another_key_is_never_adopted(platform, garden):
    since = datetime.now(UTC)
    await platform.send(garden, Post("ok"), "earlier")
    assert await platform.find(garden, Post("ok"), "key", since, ()) is None


async def test_links_get_no_preview_and_the_footer_is_subtext(chat, platform, garden):
    id = await platform.send(garden, Post("https://example.com/"), "key")
    await platform.edit(garden, id, Post("https://example.org/", footer="2 *tools*\nused"))
    [post] = chat.posts()
    assert post.text == "https://example.org/\n-# 2 \\*tools\\* used"
    assert post.wire["flags"] == NO_PREVIEWS


async def test_a_role_is_pinged_only_when_asked_for(chat, platform, garden):
    await platform.send(garden, Post("<@&700>"), "a")
    await platform.send(garden, Post("Approve?", mentions=("role:700",)), "b")
    assert [post.pinged for post in chat.posts()] == [set(), {"role:700"}]


async def test_an_edit_replaces_or_removes_the_file(chat, platform, garden):
    id = await platform.send(garden, Post("Note", file=Upload("note.md", b"1")), "key")
    await platform.edit(garden, id, Post("Note", file=Upload('a/"é".md', b"2")))
    assert chat.posts()[0].files == {'a_"é".md': b"2"}
    await platform.edit(garden, id, Post("Note"))
    assert chat.posts()[0].files == {}


async def test_a_file_over_the_limit_is_refused_without_a_call(chat, platform, garden):
    most = bytes(platform.limits.upload_bytes)
    with pytest.raises(Rejected, match="10 MiB"):
        await platform.send(garden, Post(file=Upload("big", most + b"!")), "key")
    assert "send" not in chat.calls
    await platform.send(garden, Post(file=Upload("big", most)), "key")
    assert chat.posts()[0].files == {"big": most}


async def test_two_buttons_may_share_an_action(chat, platform, receiver, garden, ada):
    await platform.send(garden, Post("?", buttons=(Button("A", "go"), Button("B", "go"))), "key")
    await chat.click(ada, chat.posts()[0], "B")
    assert receiver.interactions[0].action == "go"


CHANGES = {
    "edit": lambda platform, place, id: platform.edit(place, id, Post("changed")),
    "react": lambda platform, place, id: platform.react(place, id, "👍", True),
    "pin": lambda platform, place, id: platform.pin(place, id),
}


@pytest.mark.parametrize("change", CHANGES)
async def test_an_archived_thread_is_reopened_unless_locked(chat, platform, thread, change):
    id = await platform.send(thread, Post("first"), "key")
    [post] = chat.posts()
    chat.archive(thread, locked=True)
    with pytest.raises(Denied, match="locked"):
        await CHANGES[change](platform, thread, id)
    chat.archive(thread)
    await CHANGES[change](platform, thread, id)
    assert post.text == "changed" or post.reactions or post.pinned


async def test_a_threads_root_is_reached_through_the_threads_place(chat, platform, thread):
    await platform.react(thread, thread.thread, "⏳", True)
    [root] = chat.messages
    assert root.reactions == {("⏳", chat.bot_id)}
    assert platform.link(thread, root.id) == chat.link(root)


async def test_a_thread_that_someone_else_opened_counts_as_open(chat, platform, thread):
    await chat.delete(chat.messages[0], deliver=False)
    await platform.open_thread(thread, "Title")
    await platform.send(thread, Post("still here"), "key")
    assert chat.posts()[0].place == thread


async def test_a_thread_cannot_hang_from_a_deleted_message(chat, platform, garden, ada):
    root = await chat.say(ada, garden, "root")
    await chat.delete(root)
    with pytest.raises(Gone):
        await platform.open_thread(Place(garden.channel, root.id), "Title")


async def test_custom_emoji_work_by_name_and_unknown_ones_are_refused(chat, receiver, garden, ada):
    chat.guild.emoji["sprig"] = "55"
    said = await chat.say(ada, garden, "look")
    async with running(platform := chat.platform(), receiver):
        await platform.react(garden, said.id, ":sprig:", True)
        for unknown in (":nonesuch:", "../pins", ""):
            with pytest.raises(Rejected):
                await platform.react(garden, said.id, unknown, True)
    assert said.reactions == {(":sprig:", chat.bot_id)}


async def test_a_place_that_takes_no_post_says_why(chat, platform, garden, thread, ada):
    chat.guild.users[ada].takes_dms = False
    chat.deny(garden, "send_messages")
    await chat.delete_thread(thread)
    for place, error, cause in [
        (chat.add_channel("questions", forum=True), Denied, "one of its posts"),
        (chat.dm(ada), Denied, "direct messages"),
        (garden, Denied, "permission"),
        (thread, Gone, "no longer exists"),
    ]:
        with pytest.raises(error, match=cause):
            await platform.send(place, Post("hello"), "key")


async def test_only_people_have_dms(chat, platform, ada):
    people = [ada, "role:700", "404", chat.add_person("CI", bot=True)]
    assert await platform.dm_channels(people) == [chat.dm(ada).channel]


async def test_calls_are_paced_by_discords_headers(chat, platform, garden, ada):
    chat.rate_limits = True
    said = await chat.say(ada, garden, "look")
    await asyncio.gather(*(platform.react(garden, said.id, emoji, True) for emoji in "👍🌱⏳"))
    assert (len(said.reactions), chat.throttled) == (3, 0)


async def test_the_global_limit_pauses_every_call(chat, platform, garden, thread):
    await chat.until(lambda: chat.commands)
    chat.exhaust(40)
    for place in (garden, thread):
        with pytest.raises(Unsent) as failure:
            await platform.send(place, Post("hi"), "key")
        assert 10 < failure.value.retry_after <= 40
    assert chat.throttled == 1
