"""What is deleted in the chat leaves Roost too, and what is edited is corrected."""

import asyncio
import json
import shutil
import threading
from datetime import timedelta
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from sqlmodel import select

from bot.app import backups
from bot.executor import turns
from bot.inbox import recheck
from bot.inbox.catch_up import CatchUp
from bot.inbox.overflow import Overflow
from store import cursors, runs, taking_back
from store.overflow import OverflowMessage
from store.tables import Conversation, Leftover, Message, Session, ToolUse
from tests.fakes.model import Call, Hold
from tests.harness.operator import roost
from tests.harness.team import on_slack

SECRET = "zucchini7"


def said(tx, words):
    return any(words in text for text in tx.exec(select(Message.text)))


async def overheard(team, text, place=None, **details):
    """Say something that is stored, with its files, but not answered."""
    message = await team.say(f"{team.chat.mention(team.bob)} {text}", place, **details)
    await team.stored(lambda tx: said(tx, text))
    await team.stored(lambda tx: not tx.exec(select(Message).filter_by(pending=True)).first())
    return message


async def swept(team):
    await team.stored(lambda tx: not said(tx, SECRET) and not tx.exec(select(Leftover)).first())


async def assert_gone(team, place=None):
    """The secret is in no later request, in no file beside the database and in no new backup."""
    await swept(team)
    earlier = len(team.model.requests)
    await team.use("read_conversations", place, query="safe")
    assert not any(SECRET in json.dumps(each.body) for each in team.model.requests[earlier:])
    config, file = team.roost.config, team.folder / "later.zip"
    stored = [each for each in config.data_dir.glob("*/**/*") if each.is_file()]
    assert not [each for each in stored if SECRET.encode() in each.read_bytes()]
    backups.write(config, team.roost.db, file)
    with ZipFile(file) as backup:
        assert not [name for name in backup.namelist() if SECRET.encode() in backup.read(name)]


async def test_a_message_that_a_run_found_is_deleted(team, chat, model):
    await team.start()
    message = await overheard(team, f"The safe opens to {SECRET}", files={"a.txt": SECRET.encode()})
    dm = chat.dm(team.ada)
    assert SECRET in str(await team.use("read_conversations", dm, query="safe"))
    answer = await team.post("Used.", dm, button="Details")
    await team.told(await team.click(answer, "Details"), SECRET)

    await chat.delete(message)

    await assert_gone(team, dm)
    assert SECRET not in (await team.told(await team.click(answer, "Details"), "Tokens")).text
    assert "Used." in model.requests[-1].text, "The conversation goes on from its messages."


async def test_a_run_under_way_is_stopped_and_stores_nothing_more(team, chat, model):
    await team.start()
    message = await overheard(team, f"The safe opens to {SECRET}")
    dm, hold = chat.dm(team.ada), Hold()
    model.on("Look", Call("read_conversations", query="safe"), [hold, "Found."])
    await team.say("Look", dm)
    await team.soon(hold.reached)

    await chat.delete(message)

    await team.soon(hold.abandoned)
    await team.post(taking_back.STOPPED_BY, dm, button="Retry")
    await assert_gone(team, dm)


@on_slack
async def test_a_prompt_is_made_again_if_a_deletion_overtakes_it(team, chat, model, monkeypatch):
    await team.start()
    message = await overheard(team, f"The safe opens to {SECRET}")
    take = turns.Turns.take

    async def after_a_deletion(self):
        monkeypatch.setattr(turns.Turns, "take", take)
        assert SECRET in self._job.turn.prompt.text
        await chat.delete(message)
        await swept(team)
        await take(self)

    monkeypatch.setattr(turns.Turns, "take", after_a_deletion)
    assert "Re: Hello" in (await team.ask("Hello")).text
    assert [SECRET in each.text for each in model.requests] == [False]


@pytest.mark.parametrize("told", ["at once", "by history"])
async def test_only_a_file_is_deleted(team, chat, model, told):
    await team.start()
    files = {f"{SECRET}.txt": f"safe {SECRET}".encode(), "beds.txt": b"North: beans"}
    message = await overheard(team, "Two files", files=files)
    await team.ask("Go on")
    assert f"safe {SECRET}" in model.requests[-1].text

    await chat.delete_file(message, f"{SECRET}.txt", deliver=told == "at once")
    if told == "by history":
        await team.restart()

    await assert_gone(team)
    assert "North: beans" in (await team.use("read_file", name="beds.txt"))["text"]
    assert await team.read(said, "Two files")


@on_slack
@pytest.mark.parametrize("event", ["file", "message"])
async def test_either_of_slacks_events_takes_a_file_back(team, chat, event):
    await team.start()
    message = await overheard(team, "A file", files={f"{SECRET}.txt": SECRET.encode()})
    await chat.delete_file(message, f"{SECRET}.txt", events=[event])
    await assert_gone(team)


async def test_a_channel_is_deleted(team, chat):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    await overheard(team, f"The safe opens to {SECRET}", shed)
    await overheard(team, f"The safe is {SECRET}", await team.new_thread(shed))
    assert SECRET in str(await team.use("read_conversations", query="safe"))
    await chat.delete_channel(shed)
    await assert_gone(team)


async def test_a_channel_that_was_deleted_while_roost_was_down_is_read_nowhere(team, chat):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    await overheard(team, f"The safe opens to {SECRET}", shed)
    assert SECRET in str(await team.use("read_conversations", query="safe"))
    await team.stop()
    await chat.delete_channel(shed)
    await team.start()
    await team.use("read_conversations", query="safe")
    assert SECRET not in team.model.requests[-1].text


async def test_an_old_message_is_deleted_during_a_restart(team, chat, clock):
    await team.start()
    message = await overheard(team, f"The safe opens to {SECRET}")
    edited = await overheard(team, "The gate is red")
    await overheard(team, "The shed is green")
    await team.stop()
    clock.advance(hours=3)
    await team.start()
    scanned = clock.now() - timedelta(minutes=1)
    await team.stored(
        lambda tx: cursors.get(tx, chat.name, team.garden.channel).scanned_at > scanned
    )
    await team.stop()
    await chat.delete(message, deliver=False)
    await chat.edit(edited, "The gate is blue", deliver=False)

    await team.start()

    await assert_gone(team)
    assert await team.read(said, "gate is blue") and await team.read(said, "shed is green")


async def test_a_message_from_last_year_is_deleted_while_roost_is_down(
    team, chat, clock, monkeypatch
):
    monkeypatch.setattr(recheck, "REST_AFTER", timedelta())
    await team.start()
    hidden = await overheard(team, "The pond is deep")
    clock.advance(days=1)
    await overheard(team, "The shed is green")
    message = await overheard(team, f"The safe opens to {SECRET}")
    reply = await overheard(team, f"The safe is {SECRET}", await team.new_thread())
    await team.stop()
    clock.advance(days=400)
    # With nothing older left, this looks just like a message that a free plan hides.
    await chat.delete(hidden, deliver=False)
    await chat.delete(message, deliver=False)
    await chat.delete(reply, deliver=False)

    await team.start()

    await swept(team)
    assert await team.read(said, "pond is deep") == (chat.name == "slack")
    assert await team.read(said, "shed is green")


@on_slack
async def test_a_bot_put_out_during_catch_up_takes_no_thread_for_deleted(team, chat, monkeypatch):
    async def noted(catch_up, channel, scan):
        try:
            await scan_channel(catch_up, channel, scan)
        finally:
            if channel == cellar.channel:
                scanned.set()

    cellar = chat.add_channel("cellar", private=True, members=[team.ada, team.bob])
    await team.start(home=[team.id(cellar)])
    thread = await chat.thread(await overheard(team, "The pond is deep", cellar))
    await overheard(team, "Two metres", thread)
    await team.stop()
    scanned, scan_channel = asyncio.Event(), CatchUp._scan
    monkeypatch.setattr(CatchUp, "_scan", noted)
    reading = chat.fail("history", "hold", place=thread)
    await team.start()
    await team.soon(reading.hit)
    await chat.leave(chat.bot_id, cellar, deliver=False)
    reading.release.set()
    await team.soon(scanned)
    assert not await team.read(lambda tx: any(tx.exec(select(Conversation.deleted_at))))


@on_slack
@pytest.mark.parametrize("cause", ["hidden", "hidden meanwhile", "removed meanwhile"])
async def test_a_thread_that_slack_no_longer_shows_is_not_taken_for_deleted(
    team, chat, clock, monkeypatch, cause
):
    cellar = chat.add_channel("cellar", private=True, members=[team.ada, team.bob])
    await team.start(home=[team.id(cellar)])
    root = await overheard(team, "The pond is deep", cellar)
    thread = await chat.thread(root)
    clock.advance(days=1)
    await overheard(team, "The shed is green", cellar)
    await overheard(team, "Two metres", thread)
    await team.settled()
    platform = team.roost.platforms["slack"]
    page = platform.page

    async def changing(place, *more, **named):
        if cause == "removed meanwhile" and place.thread:
            await chat.leave(chat.bot_id, cellar, deliver=False)
        elif cause == "hidden" or place.thread:
            chat.state.by_id.pop(root.id, None)
            timeline = chat.state.channel(cellar.channel).timeline
            timeline[:] = [each for each in timeline if each.id > root.id]
        return await page(place, *more, **named)

    monkeypatch.setattr(platform, "page", changing)
    # A check of its own, with a clock of its own, so that its end is known.
    then = clock.now() + timedelta(days=1 if cause == "removed meanwhile" else 89.5)
    later = SimpleNamespace(db=team.roost.db, clock=SimpleNamespace(now=lambda: then))
    await recheck.Recheck(later, platform, None, None)._channel(cellar.channel, recheck.EVER, then)

    assert not await team.read(lambda tx: any(tx.exec(select(Conversation.deleted_at))))
    assert await team.read(said, "pond is deep") and await team.read(said, "Two metres")


async def test_an_edit_corrects_the_session_and_the_title(team, chat, model):
    await team.start(reply_in="thread")
    model.on("door code", "Noted.")
    message = await team.say("The door code is 1234")
    await team.post("Noted.")
    thread = (await team.post("Noted.")).place

    await chat.edit(message, "The door code is 5678")
    await team.stored(lambda tx: said(tx, "5678"))
    await team.ask("Which?", thread)

    assert "Edited since you read" in model.requests[-1].prompt
    assert "> The door code is 5678" in model.requests[-1].prompt
    assert "Noted." not in model.requests[-1].prompt, "It is the same session."
    titles = await team.read(lambda tx: set(tx.exec(select(Conversation.title))))
    assert titles - {""} == {"The door code is 5678"}
    await team.ask("And now?", thread)
    assert "Edited" not in model.requests[-1].prompt


@on_slack
async def test_a_large_tool_result_is_stored_once(team, chat, model):
    await team.start()
    await overheard(team, "A list", files={"list.txt": 'Möhren "and" peas\n'.encode() * 500})
    await team.use("read_file", chat.dm(team.ada), name="list.txt")
    await team.settled()
    use = await team.read(lambda tx: tx.exec(select(ToolUse)).one())
    [whole] = await team.read(runs.tool_uses, use.run_id)
    assert len(use.output) == runs.OUTPUT_START + 1
    assert json.loads(whole.output)["text"].count('Möhren "and" peas') == 500


async def test_no_session_ends_over_what_it_never_read(team, chat):
    await team.start()
    hold = await team.busy(partial="Half")
    await team.say("Next", by=team.bob)
    slip = await team.say("Oops", by=team.bob)
    await team.stored(lambda tx: said(tx, "Oops"))
    await chat.delete(slip)
    await team.stored(lambda tx: not said(tx, "Oops"))
    hold.release()
    await team.post("Re: Next")
    await team.ask("And then?")
    assert await team.read(lambda tx: tx.exec(select(Session.archived_at)).all()) == [None]


@on_slack
async def test_nobody_waits_while_a_sessions_files_are_removed(team, chat, monkeypatch):
    await team.start()
    message = await overheard(team, f"The safe opens to {SECRET}")
    await team.ask("Hello")
    loop, remove = asyncio.get_running_loop(), shutil.rmtree
    reached, answered = asyncio.Event(), threading.Event()

    def slowly(folder):
        loop.call_soon_threadsafe(reached.set)
        answered.wait(60)
        remove(folder)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", slowly)
        await chat.delete(message)
        await team.soon(reached)
    await team.ask("Still there?")
    assert await team.read(taking_back.leftovers, "session"), "A crash now would forget nothing."
    answered.set()
    await assert_gone(team)


@on_slack
async def test_a_message_is_deleted_while_it_waits_in_a_flood(team, chat, monkeypatch):
    await team.start()
    take_in, resume = Overflow._take_in, asyncio.Event()

    async def held_up(self, row):
        await resume.wait()
        await take_in(self, row)

    def waiting(tx):
        return " ".join(tx.exec(select(OverflowMessage.event)))

    monkeypatch.setattr(Overflow, "_take_in", held_up)
    monkeypatch.setattr("bot.inbox.overflow.MOST_IN_HAND", 0)
    monkeypatch.setattr("bot.inbox.overflow.BATCH", 1)
    await team.say("First")
    await team.stored(waiting)
    message = await team.say(f"The safe opens to {SECRET}")
    await team.stored(lambda tx: SECRET in waiting(tx))
    await chat.delete(message)
    await team.stored(lambda tx: SECRET not in waiting(tx))
    await roost(team, "export", "out")

    resume.set()
    await team.post("Re: First")
    await assert_gone(team)
