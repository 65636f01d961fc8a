"""A guest channel is of use, and many channels cost the platform no more than a few."""

from datetime import timedelta
from functools import partial

from bot.kernel.access import reach
from store import cursors, sights
from store.features import history
from tests.access.steps import finds
from tests.fakes.model import Call
from tests.features.history.steps import heard
from tests.features.notes.steps import markdown
from tests.harness.minds import have_it
from tests.harness.team import on_slack

NOT_ABOUT_ACCESS = ("send", "edit", "delete", "react", "history", "typing", "replies", "/threads/")


def about_access(calls):
    return [call for call in calls if not any(each in call for each in NOT_ABOUT_ACCESS)]


async def test_a_public_guest_channel_reads_links_and_its_neighbours_and_adds_a_to_do(
    team, chat, model
):
    lobby, news = chat.add_channel("lobby"), chat.add_channel("news")
    board = chat.add_channel("board", private=True, members=[team.bob])
    guest = [team.id(each) for each in (lobby, news, board)]
    await team.start(guest=guest, dm_users=[team.id(team.bob)])
    linked = await team.ask("Frost is the news")
    await heard(team, "Launch is the news", news)
    secret = await heard(team, "Merger is the news", board, team.bob)

    async def bob_asks(place, message, *calls):
        opening = f"{chat.mention(chat.bot_id)} {chat.link(message)} "
        return str(await have_it(team, *calls, place=place, by=team.bob, opening=opening))

    add = Call("add_to_note", text="- [ ] cover the dahlias")
    found = await bob_asks(lobby, linked, add, Call("read_conversations", query="Launch"))
    assert "Frost is the news" in model.requests[-3].prompt
    assert "Launch is the news" in found and "#news" in found
    assert await markdown(team) == "- [ ] cover the dahlias"

    search = Call("read_conversations", query="Merger")
    await bob_asks(lobby, secret, search, Call("read_conversations", channel=board.channel))
    assert "Merger is" not in model.requests[-1].text
    assert "#board" not in model.requests[-1].text + model.requests[-1].system

    assert "Merger is the news" in await bob_asks(chat.dm(team.bob), secret, search)
    assert "Merger is the news" in model.requests[-2].prompt


def is_scanned(platform, channel, tx):
    return cursors.find(tx, platform, channel).readable


async def crowded(team, count):
    """Start with this many guest channels, of which half are private, and the rate limits on."""
    chat = team.chat
    channels = [
        chat.add_channel(f"room-{n}", private=n % 2 == 0, members=[team.ada, team.bob])
        for n in range(count)
    ]
    await team.start(guest=[team.id(each) for each in channels], dm_users=[team.id(team.bob)])
    # A start looks up each name. On Discord, catching up also asks about each channel.
    await team.stored(lambda tx: history.known_name(tx, team.id(team.ada)))
    for each in channels if chat.name == "discord" else ():
        await team.stored(partial(is_scanned, chat.name, each.channel))
    await heard(team, "Merger is the news", channels[0])
    await heard(team, "Launch is the news", channels[1])
    chat.rate_limits = True


async def test_a_dm_every_ten_seconds_among_30_channels_keeps_its_results_and_session(
    team, chat, model
):
    await crowded(team, 30)
    dm = chat.dm(team.bob)
    assert await finds(team, "Merger", dm, team.bob)
    start = len(chat.calls)
    for _ in range(6):
        team.clock.advance(seconds=10)
        assert await finds(team, "Merger", dm, team.bob)
    assert 0 < len(about_access(chat.calls[start:])) <= 8, chat.calls[start:]

    listing = "users.conversations" if chat.name == "slack" else "user"
    refusal = chat.fail(listing, "429", retry_after=0.1)
    team.clock.advance(seconds=61)
    was_found = await finds(team, "Merger", dm, team.bob)
    assert refusal.hit.is_set()
    assert was_found != ("Some channels were left out" in team.texts(dm)[-1])
    team.clock.advance(seconds=11)
    assert await finds(team, "Merger", dm, team.bob)
    assert model.requests[-1].text.count("Use read_conversations") == 9
    assert not [text for text in team.texts(dm) if "started again" in text]


async def test_a_turn_among_300_channels_makes_at_most_four_calls_about_access(team, chat):
    await crowded(team, 300)
    searches = [Call("read_conversations", query=word) for word in ("Launch", "Merger", "Frost")]

    async def calls_of_a_turn(after, place=None, by=None):
        start = len(chat.calls)
        team.clock.advance(seconds=after)
        launch, merger, _ = map(str, await have_it(team, *searches, place=place, by=by))
        assert ("Launch is" in launch, "Merger is" in merger) == (True, bool(place))
        return about_access(chat.calls[start:])

    await calls_of_a_turn(0)
    assert await calls_of_a_turn(2) == []
    assert 0 < len(stale := await calls_of_a_turn(61)) <= 4, stale
    await calls_of_a_turn(2, chat.dm(team.bob), team.bob)
    assert await calls_of_a_turn(2, chat.dm(team.bob), team.bob) == []


@on_slack
async def test_a_command_asks_again_if_access_changes_just_before_its_write(team, monkeypatch):
    async def outdated_once(roost, *arguments):
        await refresh(roost, *arguments)
        monkeypatch.setattr(reach, "refresh_viewers", refresh)
        await roost.db.write(sights.expire, "slack")

    refresh = reach.refresh_viewers
    monkeypatch.setattr(reach, "BEFORE_AN_ACK", timedelta(minutes=1))
    team.chat.ack_seconds = 60
    await team.start()
    await team.ask("The key is under the pot")
    monkeypatch.setattr(reach, "refresh_viewers", outdated_once)
    assert "under the" in (await team.slash("/roost search pot", team.chat.dm(team.ada))).text
