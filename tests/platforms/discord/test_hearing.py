import asyncio

import pytest

from platforms.discord import directory
from platforms.errors import Gone
from platforms.events import (
    ChatMessage,
    Connected,
    MessageDeleted,
    Place,
    Reacted,
    ReactionsCleared,
)


async def test_a_thread_never_seen_before_is_placed_under_its_channel(
    chat, platform, receiver, garden, thread, ada
):
    said = [await chat.say(ada, thread, text) for text in "abc"]
    await receiver.heard(said[-1])
    assert [(each.text, each.place) for each in receiver.of(ChatMessage)] == [
        (text, Place(garden.channel, thread.thread)) for text in "abc"
    ]
    assert chat.calls.count("GET /channels/{channel}") == 1


async def test_a_forum_post_is_a_thread_with_no_parent(chat, platform, receiver, ada):
    forum = chat.add_channel("questions", forum=True)
    first = await chat.forum_post(ada, forum, "Slugs", "How do I stop them?")
    message = await receiver.heard(first)
    assert message.place == Place(forum.channel, first.id)
    assert await platform.parent(message.place) is None
    await platform.react(message.place, first.id, "👍", True)
    assert first.reactions == {("👍", chat.bot_id)}
    assert platform.link(message.place, first.id) == chat.link(first)


async def test_a_private_thread_is_told_apart(chat, platform, receiver, garden, ada):
    aside = await chat.private_thread(garden, [ada, chat.bot_id])
    message = await receiver.heard(await chat.say(ada, aside, "between us"))
    assert (message.place, message.setting) == (aside, "private_thread")
    assert await platform.parent(aside) is None


async def test_a_slow_commit_keeps_its_channels_order_and_delays_no_other(
    chat, platform, receiver, garden, ada
):
    shed, release = chat.add_channel("shed"), asyncio.Event()

    async def stall(event):
        if event.text == "a":
            await release.wait()

    receiver.before_commit = stall
    said = [await chat.say(ada, garden, text) for text in "abc"]
    await receiver.heard(await chat.say(ada, shed, "elsewhere"))
    release.set()
    await receiver.heard(said[-1])
    assert [each.text for each in receiver.of(ChatMessage)] == ["elsewhere", "a", "b", "c"]


async def test_roles_are_known_in_a_dm_and_follow_changes(
    chat, platform, receiver, ada, monkeypatch
):
    for _ in range(2):
        message = await receiver.heard(await chat.say(ada, chat.dm(ada), "hi"))
        assert (message.author.name, message.author.roles) == ("Ada", ("700",))
    assert chat.calls.count("user") == 1
    monkeypatch.setattr(directory, "MEMBER_SECONDS", 0)
    chat.guild.users[ada].in_guild = False
    assert (await receiver.heard(await chat.say(ada, chat.dm(ada), "hi"))).author.roles == ()


async def test_a_lookup_that_fails_once_loses_nothing(chat, platform, receiver, ada):
    chat.fail("user", "500")
    assert (await receiver.heard(await chat.say(ada, chat.dm(ada), "hi"))).author.roles == ("700",)


async def test_an_event_that_cannot_be_read_counts_as_a_gap(chat, platform, receiver, ada):
    chat.fail("user", "429", times=9, retry_after=0.01)
    await chat.say(ada, chat.dm(ada), "hi")
    await receiver.next(Connected, 2)
    assert receiver.of(ChatMessage) == []


@pytest.mark.parametrize(
    ("typed", "text", "to_me", "to_other"),
    [
        ("<@&{my_role}> hello", "hello", True, False),
        ("<@!{me}>, !stop", "!stop", True, False),
        ("ask <@{me}>", "ask @Roost", True, False),
        ("<@&700> weeding", "@Gardeners weeding", False, True),
        ("<@{bob}> and <@{me}>", "@Bob and @Roost", True, True),
        ("@everyone lunch", "@everyone lunch", False, False),
        ("in <#{garden}> <:leaf:12> <a:sway:13>", "in #garden :leaf: :sway:", False, False),
        ("at <t:1800000000:R>", "at 2027-01-15 08:00 UTC", False, False),
        ("at <t:9999999999999>", "at <t:9999999999999>", False, False),
        ("</note add:5> <https://example.com/>", "/note add https://example.com/", False, False),
        ("`<#{garden}>` ```\n<t:1>\n```", "`<#{garden}>` ```\n<t:1>\n```", False, False),
    ],
)
async def test_markup_becomes_readable(
    chat, platform, receiver, garden, ada, bob, typed, text, to_me, to_other
):
    ids = {"me": chat.bot_id, "my_role": chat.guild.bot_role, "bob": bob, "garden": garden.channel}
    message = await receiver.heard(await chat.say(ada, garden, typed.format(**ids)))
    assert (message.text, message.to_me, message.to_other) == (text.format(**ids), to_me, to_other)


async def test_an_unknown_channel_is_named_later(chat, platform, receiver, garden, thread, ada):
    message = await receiver.heard(await chat.say(ada, garden, f"<#{thread.thread}> <#404>"))
    assert message.unnamed == (thread.thread, "404")
    assert [await platform.name_of(id) for id in message.unnamed] == ["Thread", "404"]


async def test_a_link_into_a_thread_names_its_channel(
    chat, platform, receiver, garden, thread, ada
):
    target = await chat.say(ada, thread, "decided", deliver=False)
    mistyped = [f"https://discord.com/channels/1/{channel}/3" for channel in ("2", "9" * 22)]
    text = " ".join([chat.link(target), *mistyped])
    message = await receiver.heard(await chat.say(ada, garden, text))
    assert message.linked == ((garden.channel, target.id),)


async def test_a_reply_to_the_bot_is_addressed_to_it(chat, platform, receiver, garden, ada, bob):
    mine, theirs = [await chat.say(who, garden, "first") for who in (chat.bot_id, bob)]
    replies = [await receiver.heard(await chat.reply(ada, to, "!stop")) for to in (mine, theirs)]
    assert [(each.text, each.reply_to, each.to_me) for each in replies] == [
        ("!stop", mine.id, True),
        ("!stop", theirs.id, False),
    ]
    await chat.delete(mine)
    assert (await receiver.heard(await chat.reply(ada, mine, "gone"))).reply_to == mine.id


async def test_a_forward_is_quoted_with_its_files(chat, platform, receiver, garden, ada, bob):
    text = f"{chat.mention(chat.bot_id)} one\ntwo"
    original = await chat.say(bob, garden, text, files={"plan.csv": b"a,b"}, deliver=False)
    message = await receiver.heard(await chat.forward(ada, original, garden))
    assert message.text == "> Forwarded:\n> @Roost one\n> two"
    assert (message.to_me, message.reply_to) == (False, None)
    assert await platform.download(message.files[0]) == b"a,b"


async def test_embeds_stickers_and_polls_are_read(chat, platform, receiver, garden, ada):
    fields = [{"name": "Branch", "value": "main"}]
    said = await chat.say(
        ada,
        garden,
        "",
        embeds=[{"type": "rich", "title": "Build failed", "fields": fields}],
        sticker_items=[{"name": "Wave"}],
        poll={"question": {"text": "When?"}, "answers": [{"poll_media": {"text": "Friday"}}]},
    )
    assert (await receiver.heard(said)).text == (
        "Build failed\nBranch: main\n\n(sticker: Wave)\n\nPoll: When?\n- Friday"
    )


async def test_files_keep_their_names_and_a_long_paste_is_text(
    chat, platform, receiver, garden, ada
):
    files = {"message.txt": b"long", "Größe 表.csv": b"a,b"}
    message = await receiver.heard(await chat.say(ada, garden, "", files=files))
    assert [(file.name, file.media_type) for file in message.files] == [
        ("message.txt", "text/plain"),
        ("Größe 表.csv", "text/csv"),
    ]


async def test_an_expired_file_link_is_renewed(chat, platform, receiver, garden, ada):
    said = await chat.say(ada, garden, "", files={"bed.png": b"png"})
    [file] = (await receiver.heard(said)).files
    chat.now.ahead = 2 * 24 * 3600
    assert await platform.download(file) == b"png"
    await chat.delete(said)
    with pytest.raises(Gone):
        await platform.download(file)


async def test_system_messages_are_ignored(chat, platform, receiver, garden, ada):
    for type in (1, 2, 4, 6, 7, 18, 21):
        await chat.say(ada, garden, "a thread's name", type=type)
    await receiver.heard(await chat.say(ada, garden, "real"))
    assert [each.text for each in receiver.of(ChatMessage)] == ["real"]


async def test_reactions_of_every_kind_are_heard(chat, platform, receiver, garden, thread, ada):
    said = await chat.say(ada, thread, "look", deliver=False)
    await chat.react(ada, said, "❤")
    await chat.react(ada, said, ":leaf:", burst=True)
    await chat.react(ada, said, "❤", active=False)
    await chat.clear_reactions(said, ":leaf:")
    await chat.clear_reactions(said)
    await receiver.next(ReactionsCleared, 2)
    reactions = [each.reaction for each in receiver.of(Reacted)]
    assert [(each.emoji, each.variant, each.person.roles) for each in reactions] == [
        ("❤️", "", ("700",)),
        (":leaf:", "super", ("700",)),
        ("❤️", "", ("700",)),
    ]
    assert receiver.of(ReactionsCleared) == [
        ReactionsCleared(garden.channel, said.id, emoji) for emoji in (":leaf:", None)
    ]


async def test_a_purge_deletes_each_message(chat, platform, receiver, garden, ada):
    said = [await chat.say(ada, garden, text) for text in "ab"]
    await chat.purge(said)
    await receiver.next(MessageDeleted, 2)
    assert receiver.of(MessageDeleted) == [MessageDeleted(garden.channel, m.id) for m in said]


async def test_repeated_and_reordered_events_all_arrive(chat, platform, receiver, garden, ada):
    chat.repeat_events = chat.reorder_events = True
    await asyncio.gather(*(chat.say(ada, garden, text) for text in "abc"))
    await receiver.next(ChatMessage, 6)
    assert "".join(each.text for each in receiver.of(ChatMessage)) == "bbaacc"
