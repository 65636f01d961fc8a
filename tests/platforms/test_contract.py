"""What the bot may rely on from any chat platform, through its real SDK."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from platforms.content import (
    Button,
    Field,
    FieldErrors,
    Form,
    Later,
    Menu,
    Option,
    Post,
    Private,
    Upload,
)
from platforms.errors import Denied, Gone, PlatformError, Rejected, Uncertain, Unsent
from platforms.events import (
    Click,
    CommandCall,
    Connected,
    Disconnected,
    Message,
    MessageDeleted,
    Place,
    Reacted,
    ShortcutCall,
    Submission,
    ThreadDeleted,
)

COLOURS = (Option("Red", "r"), Option("Green", "g"))
FORM = Form(
    "Plant something",
    "plant:7",
    (
        Field("name", "Name", value="Fern"),
        Field("care", "Care", "text", required=False),
        Field("colour", "Colour", "choice", "g", COLOURS),
    ),
)


def recently():
    return datetime.now(UTC) - timedelta(minutes=1)


async def posted(chat, platform, place, post, key="key"):
    id = await platform.send(place, post, key)
    return next(message for message in chat.posts(place) if message.id == id)


async def opened_form(chat, receiver, person, place, form=FORM):
    receiver.response = form
    return (await chat.slash(person, place, "/roost status")).form


# Hearing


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
    assert {each.edited_at for each in receiver.of(Message)} == {None}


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


async def test_an_attachment_downloads_within_its_size(chat, platform, receiver, garden, ada):
    data = bytes(range(256)) * 40
    message = await receiver.heard(await chat.say(ada, garden, "", files={"bed.png": data}))
    [file] = message.files
    assert (file.name, file.media_type, file.size) == ("bed.png", "image/png", len(data))
    assert await platform.download(file) == data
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


# Posting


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
        mentions=tuple(chat.add_person(f"Person {n}") for n in range(7)),
    )
    part = max(platform.split("word " * 5000), key=len)
    post = await posted(chat, platform, garden, replace(full, text=part))
    assert part.strip() in post.text
    assert (len(post.buttons), len(post.menus), post.pinged) == (15, 2, set(full.mentions[:5]))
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


# Failing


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


# Catching up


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


async def test_names_and_who_can_see_a_channel(chat, platform, garden, ada, bob):
    shed = chat.add_channel("shed", private=True, members=[ada])
    assert [await platform.name_of(id) for id in (ada, garden.channel)] == ["Ada", "garden"]
    assert await platform.can_see(garden.channel, bob)
    assert await platform.can_see(shed.channel, ada)
    assert not await platform.can_see(shed.channel, bob)


# Interacting


async def test_a_command_gets_a_private_answer(chat, platform, receiver, garden, ada, bob):
    receiver.response = Private(Post(f"Found nothing for {chat.mention(bob)}"))
    answer = await chat.slash(ada, garden, "/roost search beans & <peas>")
    [call] = receiver.interactions
    assert isinstance(call, CommandCall)
    assert (call.group, call.name, call.text) == ("roost", "search", "beans & <peas>")
    assert (call.place, call.person.id) == (garden, ada)
    assert "Found nothing" in answer.text
    assert [(each.private_to, each.pinged) for each in answer.messages] == [(ada, set())]
    assert chat.posts() == []


async def test_a_late_answer_follows_the_acknowledgement(chat, platform, receiver, garden, ada):
    card = await posted(chat, platform, garden, Post("Run", buttons=(Button("Details", "d:1"),)))
    ready = asyncio.Event()

    async def slow():
        await ready.wait()
        return Private(Post("At last"))

    receiver.response = Later(slow)
    answer = await chat.click(ada, card, "Details")
    ready.set()
    await chat.until(lambda: "At last" in answer.text)
    assert answer.messages[-1].private_to == ada
    assert card.text == "Run"


async def test_a_long_private_answer_loses_nothing(chat, platform, receiver, garden, ada):
    text = "\n\n".join(f"Paragraph {n} " + "word " * 50 for n in range(300))
    receiver.response = Private(Post(text))
    answer = await chat.slash(ada, garden, "/roost status")
    [whole] = await chat.until(lambda: [each for each in chat.messages if each.files])
    assert list(whole.files.values()) == [text.encode()]
    assert whole.private_to == ada or whole.place == chat.dm(ada)
    assert "Paragraph 0 " in answer.text
    assert chat.posts(garden) == []


async def test_clicks_and_picks_say_who_did_what_where(chat, platform, receiver, garden, ada, bob):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    post = Post("Pick", buttons=(Button("Go", "go:1"),), menus=(Menu("Colour", "c:1", COLOURS),))
    card = await posted(chat, platform, thread, post)
    await chat.click(ada, card, "Go")
    await chat.pick(bob, card, "Colour", "Green")
    await chat.click(ada, card, "Old", action="old:9")
    assert all(isinstance(each, Click) for each in receiver.interactions)
    assert [(c.person.id, c.place, c.action, c.value) for c in receiver.interactions] == [
        (ada, thread, "go:1", ""),
        (bob, thread, "c:1", "g"),
        (ada, thread, "old:9", ""),
    ]
    assert len({each.id for each in receiver.interactions}) == 3


async def test_only_a_private_answer_is_ever_replaced(chat, platform, receiver, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    more = (Button("More", "more"),)
    card = await posted(chat, platform, thread, Post("Public", buttons=more))
    receiver.response = Private(Post("Page 1", buttons=more), replace=True)
    answer = await chat.click(ada, card, "More")
    [page] = await chat.until(lambda: answer.messages)
    assert (card.text, page.private_to, page.place) == ("Public", ada, thread)

    receiver.response = Private(Post("Page 2"), replace=True)
    await chat.click(ada, page, "More")
    await chat.until(lambda: page.text == "Page 2")
    assert receiver.interactions[-1].place == thread


async def test_a_form_comes_back_with_its_values(chat, platform, receiver, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    card = await posted(chat, platform, thread, Post("Bed", buttons=(Button("Edit", "edit"),)))
    receiver.response = FORM
    form = (await chat.click(ada, card, "Edit")).form
    assert (form.title, form.fields) == (FORM.title, {"name": "Fern", "care": "", "colour": "g"})

    receiver.response = Private(Post("Saved"))
    answer = await chat.submit(ada, form, {"care": "Shade & <water>\n*daily*", "colour": "r"})
    submission = receiver.interactions[-1]
    assert isinstance(submission, Submission)
    assert (submission.action, submission.place, submission.person.id) == ("plant:7", thread, ada)
    assert submission.values == {"name": "Fern", "care": "Shade & <water>\n*daily*", "colour": "r"}
    await chat.until(lambda: "Saved" in answer.text)
    assert answer.messages[0].private_to == ada


async def test_a_form_holds_all_the_text_that_its_limit_promises(
    chat, platform, receiver, garden, ada
):
    text = "x" * platform.limits.form_text
    long = Form("A title " * 20, "edit", (Field("text", "A label " * 20, "text", text),))
    assert (await opened_form(chat, receiver, ada, garden, long)).fields == {"text": text}


async def test_a_refused_submission_says_why(chat, platform, receiver, garden, ada):
    form = await opened_form(chat, receiver, ada, garden)
    receiver.response = FieldErrors({"name": "That name is taken."})
    answer = await chat.submit(ada, form)
    await chat.until(lambda: "That name is taken." in answer.text)
    assert chat.posts() == []


async def test_a_form_takes_a_file(chat, platform, receiver, garden, ada):
    upload = Form("Import", "import", (Field("file", "File", "file"),))
    form = await opened_form(chat, receiver, ada, garden, upload)
    receiver.response = None
    await chat.submit(ada, form, files={"note.md": b"# Seeds"})
    [file] = receiver.interactions[-1].files
    assert (file.name, await platform.download(file)) == ("note.md", b"# Seeds")


async def test_a_shortcut_carries_its_message(chat, platform, receiver, garden, ada, bob):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    said = await chat.say(ada, thread, "Buy seeds")
    receiver.response = Private(Post("Added"))
    answer = await chat.shortcut(bob, said, "Add to note")
    [call] = receiver.interactions
    assert isinstance(call, ShortcutCall)
    assert (call.action, call.person.id, call.place) == ("note:add", bob, thread)
    assert (call.message.id, call.message.text) == (said.id, "Buy seeds")
    await chat.until(lambda: "Added" in answer.text)
