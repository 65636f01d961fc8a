from datetime import UTC, datetime

import pytest

from platforms.events import AccessChanged, ChatMessage
from platforms.visibility import FRESH_FOR
from tests.fakes.slack.state import SIBLING_TEAM, TEAM

NOW = datetime(2030, 1, 1, tzinfo=UTC)
SEALED, OPEN = ("outsiders", False, set()), ("everyone", True, {TEAM})


@pytest.fixture
def lobby(chat, ada):
    return chat.add_channel("lobby", members=[ada])


@pytest.fixture
def from_lobby(platform, garden, lobby):
    """Who reads the lobby, whether it may read the garden, and its workspaces."""

    async def ask(now=NOW):
        sight = await platform.visibility.of_channel(lobby.channel, [garden, lobby], now)
        assert lobby in sight.places
        return sight.readers, garden in sight.places, sight.spaces

    return ask


@pytest.mark.parametrize("kind", ["guest", "external", "sibling"])
async def test_a_guest_or_outsider_seals_a_channel_and_reads_only_that(
    chat, platform, garden, lobby, from_lobby, kind
):
    assert await from_lobby() == OPEN
    gus = chat.add_person("Gus", guest=kind == "guest", external=kind == "external")
    if kind == "sibling":
        chat.state.users[gus].team = SIBLING_TEAM
    await chat.join(gus, lobby)
    assert await from_lobby() == SEALED
    his = await platform.visibility.of_person(gus, [garden, lobby], NOW)
    assert (his.places, his.spaces) == ({lobby}, set())
    await chat.leave(gus, lobby)
    assert await from_lobby() == OPEN


async def test_bots_newcomers_and_deactivated_guests_seal_nothing(chat, lobby, from_lobby):
    gus = chat.add_person("Gus", guest=True)
    await chat.join(gus, lobby)
    assert await from_lobby() == SEALED
    await chat.deactivate(gus)
    assert await from_lobby() == OPEN
    await chat.join(chat.add_person("Their app", bot=True, external=True), lobby)
    await chat.join(chat.add_person("Newcomer"), lobby)
    assert await from_lobby() == OPEN


@pytest.mark.parametrize("how", ["external", "pending", "sibling"])
async def test_sharing_seals_a_channel(chat, lobby, from_lobby, how):
    wait = FRESH_FOR * (how != "external")
    assert await from_lobby() == OPEN
    await chat.share(lobby, how)
    assert await from_lobby(NOW + wait) == SEALED
    await chat.share(lobby, None)
    assert await from_lobby(NOW + 2 * wait) == OPEN


async def test_a_profile_matters_only_when_it_changes_access(chat, receiver, ada, from_lobby):
    assert await from_lobby() == OPEN
    await chat.change_profile(ada)
    assert not receiver.of(AccessChanged)
    await chat.set_guest(ada)
    assert receiver.of(AccessChanged) and await from_lobby() == SEALED


async def test_a_message_shows_that_its_channel_has_turned_private(
    chat, receiver, garden, ada, from_lobby
):
    assert await from_lobby() == OPEN
    await chat.set_private(garden, deliver=False)
    await chat.say(ada, garden, "Just us now")
    assert [type(event) for event in receiver.events[-2:]] == [AccessChanged, ChatMessage]
    assert await from_lobby() == ("everyone", False, {TEAM})


async def test_a_private_channel_is_unknown_while_slack_is_silent(chat, platform, garden, ada):
    board = chat.add_channel("board", private=True, members=[ada])
    await platform.visibility.channels(NOW)
    chat.fail("users.conversations", "429")
    sight = await platform.visibility.of_person(ada, [garden, board], NOW)
    assert (sight.places, sight.unknown) == ({garden}, {board})


async def test_a_workspace_of_thousands_costs_only_its_pages(chat, lobby, from_lobby):
    for n in range(3500):
        await chat.join(chat.add_person(f"P{n}", guest=n == 3499), lobby, deliver=False)
    chat.rate_limits = True
    chat.calls.clear()
    assert await from_lobby() == SEALED
    assert len(chat.calls) == 1 + 4 + 4 and not chat.throttled


async def test_a_channel_that_the_bot_is_not_in_is_judged_too(chat, platform, garden):
    attic = chat.add_channel("attic", joined=False)
    cellar = chat.add_channel("cellar", private=True, joined=False)
    seen = platform.visibility
    assert (await seen.of_channel(attic.channel, [garden], NOW)).places == {garden}
    assert not (await seen.of_channel(cellar.channel, [garden], NOW)).places
