"""Sending and changing posts."""

from dataclasses import replace

import pytest

from platforms.content import (
    Button,
    Menu,
    Option,
    Post,
    Upload,
)
from platforms.errors import Gone
from platforms.events import (
    Place,
)
from tests.platforms.contract.steps import posted, recently


async def test_a_post_is_sent_edited_pinned_and_deleted(chat, platform, garden):
    draft = Post("Thinking", footer="2 tools", buttons=(Button("Stop", "stop:1", "danger"),))
    post = await posted(chat, platform, garden, draft)
    assert "Thinking" in post.text and "2 tools" in post.text
    assert post.buttons == {"Stop": "stop:1"}
    await platform.edit(garden, post.id, Post("Done"))
    assert (post.text, post.buttons) == ("Done", {})
    for _ in range(2):
        await platform.pin(garden, post.id)
    assert post.pinned
    for _ in range(2):
        await platform.delete(garden, post.id)
    assert post.deleted
    with pytest.raises(Gone):
        await platform.edit(garden, post.id, Post("Too late"))


async def test_a_thread_can_be_opened_twice_and_posted_in(chat, platform, garden, ada):
    thread = Place(garden.channel, (await chat.say(ada, garden, "root")).id)
    for _ in range(2):
        await platform.open_thread(thread, "A title " * 40)
    assert (await posted(chat, platform, thread, Post("inside"))).place == thread


async def test_only_the_posts_own_mentions_ping(chat, platform, garden, ada, bob):
    loud = f"@everyone @here <!channel> <!here> {chat.mention(bob)} `{chat.mention(bob)}`"
    assert (await posted(chat, platform, garden, Post(loud, footer=loud), "a")).pinged == set()
    post = await posted(chat, platform, garden, Post(loud, mentions=(ada,)), "b")
    assert post.pinged == {ada}


async def test_the_fullest_part_fits_beside_the_fullest_controls(chat, platform, garden):
    options = tuple(Option(f"{n} " + "option " * 30, f"{n:075}") for n in range(25))
    full = Post(
        footer="small print " * 50,
        buttons=tuple(Button(f"{n} " + "label " * 30, f"{n:0100}") for n in range(15)),
        menus=tuple(Menu(f"{n} " + "menu " * 50, f"menu:{n}", options) for n in range(2)),
        mentions=tuple(chat.add_person(f"Person {n}") for n in range(12)),
    )
    part = max(platform.split("word " * 5000), key=len)
    post = await posted(chat, platform, garden, replace(full, text=part))
    assert part.strip() in post.text
    assert (len(post.buttons), len(post.menus), post.pinged) == (15, 2, set(full.mentions[:10]))
    await platform.edit(garden, post.id, replace(full, text=part.upper()))
    assert part.upper().strip() in post.text


async def test_long_code_stays_code_in_every_part(chat, platform, garden):
    lines = [f"if a[{n}] < b && c > d: print('{n}')" for n in range(400)]
    parts = platform.split("```python\n" + "\n".join(lines) + "\n```")
    shown = []
    for index, part in enumerate(parts):
        first, *code, last = (
            await posted(chat, platform, garden, Post(part), f"key{index}")
        ).text.splitlines()
        assert (first, last) == ("```python", "```")
        shown += code
    assert len(parts) > 1 and shown == lines


async def test_a_file_is_posted_and_deleted(chat, platform, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    post = await posted(chat, platform, thread, Post(file=Upload("plan.csv", b"a,b\n1,2\n")))
    assert post.files == {"plan.csv": b"a,b\n1,2\n"}
    assert [each.id for each in await platform.history(thread, recently()) if each.own] == [post.id]
    await platform.delete(thread, post.id)
    assert post.deleted


async def test_a_refusal_is_no_public_post(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "let me in")
    await platform.refuse(await receiver.heard(said), "Only members may talk to Moss.")
    assert chat.posts() == []
    assert said.reactions or [each for each in chat.messages if each.private_to == ada]
