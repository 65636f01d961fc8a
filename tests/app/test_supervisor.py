"""A part that dies is started again, and two features cannot share a name."""

import asyncio

import pytest

from bot.app import wiring
from bot.kernel.feature import Feature, NameClash


@pytest.mark.faults_logged
async def test_a_service_that_dies_shows_in_status_until_it_is_back(team, clock, monkeypatch):
    features, starts, back = wiring.features, [], asyncio.Event()

    async def watering(roost):
        starts.append(clock.now())
        if len(starts) < 8:
            raise KeyError("a private word")
        back.set()
        await asyncio.Future()

    extra = Feature(services={"the watering": watering})
    monkeypatch.setattr(wiring, "features", lambda config: features(config) + extra)
    await team.start()

    status = (await team.slash("/roost status")).text
    assert "Roost failed in the watering (KeyError) and is trying again" in status
    assert "private" not in status
    assert (await team.ask("Still there?")).text == "Re: Still there?"

    while not back.is_set():
        clock.advance(seconds=4)
        await team.read(lambda tx: None)
    assert (starts[-1] - starts[-2]).total_seconds() >= 60
    assert "all well" in (await team.slash("/roost status")).text


@pytest.mark.faults_logged
async def test_a_cancellation_that_escapes_from_a_library_stops_no_lane(team, chat, monkeypatch):
    await team.start()
    platform = team.roost.platforms[chat.name]
    send = platform.send

    async def leak_once(*arguments):
        monkeypatch.setattr(platform, "send", send)
        raise asyncio.CancelledError

    monkeypatch.setattr(platform, "send", leak_once)
    assert (await team.ask("First")).text == "Re: First"
    assert (await team.ask("Second")).text == "Re: Second"


def test_two_features_cannot_register_one_action():
    with pytest.raises(NameClash, match="Two features register the action undo"):
        Feature(actions={"undo": print}) + Feature(actions={"undo": repr, "redo": repr})
