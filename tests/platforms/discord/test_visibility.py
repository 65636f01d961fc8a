import random
from datetime import UTC, datetime
from itertools import combinations, product

import pytest
from discord import Permissions

from platforms.discord.directory import permissions_in
from platforms.discord.permissions import Server
from platforms.events import AccessChanged
from platforms.visibility import FRESH_FOR
from tests.fakes.discord.server import READING

NOW = datetime(2030, 1, 1, tzinfo=UTC)
BITS = [Permissions(**{name: True}).value for name in READING]


async def test_channels_behind_one_role_read_each_other(chat, platform, garden):
    members, staff = chat.add_role("Members"), chat.add_role("Staff")
    places = lounge, asks, office = [
        chat.add_channel(name, private=True, members=[]) for name in ("lounge", "asks", "office")
    ]
    for place, role in ((lounge, members), (asks, members), (office, staff)):
        await chat.overwrite(place, role, allow=READING, deliver=False)
    await chat.overwrite(garden, staff, deny=["read_message_history"], deliver=False)
    sight = await platform.visibility.of_channel(lounge.channel, [garden, *places], NOW)
    assert (sight.readers, sight.places) == ("some", {lounge, asks})


async def test_a_message_or_a_changed_role_brings_news(chat, platform, receiver, garden, ada):
    staff, office = chat.add_role("Staff"), chat.add_channel("office", private=True, members=[])
    await receiver.heard(await chat.say(ada, garden, "Every earlier event has arrived"))

    async def reads():
        return bool((await platform.visibility.of_person(ada, [office], NOW)).places)

    assert not await reads()
    events = len(receiver.of(AccessChanged))
    await chat.grant(staff, ["add_reactions"])
    await receiver.heard(await chat.say(ada, garden, "Nothing has changed"))
    assert len(receiver.of(AccessChanged)) == events
    await chat.grant(staff, ["administrator"])
    await receiver.next(AccessChanged, events + 1)
    assert not await reads()
    chat.set_roles(ada, [staff])
    await receiver.heard(await chat.say(ada, garden, "Promoted"))
    assert len(receiver.of(AccessChanged)) == events + 2 and await reads()


async def test_a_private_thread_is_for_its_members_and_moderators(chat, platform, garden, ada, bob):
    moderators = chat.add_role("Moderators")
    await chat.grant(moderators, ["manage_threads"])
    cy, seen = chat.add_person("Cy", roles=[moderators]), platform.visibility
    aside = await chat.private_thread(garden, [ada, chat.bot_id])

    async def readers(now):
        return {id for id in (ada, bob, cy) if (await seen.of_person(id, [aside], now)).places}

    chat.fail("GET /channels/{channel}/thread-members/{user}", "500")
    assert (await seen.of_person(ada, [aside], NOW)).unknown == {aside}
    assert await readers(NOW) == {ada, cy}
    assert not (await seen.of_channel(garden.channel, [aside], NOW)).places
    await chat.join(bob, aside)
    await chat.leave(ada, garden, deliver=False)
    assert await readers(NOW + FRESH_FOR) == {bob, cy}


async def test_it_answers_without_the_gateway(chat, garden, ada):
    async with chat.platform().without_events() as platform:
        assert list(await platform.visibility.channels(NOW)) == [garden.channel]
        assert (await platform.visibility.of_person(ada, [garden], NOW)).places == {garden}


def random_server(rng, roles, people):
    def some(chance):
        return sum(bit for bit in BITS if rng.random() < chance)

    def role(id):
        is_administrator = rng.random() < (0.01 if id == "everyone" else 0.1)
        granted = some(0.5) | Permissions(administrator=is_administrator).value
        return {"id": id, "permissions": granted, "tags": {"bot_id": "bot"} if id == "own" else {}}

    def channel(id):
        overwrites = [
            {"id": each, "type": type, "allow": some(0.4), "deny": some(0.4)}
            for type, ids in enumerate([["everyone", "own", *roles], ["bot", *people]])
            for each in ids
            if rng.random() < (0.7 if each == "everyone" else 0.25)
        ]
        return {"id": id, "type": 0, "permission_overwrites": overwrites}

    guild = {"id": "everyone", "owner_id": "owner"}
    guild["roles"] = [role(id) for id in ("everyone", "own", *roles)]
    return guild, [channel(id) for id in "vwxyz"]


@pytest.mark.parametrize("seed", range(3))
def test_comparing_channels_agrees_with_trying_every_possible_member(seed):
    rng, roles, people = random.Random(seed), "abcde", ["ada", "bob", "owner"]
    role_sets = [list(each) for n in range(len(roles) + 1) for each in combinations(roles, n)]
    members = list(product([*people, "anyone"], role_sets))
    outcomes = []
    for _ in range(30):
        guild, channels = random_server(rng, roles, people)
        server = Server.of(guild, channels, "bot")
        viewers, readers = {}, {}
        for channel in channels:
            id = channel["id"]
            granted = [permissions_in(channel, guild, *member) for member in members]
            viewers[id] = {n for n, each in enumerate(granted) if each.view_channel}
            readers[id] = {n for n, each in enumerate(granted) if each.read_message_history}
            allowed = {n for n, member in enumerate(members) if server.allows(id, *member, *BITS)}
            assert allowed == readers[id]
        for here, other in product(viewers, repeat=2):
            outcomes.append(server.covers(here, other))
            assert outcomes[-1] == (viewers[here] <= readers[other]), (guild, channels, here, other)
    assert 0.05 < sum(outcomes) / len(outcomes) < 0.95
