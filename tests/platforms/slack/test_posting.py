from datetime import UTC, datetime

import pytest

from platforms.content import Post, Signature, Upload
from platforms.errors import Gone, Uncertain, Unsent
from tests.platforms.recorder import running


@pytest.mark.parametrize("text", ["Done ✅ " * 7 + "word " * 1200, "🫰" * 3000, "霜。" * 3000])
async def test_a_long_answer_with_emoji_can_be_edited(chat, platform, garden, text):
    id = await platform.send(garden, Post("Working"), "key")
    await platform.edit(garden, id, Post(text))
    assert chat.posts()[0].text == text


@pytest.mark.parametrize("post", [Post(footer="Stopped"), Post("# Title"), Post("|a|\n|-|\n|b|")])
async def test_text_can_be_edited_into_a_post_without_any(chat, platform, garden, post):
    id = await platform.send(garden, Post("A preview"), "key")
    await platform.edit(garden, id, post)
    assert chat.posts()[0].text.strip("\n\u200b") == post.text + post.footer


@pytest.mark.parametrize("has_scope", [True, False])
async def test_a_signed_post_names_its_agent_and_is_still_the_bots(
    chat, receiver, garden, has_scope
):
    if not has_scope:
        chat.scopes.remove("chat:write.customize")
    post, since = Post("Hello", "2s", signature=Signature("Fern", "🌿")), datetime.now(UTC)
    async with running(platform := chat.platform(), receiver):
        id = await platform.send(garden, post, "key")
        assert await platform.find(garden, post, "key", since, ()) == id
        assert (await platform.message(garden, id)).own
    [shown] = chat.posts()
    if has_scope:
        assert (shown.extra, shown.text) == (
            {"username": "Fern", "icon_emoji": ":herb:"},
            "Hello\n2s",
        )
    else:
        assert (shown.extra, shown.text) == ({}, "Hello\nFern · 2s")


async def test_an_edit_loses_the_authors_name_so_the_footer_gives_it(chat, platform, garden):
    fern = Signature("Fern", "🌿")
    id = await platform.send(garden, Post("Hel", signature=fern), "key")
    await platform.edit(garden, id, Post("Hello", "2s", signature=fern))
    [shown] = chat.posts()
    assert (shown.extra.get("username"), shown.text) == (None, "Hello\nFern · 2s")


async def test_removing_too_many_reactions_asks_for_a_wait_and_delays_no_post(
    chat, platform, garden
):
    id = await platform.send(garden, Post("Hello"), "key")
    chat.rate_limits = True
    with pytest.raises(Unsent) as refused:
        for _ in range(30):
            await platform.react(garden, id, "⏳", False)
    assert chat.calls.count("react") > 20 and 0 < refused.value.retry_after <= 3
    await platform.send(garden, Post("Still here"), "next")


@pytest.fixture
async def rootless(chat, platform, garden, ada):
    root = await chat.say(ada, garden, "never mind")
    await chat.delete(root, deliver=False)
    return await chat.thread(root)


@pytest.mark.parametrize("post", [Post("An answer"), Post(file=Upload("a.txt", b"a"))])
async def test_a_reply_to_a_deleted_root_does_not_stay_in_the_channel(
    chat, platform, rootless, post
):
    with pytest.raises(Gone):
        await platform.send(rootless, post, "key")
    assert chat.messages[-1].from_bot and chat.posts() == []


@pytest.mark.parametrize("fault", [("send", "stored_500"), ("delete", "429")])
async def test_such_a_reply_is_removed_after_a_failure_too(chat, platform, rootless, fault):
    chat.fail(*fault)
    since = datetime.now(UTC)
    with pytest.raises(Uncertain):
        await platform.send(rootless, Post("An answer"), "key")
    assert len(chat.posts()) == 1
    with pytest.raises(Gone):
        await platform.find(rootless, Post("An answer"), "key", since, ())
    assert chat.posts() == []
