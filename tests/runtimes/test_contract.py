"""What every runtime promises a run."""

import asyncio

import pytest

from bot.runtimes.protocol import (
    Attachment,
    Prompt,
    Reasoning,
    RuntimeFailure,
    Started,
    ToolFinished,
    ToolStarted,
    Usage,
)
from tests.fakes.model import Call, Fail, Hold, Think
from tests.harness.samples import PIXEL
from tests.runtimes.bench import CODING, HOME, MACHINE, on
from tests.runtimes.host import RecordingHost

pytestmark = on("api", *CODING, MACHINE)


async def test_text_and_reasoning_stream_before_the_turn_ends(bench):
    hold, host = Hold(), RecordingHost()
    bench.model.on("Plant what?", [Think("It is spring."), "Sow ", hold, "peas 🌱."])
    run = bench.start(bench.turn("Plant what?"), host)

    await host.until(lambda: "Sow" in host.text, timeout=90)
    hold.release()

    assert (await run).answer == host.text == "Sow peas 🌱."
    assert "".join(event.text for event in host.of(Reasoning)) == "It is spring."
    assert host.of(Started) == host.events[:1]
    assert "You are Moss." in bench.last.system


async def test_the_model_hears_nothing_until_started_has_been_recorded(bench):
    class SlowHost(RecordingHost):
        async def emit(self, event):
            if isinstance(event, Started):
                await asyncio.sleep(0.3)
                self.heard = len(bench.model.requests)
            await super().emit(event)

    before = len(bench.model.requests)
    assert (await bench.play("Hello.", host=SlowHost())).heard == before


async def test_a_roost_tool_runs_unasked_and_the_answer_leaves_out_the_narration(bench):
    note = "peas " * 12_000 + "and beans"
    host = RecordingHost(tools={"roost_read_note": {"text": note}})

    await bench.play(["Let me look.", Call("roost_read_note", after="b1")], "Peas.", host=host)

    assert [(c.name, c.arguments) for c in host.calls] == [("roost_read_note", {"after": "b1"})]
    assert note in bench.last.results[0]
    assert host.outcome.answer == "Peas."
    assert host.text == "Let me look.\n\nPeas."
    assert not host.approvals
    [started], [finished] = host.of(ToolStarted), host.of(ToolFinished)
    assert (started.name, finished.id, finished.failed) == ("roost_read_note", started.id, False)
    assert "b1" in started.input
    assert "peas" in finished.output


async def test_usage_counts_each_request_once(bench):
    before = len(bench.model.requests)
    first, host, again = bench.turn("Count."), RecordingHost(), RecordingHost()
    bench.model.on("Count.", Call("roost_read_note"), "Counted.")

    await bench.runtime.run(first, host)
    await bench.runtime.run(host.resume(first, "Again."), again)

    usage = host.of(Usage) + again.of(Usage)
    sent = [request.tokens for request in bench.model.requests[before:]]
    assert sum(event.input_tokens for event in usage) == sum(sent)
    assert sum(event.output_tokens for event in usage) > 0
    assert sent[-1] <= usage[-1].context_used < sent[-1] + 100


async def test_an_image_reaches_the_model_as_an_image(bench):
    await bench.play(
        "Red.", attachments=[Attachment(name="a.png", media_type="image/png", data=PIXEL)]
    )

    assert bench.last.images == [PIXEL]


@pytest.mark.parametrize("text", ["Summarise @{secrets}", "/compact", " /init the garden"])
async def test_a_message_is_only_text(bench, text):
    text = text.format(secrets=bench.secrets)
    bench.model.on(text.strip(), "Just words.")

    outcome = await bench.runtime.run(bench.turn(text), RecordingHost())

    assert outcome.answer == "Just words."
    assert "xoxb" not in bench.last.system + bench.last.text


async def test_a_steer_during_a_tool_call_is_read_in_the_same_turn(bench):
    result = asyncio.get_running_loop().create_future()
    host, turn = RecordingHost(tools={"roost_read_note": result}), bench.turn("Read the note.")
    bench.model.on("Read the note.", Call("roost_read_note"))
    bench.model.on("Only the beans.", "Beans.")
    run = bench.start(turn, host)
    await host.until(lambda: host.calls)

    assert await bench.runtime.steer(turn.run_id, Prompt(text="Only the beans."))
    result.set_result({})

    await run
    assert (bench.last.system + bench.last.text).count("Only the beans.") == 1


async def test_a_steer_during_the_last_message_is_read_and_a_late_one_is_refused(bench):
    hold, host, turn = Hold(), RecordingHost(), bench.turn("Name a crop.")
    bench.model.on("Name a crop.", ["Peas", hold, "."])
    bench.model.on("A root, please.", "Carrots.")
    run = bench.start(turn, host)
    await host.until(lambda: host.text)

    assert await bench.runtime.steer(turn.run_id, Prompt(text="A root, please."))
    hold.release()

    assert (await run).answer == "Carrots."
    assert "Peas." in bench.last.text
    assert bench.last.text.count("A root, please.") == 1
    assert not await bench.runtime.steer(turn.run_id, Prompt(text="Too late."))


async def test_changed_instructions_apply_from_the_next_turn(bench):
    first, host = bench.turn(instructions="Speak English."), RecordingHost()
    await bench.runtime.run(first, host)

    await bench.runtime.run(host.resume(first, "Again.", instructions="Parle français."), host)

    assert bench.last.system.rfind("Parle français.") > bench.last.system.rfind("Speak English.")


async def test_only_the_workspace_can_be_published(bench):
    (await bench.workspace() / "plan.txt").write_text("Dig.")

    assert await bench.runtime.read_file(HOME, "plan.txt", 100) == b"Dig."
    with pytest.raises(RuntimeFailure, match="outside the workspace"):
        await bench.runtime.read_file(HOME, str(bench.secrets), 100)


async def test_sessions_run_at_once_and_stopping_one_spares_the_other(bench):
    stalled, waiting = Hold(), Hold()
    stopped, spared = RecordingHost(), RecordingHost(tools={"roost_read_note": {}})
    bench.model.on("First thread.", ["Half an answer", stalled])
    bench.model.on("Second thread.", [waiting, Call("roost_read_note")], "Whole.")
    first = bench.start(bench.turn("First thread."), stopped)
    second = bench.start(bench.turn("Second thread."), spared)
    await stopped.until(lambda: stopped.text, timeout=90)
    await waiting.reached.wait()

    first.cancel()
    with pytest.raises(asyncio.CancelledError):
        await first
    await stalled.abandoned.wait()
    waiting.release()

    assert (await second).answer == "Whole."
    assert (len(stopped.calls), len(spared.calls)) == (0, 1)
    assert stopped.text == "Half an answer"


async def test_a_session_resumes_after_a_restart_and_a_provider_error_is_told_plainly(bench):
    first, host = bench.turn("The gate code is 4711."), RecordingHost(tools={"roost_read_note": {}})
    await bench.runtime.run(first, host)
    await bench.runtime.close()
    bench.model.on("What is the code?", Call("roost_read_note"))
    bench.model.on(
        lambda request: "4711" in request.text and request.results, Fail(400), times=None
    )

    async with bench.build() as restarted:
        with pytest.raises(RuntimeFailure) as failure:
            await restarted.run(host.resume(first, "What is the code?"), host)

    assert "4711" in bench.last.text
    assert len(host.calls) == 1
    assert "own words" not in str(failure.value)
