"""A fault in Roost itself, its token or its clock blocks no lane and loses no answer."""

import asyncio

import pytest

from bot.outbox.digest import digest_of
from bot.outbox.ledger import HISTORY_LAG
from bot.runs.endings import CARD
from platforms.content import Button, Menu, Option, Post, Upload
from store import outbox, runs
from store.engine import snapshots
from store.tables import Delivery, Run
from tests.fakes.model import Call
from tests.fakes.slack.state import BOT_TOKEN
from tests.harness.minds import results
from tests.harness.team import on_slack

ANSWER = "Sow the odd beans."


@pytest.fixture
async def hurried(clock):
    """Makes time pass ten times as fast, for the waits between tries."""

    async def push():
        while True:
            await asyncio.sleep(0.1)
            clock.advance(seconds=1)

    pushing = asyncio.create_task(push())
    yield
    pushing.cancel()


def break_call(team, monkeypatch, name, fails):
    """Make the reply's renderer or a method of the adapter raise when `fails(text)` is true."""
    platform = team.roost.platforms[team.chat.name]
    subjects = team.roost.features.subjects
    real = subjects["reply"] if name == "render" else getattr(platform, name)

    def check(value):
        if fails(repr(value)):
            raise RecursionError(ANSWER)

    def render(*arguments):
        check(post := real(*arguments))
        return post

    def broken(*arguments, **keywords):
        check(arguments)
        return real(*arguments, **keywords)

    if name == "render":
        monkeypatch.setitem(subjects, "reply", render)
    else:
        monkeypatch.setattr(platform, name, broken)


def is_the_final_answer(text):
    return ANSWER in text and "Stop" not in text


@pytest.mark.usefixtures("hurried")
async def test_a_reply_that_always_breaks_comes_as_a_file_and_blocks_no_other(
    team, chat, model, monkeypatch, caplog
):
    def shows_the_answer(text):
        return ANSWER in text.partition("Upload(")[0]

    await team.start()
    for calls in (["render"], ["split"], ["send", "edit", "find"]):
        thread = await team.new_thread()
        with monkeypatch.context() as patch:
            for name in calls:
                break_call(team, patch, name, shows_the_answer)
            model.on("Which", ANSWER)
            await team.say("Which beans?", thread)
            await team.post("could not be shown here: Roost failed on it (RecursionError)", thread)
            await team.ask("Next", thread)
            await team.settled()
        posts = chat.posts(thread)
        assert [post.files for post in posts if post.files] == [{"message.md": ANSWER.encode()}]
        assert len([post for post in posts if "could not be shown" in post.text]) == 1
        assert posts[-1].text == "Re: Next"
    assert "RecursionError" in caplog.text
    assert ANSWER not in caplog.text


@on_slack
@pytest.mark.usefixtures("hurried")
async def test_a_fault_that_passes_leaves_the_answer_as_it_should_be(team, model, monkeypatch):
    await team.start()
    for name in ("render", "split", "edit"):
        thread = await team.new_thread()
        hold = await team.busy(thread, partial="Well. ", then=ANSWER)
        await team.post("Well", thread, button="Stop")
        faults = [True]
        with monkeypatch.context() as patch:
            break_call(
                team,
                patch,
                name,
                lambda text, left=faults: is_the_final_answer(text) and left and left.pop(),
            )
            hold.release()
            await team.settled()
        assert not faults
        assert team.texts(thread)[0] == f"Well. {ANSWER}"


@on_slack
@pytest.mark.usefixtures("hurried")
async def test_an_adapter_that_can_post_nothing_is_reported_and_the_lane_goes_on(
    team, chat, monkeypatch
):
    await team.start()
    with monkeypatch.context() as patch:
        break_call(team, patch, "send", lambda text: repr(team.garden) in text)
        await team.say("Hello?")
        await team.post("could not post", chat.dm(team.ada))
        await team.settled()
    await team.say("Again")
    await team.post("Re: Again")
    assert "Not delivered this week" in (await team.slash("/roost status")).text


@on_slack
@pytest.mark.usefixtures("hurried")
async def test_a_card_that_cannot_be_rendered_expires_and_its_run_goes_on(team, model, monkeypatch):
    def broken(*arguments):
        raise RecursionError

    await team.start()
    monkeypatch.setitem(team.roost.features.subjects, CARD, broken)
    model.on("Fell", Call("request_approval", title="The oak", details="saw"), "It still stands.")
    await team.say("Fell it")
    await team.post("It still stands.")
    assert results(model)[0]["approved"] is False


@on_slack
async def test_an_answer_that_meets_a_revoked_token_is_posted_after_a_restart(
    team, chat, monkeypatch
):
    await team.start()
    hold = await team.busy(partial="Digging. ")
    await team.post("Digging", button="Stop")
    # The connection is slow to hear of it, so the sender meets the refusal first.
    monkeypatch.setattr(team.roost.platforms["slack"]._api._token_refused, "set", lambda: None)
    chat.revoked.add(BOT_TOKEN)
    hold.release()

    def final_was_refused(tx):
        due = [outbox.next_due(tx, lane) for lane in outbox.due_lanes(tx)]
        return not runs.all_active(tx) and any(d.urgent and "token" in d.error for d in due)

    await team.stored(final_was_refused)
    monkeypatch.setattr("bot.app.serving.FLUSH_SECONDS", 0)
    await team.stop()
    chat.revoked.clear()
    await team.start()
    await team.settled()
    assert team.texts() == ["Digging. Done at last."]


async def test_previews_and_retries_go_on_when_a_fast_clock_is_set_right(team, chat, model, clock):
    clock.run_fast(hours=3)
    await team.start()
    lost = chat.fail("send", "stored_500")
    hold = await team.busy(partial="Digging. ")
    await team.soon(lost.hit)
    await team.stored(lambda tx: any(outbox.next_due(tx, n).error for n in outbox.due_lanes(tx)))

    clock.run_fast()
    clock.advance(seconds=4)
    hold.release()
    await team.settled()
    assert team.texts() == ["Digging. Done at last."]

    hold = await team.busy(partial="Raking. ", text="Rake")
    await team.post("Raking", button="Stop")
    hold.release()


@pytest.mark.usefixtures("hurried")
async def test_a_post_whose_response_was_lost_is_found_while_the_clock_is_fast(team, chat, clock):
    clock.run_fast(hours=3)
    await team.start()
    for asked in ("!roost help", "Beans?", "!roost help"):
        before = len(chat.posts())
        lost = chat.fail("send", "stored_500")
        await team.say(asked)
        await team.soon(lost.hit)
        await team.settled()
        texts = team.texts()[before:]
        assert texts
        assert len(set(texts)) == len(texts)
    assert len([text for text in team.texts() if "Beans" in text or "Working" in text]) == 1


def test_a_digest_covers_all_that_a_post_shows():
    posts = [
        Post("Hello"),
        Post("Hello \ud83d"),
        Post("Hello", "Working…"),
        Post("Hello", buttons=(Button("Stop", "stop:1"),)),
        Post("Hello", buttons=(Button("Stop", "stop:1", "danger"),)),
        Post("Hello", menus=(Menu("Model", "pick", (Option("A", "a"),)),)),
        Post("Hello", mentions=("U1",)),
        Post("Hello", file=Upload("a.txt", b"beans")),
        Post("Hello", file=Upload("a.txt", b"peas")),
    ]
    assert len(set(map(digest_of, posts))) == len(posts)


async def test_an_answer_that_a_stalled_lane_finds_by_itself_is_sent_once(team, clock, monkeypatch):
    async def stalling(work, *arguments, **keywords):
        if getattr(work, "__name__", "") == "_next_send" and arguments[0] == lane:
            has_stalled.set()
            await may_go_on.wait()
        return await read(work, *arguments, **keywords)

    async def counted(place, post, key):
        keys.append(key)
        return await send(place, post, key)

    await team.start()
    thread = await team.new_thread()
    await team.ask("First", thread)
    await team.settled()
    db, platform = team.roost.db, team.roost.platforms[team.chat.name]
    read, send, keys = db.read, platform.send, []
    has_stalled, may_go_on = asyncio.Event(), asyncio.Event()
    lane = await team.read(lambda tx: snapshots.every(tx, Delivery, subject="reply")[-1].lane)
    monkeypatch.setattr(db, "read", stalling)
    monkeypatch.setattr(platform, "send", counted)
    await db.write(lambda tx: tx.notify(outbox.OUTBOX, lane))
    await team.soon(has_stalled)

    await team.say("Second", thread)
    await team.stored(lambda tx: len(snapshots.every(tx, Run, kind="chat", state="completed")) == 2)
    clock.advance(seconds=HISTORY_LAG.total_seconds())
    may_go_on.set()
    await team.post("Re: Second", thread)
    await team.ask("Third", thread)

    assert len(keys) == len(set(keys))
    assert team.texts(thread).count("Re: Second") == 1
