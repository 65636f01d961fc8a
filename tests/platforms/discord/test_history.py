from datetime import UTC, datetime, timedelta

import pytest

from platforms.content import Post
from platforms.errors import Denied, Unsent


def since():
    return datetime.now(UTC) - timedelta(minutes=30)


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("by_overwrite", [False, True])
async def test_history_without_its_permission_fails(
    chat, platform, garden, thread, ada, in_thread, by_overwrite
):
    place = thread if in_thread else garden
    await chat.say(ada, place, "missed", deliver=False)
    if by_overwrite:
        chat.deny(garden, "read_message_history")
    else:
        chat.permissions.remove("read_message_history")
    with pytest.raises(Denied, match="Read Message History"):
        await platform.history(place, since())
    with pytest.raises(Denied, match="Read Message History"):
        await platform.find(place, Post("lost"), "key", since(), ())


async def test_an_empty_channel_has_an_empty_history(platform, garden):
    assert await platform.history(garden, since()) == []
    assert await platform.history(garden, datetime(2000, 1, 1, tzinfo=UTC)) == []


async def test_history_has_roles_in_channels_and_dms(chat, platform, garden, ada):
    for place, setting in ((garden, "channel"), (chat.dm(ada), "dm")):
        await chat.say(ada, place, "missed", deliver=False)
        [message] = await platform.history(place, since())
        assert (message.author.roles, message.setting) == (("700",), setting)


async def test_history_has_every_reaction_despite_the_global_limit(chat, platform, garden, ada):
    said = await chat.say(ada, garden, "vote", deliver=False)
    voters = [chat.add_person(f"Voter {n}") for n in range(101)]
    for voter in voters:
        await chat.react(voter, said, "👍", deliver=False)
    await chat.react(ada, said, ":leaf:", burst=True, deliver=False)
    chat.exhaust(0.2)
    [message] = await platform.history(garden, since())
    assert [(each.emoji, each.person.id, each.variant) for each in message.reactions] == [
        (":leaf:", ada, "super"),
        *(("👍", voter, "") for voter in voters),
    ]


async def test_archived_threads_that_moved_are_listed_past_one_page(chat, platform, garden, ada):
    async def archived(private):
        if private:
            place = await chat.private_thread(garden, [ada, chat.bot_id], deliver=False)
        else:
            root = await chat.say(ada, garden, "root", deliver=False)
            place = await chat.thread(root, deliver=False)
        await chat.say(ada, place, "reply", deliver=False)
        chat.now.ahead += 0.01
        chat.archive(place)
        return place

    chat.now.ahead = -7200
    for n in range(300):
        await archived(private=n < 10)
    chat.now.ahead = -600
    moved = [await archived(private=n % 2) for n in range(220)]
    assert (await platform.moved_threads(garden.channel, since(), [])).threads == moved[::-1]
    assert chat.calls.count("GET /channels/{channel}/threads/archived/public") == 2


async def test_a_forum_has_only_threads(chat, platform, ada):
    forum = chat.add_channel("questions", forum=True)
    first = await chat.forum_post(ada, forum, "Slugs", "Help", deliver=False)
    assert await platform.history(forum, since()) == []
    assert (await platform.moved_threads(forum.channel, since(), [])).threads == [first.place]
    assert [each.text for each in await platform.history(first.place, since())] == [
        "# Slugs\n\nHelp"
    ]


async def test_a_dm_has_no_threads(chat, platform, ada):
    dm = chat.dm(ada).channel
    assert (await platform.moved_threads(dm, since(), [])).threads == []


async def test_a_routes_own_limit_is_not_tried_again_after_a_global_one(chat, platform, garden):
    chat.exhaust(0.1)
    await platform.history(garden, since())
    chat.fail("history", "429", retry_after=5)
    with pytest.raises(Unsent):
        await platform.history(garden, since())


async def test_a_member_is_read_afresh_each_time(chat, platform, garden, ada):
    assert (await platform.member(ada)).roles == ("700",)
    chat.guild.users[ada].roles.clear()
    person = await platform.member(ada)
    assert (person.name, person.roles) == ("Ada", ())
    chat.remove_person(ada)
    assert await platform.member(ada) is None
