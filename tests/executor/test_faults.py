"""Faults inside Roost itself: every run still ends, and the next message is answered."""

import asyncio
import threading
from dataclasses import replace
from itertools import count

import pytest

from bot.executor import saving
from bot.executor.stream import MAX_CHARACTERS
from bot.outbox.sender import Sender
from bot.runs import endings, queue, views
from bot.runtimes.demo import DemoRuntime
from bot.runtimes.protocol import Outcome, Progress, Reasoning, Started, Text
from store import conversations, messages, outbox, runs, sessions, spending
from store.engine.database import StoreError
from store.run_kinds import CHAT
from store.tables import Run
from tests.fakes.model import Call, Hold
from tests.harness.team import on_slack

pytestmark = pytest.mark.faults_logged

FAILED = "Roost itself failed (ZeroDivisionError)"


class Fault:
    """Stands in for a function, and raises the first so many times that it is called."""

    def __init__(self, function=None, times=float("inf"), error=ZeroDivisionError):
        self._function, self._error = function, error
        self.times = times
        self.raised = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def __call__(self, *arguments, **named):
        if self.times > 0:
            self.times -= 1
            self._loop.call_soon_threadsafe(self.raised.set)
            raise self._error("The database cannot be used.")
        return self._function(*arguments, **named) if self._function else None


def plant(team, patch, where, **details):
    """Make a feature's hook, or a function given as (module, name), raise."""
    features = team.roost.features
    if isinstance(where, tuple):
        fault = Fault(getattr(*where), **details)
        patch.setattr(*where, fault)
    elif where in ("checks", "instructions"):
        fault = Fault(lambda *_: "", **details)
        patch.setitem(vars(features), where, (fault,))
    else:
        fault = Fault(lambda *_: True, **details)
        patch.setitem(features.kinds, CHAT, replace(features.kinds[CHAT], **{where: fault}))
    return fault


async def notices(team):
    await team.settled()
    return [post for post in team.chat.posts() if "Retry" in post.buttons]


@on_slack
async def test_whatever_raises_once_or_always_a_run_ends_and_the_next_is_answered(team, model):
    await team.start()
    places = [
        *("checks", "instructions", "on_start", "on_end"),
        *((sessions, name) for name in ("live", "get", "record_sightings", "extend_transcript")),
        *((runs, name) for name in ("claim", "open_cards", "record_tool_uses")),
        (messages, "rewrite"),
    ]
    at_the_start = ("on_start", (sessions, "get"), (sessions, "record_sightings"))
    numbers = count()
    for where in places:
        for times in (1, float("inf")):
            question = f"Question {next(numbers)}."
            before = len(await notices(team))
            with pytest.MonkeyPatch.context() as patch:
                if where == (runs, "open_cards"):
                    # The inbox reads cards too, so this one waits until the run is under way.
                    hold = await team.busy(text=question, then=f"Re: {question}")
                    fault = plant(team, patch, where, times=times)
                    hold.release()
                else:
                    fault = plant(team, patch, where, times=times)
                    await team.say(question)
                await team.soon(fault.raised)
                new = (await notices(team))[before:]
            answers = [text for text in team.texts() if f"Re: {question}" in text]
            if times == 1 and where not in at_the_start:
                assert (len(answers), new) == (1, []), where
            else:
                assert [FAILED in post.text for post in new] == [True], where
                assert len(answers) <= 1
    assert (await team.ask("And now?")).text == "Re: And now?"
    assert "Question 0." in model.requests[-1].text
    assert await team.read(team.roost.health.problems) == []


async def test_a_brief_and_an_ending_that_both_raise_leave_a_notice_and_retry_works(team):
    await team.start()
    kinds = team.roost.features.kinds
    brief, on_end = Fault(), Fault()
    kinds["errand"] = replace(kinds[CHAT], brief=brief, on_end=on_end)
    moss = team.roost.agents.named("moss")

    def errand(tx):
        run = Run(
            agent_id=moss.id, conversation_id=moss.main(tx).id, kind="errand", queued_at=tx.now
        )
        run.task = "Fetch twine"
        runs.enqueue(tx, run)

    await team.ask("Hello")
    await team.roost.db.write(errand)
    notice = await team.post(FAILED, button="Retry")
    kinds["errand"] = kinds[CHAT]
    await team.click(notice, "Retry")
    await team.post("Fetch twine")


@on_slack
async def test_a_hook_that_raises_defeats_no_stop(team, monkeypatch):
    await team.start()
    plant(team, monkeypatch, "on_end")
    await team.busy(partial="Half")
    preview = await team.post("Half", button="Stop")
    thread = await team.new_thread()
    await team.say("Kale", thread)
    await team.stored(lambda tx: runs.queued_counts(tx, team.roost.agents.named("moss").id))
    await team.say("!stop", thread)
    await team.post("Stopped by Ada", thread, button="Retry")
    await team.click(preview, "Stop")
    await team.post("Stopped by Ada", button="Retry")
    assert "Stop" not in (await team.post("Half")).buttons


@on_slack
@pytest.mark.parametrize("error", [StoreError, ZeroDivisionError])
async def test_a_write_that_fails_in_mid_run_loses_nothing(team, model, monkeypatch, error):
    def after_the_tool(tx, run, *rest):
        saved = save(tx, run, *rest)
        if run.tool_calls:
            fault()
        return saved

    save, fault, hold = saving.save_records, Fault(times=1, error=error), Hold()
    monkeypatch.setattr(saving, "save_records", after_the_tool)
    model.on("Sow kale", Call("read_conversations"), ["Half", hold, " done."])
    await team.start()
    await team.say("Sow kale")
    await team.soon(fault.raised)
    await team.post("Half", button="Stop")
    hold.release()
    await team.post("Half done.", button="Details")
    await team.ask("And then?")
    said = [entry.text for entry in model.requests[-1].entries if entry.kind == "user"]
    assert sum("Sow kale" in text for text in said) == 1
    assert [entry.kind for entry in model.requests[-1].entries].count("result") == 1


@on_slack
@pytest.mark.parametrize("error", [StoreError, ZeroDivisionError])
async def test_a_stop_holds_when_reading_it_fails(team, monkeypatch, error):
    await team.start()
    hold = await team.busy(partial="Half")
    preview = await team.post("Half", button="Stop")
    fault = plant(team, monkeypatch, (runs, "held"), times=1, error=error)
    await team.click(preview, "Stop")
    await team.post("Stopped by Ada", button="Retry")
    assert fault.raised.is_set()
    await team.soon(hold.abandoned)


@on_slack
async def test_a_steer_that_fails_inside_roost_is_answered_next(team, monkeypatch):
    await team.start(follow_ups="steer")
    hold = await team.busy()
    runtime = team.roost.runtimes.get("moss", "api", None)
    monkeypatch.setattr(runtime, "steer", fault := Fault())
    await team.say("Deeper")
    await team.soon(fault.raised)
    hold.release()
    await team.post("Re: Deeper")


def stream_for_ever(monkeypatch, clock, event):
    """Have the demo runtime send this event once a second, and wait for each to be saved."""

    async def run(runtime, turn, host):
        if "for ever" not in turn.prompt.text.splitlines()[-1]:
            await host.emit(Started())
            return Outcome(answer="Briefly.")
        await host.emit(Started())
        while True:
            await host.emit(event)
            saved.clear()
            clock.advance(seconds=1)
            await saved.wait()

    def save_records(tx, *rest):
        loop.call_soon_threadsafe(saved.set)
        return save(tx, *rest)

    saved, loop, save = asyncio.Event(), asyncio.get_running_loop(), saving.save_records
    monkeypatch.setattr(saving, "save_records", save_records)
    monkeypatch.setattr(DemoRuntime, "run", run)


def use_demo(team):
    for key in ("provider", "model", "base_url", "api_key_env"):
        del team.moss[key]
    team.moss["runtime"] = "demo"


@on_slack
@pytest.mark.parametrize("kind", ["text", "reasoning", "arguments"])
async def test_an_endless_stream_is_stopped_and_its_writes_are_linear(
    team, clock, monkeypatch, kind
):
    def counted(text, saved):
        worth = is_worth_saving(text, saved)
        written.append(len(text) if worth else 0)
        return worth

    words, written, is_worth_saving = "kale " * 600, [], saving._is_worth_saving
    events = {
        "text": Text(item="a", text=words),
        "reasoning": Reasoning(text=words),
        "arguments": Progress(characters=len(words)),
    }
    stream_for_ever(monkeypatch, clock, events[kind])
    monkeypatch.setattr(saving, "_is_worth_saving", counted)
    use_demo(team)
    await team.start()
    await team.say("Talk for ever")
    await team.post("200,000 characters", button="Retry")
    assert len(written) > 60
    assert sum(written) < 3 * MAX_CHARACTERS
    assert (await team.ask("And now?")).text.startswith("Briefly.")


@on_slack
async def test_an_endless_stream_is_stopped_when_the_days_tokens_are_spent(
    team, clock, monkeypatch
):
    stream_for_ever(monkeypatch, clock, Text(item="a", text="kale " * 200))
    use_demo(team)
    await team.start(daily_tokens=1_000)
    await team.say("Talk for ever")
    await team.post("has used today's 1,000 tokens", team.garden, button="Retry")
    moss = team.roost.agents.named("moss")
    used = await team.read(spending.total, spending.Counted(moss.id))
    assert 1_000 <= used.tokens < 2_000


async def test_a_character_that_is_split_between_two_chunks_shows(team, model):
    hold = Hold()
    model.on("Smile", ["Here \ud83d", hold, "\ude00 you are"])
    await team.start()
    await team.say("Smile")
    assert "\ufffd" not in (await team.post("Here", button="Stop")).text
    hold.release()
    await team.post("Here 😀 you are")
    assert (await team.ask("Again")).text == "Re: Again"
    assert "Here 😀 you are" in model.requests[-1].text
    assert await notices(team) == []


@on_slack
async def test_a_thread_that_is_deleted_before_the_first_preview_gets_no_post(team, monkeypatch):
    """The deletion commits just ahead of the preview, before the executor has heard of it."""

    def delete_first(tx, run, *rest):
        endings.close_deleted_thread(tx, team.roost, conversations.get(tx, run.conversation_id))
        deleted.append(run.id)
        return save(tx, run, *rest)

    save, deleted = saving.save_records, []
    monkeypatch.setattr(saving, "save_records", delete_first)
    await team.start()
    thread = await team.new_thread()
    # On a busy machine, the preview may come before the model has been asked.
    team.model.on("Dig", ["Half", Hold()])
    await team.say("Dig", thread)
    await team.settled()
    assert (await team.read(outbox.find, endings.REPLY, deleted[0])).state == "closed"
    assert team.texts(thread) == []


async def test_an_hourglass_that_never_showed_is_not_taken_off(team, chat, clock, monkeypatch):
    async def late(sender, lane):
        if lane.endswith(queue.HOURGLASS):
            await answered.wait()
        return await step(sender, lane)

    step, answered = Sender._step, asyncio.Event()
    monkeypatch.setattr(Sender, "_step", late)
    await team.start()
    hold = await team.busy()
    await team.say("Kale")
    await team.stored(lambda tx: runs.queued_counts(tx, team.roost.agents.named("moss").id))
    clock.advance(seconds=1)
    hold.release()
    await team.post("Re: Kale")
    answered.set()
    await team.stored(lambda tx: not outbox.due_lanes(tx))
    assert "react" not in chat.calls


async def test_a_slow_commit_leaves_no_hourglass(team, chat, clock, monkeypatch):
    """The sender reads the hourglass as due while the claim that skips it is still committing."""

    def slow(tx, delivery):
        skip(tx, delivery)
        if delivery.subject == queue.HOURGLASS:
            loop.call_soon_threadsafe(skipped.set)
            assert was_read.wait(60)

    def noted(*arguments):
        was_read.set()
        return mark_on(*arguments)

    skip, mark_on, loop = outbox.skip, views.mark_on, asyncio.get_running_loop()
    skipped, was_read = asyncio.Event(), threading.Event()
    monkeypatch.setattr(outbox, "skip", slow)
    monkeypatch.setattr(views, "mark_on", noted)
    monkeypatch.setattr(queue, "HOURGLASS_AFTER", queue.CARD_AFTER * 6)
    await team.start()
    hold = await team.busy()
    second = await team.say("Kale")
    await team.stored(lambda tx: runs.queued_counts(tx, team.roost.agents.named("moss").id))
    hold.release()
    await team.soon(skipped)
    clock.advance(seconds=31)
    await team.post("Re: Kale")
    await team.stored(lambda tx: not outbox.due_lanes(tx))
    assert was_read.is_set()
    assert not second.reactions
