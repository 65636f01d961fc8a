"""What is particular to Claude Code."""

import asyncio
import shutil
import sys

import pytest

from bot.runtimes.protocol import ContextFull, Notice, RuntimeFailure, Usage, Workspace
from tests.fakes.model import Call, Fail
from tests.harness.processes import descendants, started_since
from tests.runtimes.bench import BOT_TOKEN, on
from tests.runtimes.host import RecordingHost

pytestmark = on("claude")


async def test_model_and_effort_come_from_the_catalogue(bench):
    listed, again = await asyncio.gather(bench.runtime.catalogue(), bench.runtime.catalogue())
    assert listed is again
    [opus] = [choice for choice in listed if choice.id == "opus"]
    bench.model.models.add("claude-opus-4-6")

    host = await bench.play("Done.", model="claude-opus-4-6", effort=opus.efforts[0])

    assert bench.last.model == "claude-opus-4-6"
    assert bench.last.body["output_config"]["effort"] == opus.efforts[0] == "low"
    assert host.of(Usage)[-1].context_window >= 200_000


async def test_the_process_itself_shows_no_token_key_or_instructions(bench):
    before = descendants()

    await bench.play("Done.", instructions="Sam's birthday is in May.")

    process = started_since(before, "claude")
    visible = str([process.environ(), process.cmdline()])
    assert not [secret for secret in (BOT_TOKEN, bench.model.key, "birthday") if secret in visible]


async def test_an_edit_is_shown_as_a_diff(bench):
    file = await bench.workspace() / "beds.txt"
    file.write_text("north\npeas\n")
    edit = Call("Edit", file_path=str(file), old_string="north\npeas", new_string="north\nkale")

    host = await bench.play(bench.binary.read(file), edit, "Done.")

    assert [a.details for a in host.approvals] == [f"Edit {file}\n north\n-peas\n+kale"]
    assert file.read_text() == "north\nkale\n"


async def test_agent_mode_runs_a_command_unasked_only_where_there_is_a_sandbox(bench):
    sandboxed = sys.platform == "darwin" or all(map(shutil.which, ["bwrap", "socat"]))
    host = RecordingHost(approves=False)
    leave = bench.binary.unconfined("touch left")

    await bench.play(bench.binary.shell("touch ran"), leave, "Done.", mode="agent", host=host)

    assert (await bench.workspace() / "ran").exists() == sandboxed
    assert [a.details for a in host.approvals] == ["touch ran"] * (not sandboxed) + ["touch left"]


async def test_a_search_that_could_reach_roosts_files_asks(bench):
    workdir = Workspace(agent="moss", audience="home", directory=str(bench.folder))
    searches = [Call("Grep", pattern="xoxb", output_mode="content"), Call("Glob", pattern="**/*")]

    host = await bench.play(
        *searches, "Done.", workspace=workdir, host=RecordingHost(approves=False)
    )

    assert len(host.approvals) == 2
    assert BOT_TOKEN not in bench.last.text


async def test_a_rate_limit_is_a_notice(bench):
    host = await bench.play(Fail(429, retry_after=0), "Done.")

    assert "retrying" in host.of(Notice)[0].text


async def test_an_overflow_is_told_apart(bench, monkeypatch):
    monkeypatch.setattr(bench.model, "window", 100)

    with pytest.raises(ContextFull):
        await bench.play("Never said.")


async def test_a_refused_key_names_its_variable(bench):
    async with bench.build(api_key="sk-wrong") as runtime:
        with pytest.raises(RuntimeFailure, match="TEST_MODEL_KEY"):
            await bench.play("Never said.", runtime=runtime)
