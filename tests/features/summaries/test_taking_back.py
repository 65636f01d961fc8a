"""A summary holds nothing that has been deleted, edited, expired or put out of reach."""

import re

import pytest
from sqlmodel import select

from bot.features.retention.expiring import expire
from store.summaries import Summary
from store.tables import Message, TranscriptEntry
from tests.fakes.model import Hold
from tests.features.summaries.scribe import (
    is_for_summary,
    roll_over,
    summary_at_rest,
    take_notes,
    talk_until,
    turns,
)
from tests.harness.team import on_slack

CODE = "RULE gate: the code is ZEBRA."
HOSE = "RULE hose: coil it."


@pytest.fixture(autouse=True)
def scribe(team, model):
    take_notes(model)
    team.moss["context_budget"] = 8_000


async def plant(team, text=CODE, by=None):
    """Have a message answered in its own words, which is how a deleted one could linger."""
    team.model.on(text, f"Understood. {text}")
    said = await team.say(text, by=by)
    await team.post("Understood.")
    return said


async def delete(team, said):
    await team.chat.delete(said)
    await team.stored(lambda tx: tx.exec(select(Message).where(Message.deleted_at != None)).first())  # noqa: E711


def stored_copies(tx):
    return " ".join([*tx.exec(select(Summary.text)), *tx.exec(select(TranscriptEntry.entry))])


async def test_a_deletion_ends_the_summary_and_its_readers_and_it_is_rebuilt(team, model):
    await team.start()
    said = await plant(team)
    await team.ask(HOSE)
    await roll_over(team)
    assert CODE in (await roll_over(team)).prompt
    await summary_at_rest(team)
    before = len(model.requests)
    await delete(team, said)
    assert HOSE in await summary_at_rest(team)
    await team.ask("And now?")
    assert HOSE in turns(model)[-1].prompt
    assert not any("ZEBRA" in request.text for request in model.requests[before:])
    assert "ZEBRA" not in await team.read(stored_copies)
    assert "summary leaves out" not in turns(model)[-1].prompt


@on_slack
async def test_a_rebuilt_summary_says_what_it_leaves_out(team, model, monkeypatch):
    await team.start()
    await team.ask(HOSE)
    said = await plant(team)
    await roll_over(team)
    await roll_over(team)
    await summary_at_rest(team)
    count = await team.read(lambda tx: len(tx.exec(select(Message.id)).all()))
    monkeypatch.setattr("bot.features.summaries.material.MOST_MESSAGES", count - 3)
    await delete(team, said)
    assert HOSE not in await summary_at_rest(team)
    assert "my summary lacks older messages" in (await team.ask("And now?")).text
    here, first = re.search(
        r"conversationId (\S+), before (m\d+)", turns(model)[-1].prompt
    ).groups()
    assert HOSE in await team.use(
        "read_conversations", conversationId=here, before=first, newest=True
    )


@on_slack
async def test_a_summary_that_was_being_written_during_a_deletion_is_thrown_away(team, model):
    hold = Hold()
    model.on(is_for_summary, [hold, CODE])
    await team.start()
    said = await plant(team)
    await team.ask(HOSE)
    await talk_until(team, hold.reached.is_set)
    await delete(team, said)
    hold.release()
    assert await summary_at_rest(team) == f"Summary.\n{HOSE}"


@on_slack
async def test_an_edit_reaches_the_summary_and_the_session_that_began_with_it(team, model):
    await team.start()
    said = await team.say(CODE)
    await team.post("Noted.")
    await roll_over(team)
    await summary_at_rest(team)
    await team.chat.edit(said, "RULE gate: the code is OTTER.")
    await team.stored(lambda tx: "OTTER" in tx.exec(select(Summary.text)).one())
    await team.ask("The code?")
    assert "Edited since you read them" in turns(model)[-1].prompt
    assert "OTTER" in turns(model)[-1].prompt
    await roll_over(team)
    assert "ZEBRA" not in (await roll_over(team)).text


@on_slack
@pytest.mark.parametrize("how", ["deleted", "made private"])
async def test_what_a_tool_read_elsewhere_leaves_the_summary_with_its_source(team, model, how):
    shed = team.chat.add_channel("shed")
    await team.start(reads=[team.id(shed)])
    said = await team.say(CODE, shed)
    await team.stored(lambda tx: tx.exec(select(Message).where(Message.text == CODE)).first())
    await team.ask(HOSE)
    await team.use("roost_read_conversations", query="gate code")
    await roll_over(team)
    assert CODE in (await roll_over(team)).prompt
    await summary_at_rest(team)
    if how == "deleted":
        await delete(team, said)
    else:
        await team.chat.set_private(shed)
        team.clock.advance(seconds=61)
    await team.ask("The code?")
    assert "ZEBRA" not in turns(model)[-1].text
    assert await summary_at_rest(team) == f"Summary.\n{HOSE}"
    await team.ask("The hose?")
    assert HOSE in turns(model)[-1].text


@on_slack
async def test_retention_and_a_purge_take_their_messages_out(team, model, clock):
    await team.start()
    await plant(team)
    await team.settled()
    clock.advance(hours=2)
    moment = clock.now()
    clock.advance(hours=2)
    await team.ask("RULE bob: mine is the OTTER bed.", by=team.bob)
    await team.ask(HOSE)
    await roll_over(team)
    await team.settled()
    assert CODE in await summary_at_rest(team)
    await expire(team.roost, moment)
    assert "OTTER" in await summary_at_rest(team)
    assert "ZEBRA" not in await team.read(stored_copies)

    await team.stop()
    purge = await team.cli("purge", "--user", team.id(team.bob), "--yes")
    assert purge.code == 0, purge
    await team.start()
    assert await summary_at_rest(team) == f"Summary.\n{HOSE}"
