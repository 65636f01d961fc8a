"""Codex, Claude Code and OpenCode, the real binaries, driven from chat."""

import json
import os
import uuid
from unittest import mock

import pytest
from sqlmodel import select

from store.engine.snapshots import every
from store.tables import Leftover, Session
from tests.fakes.model import Call, Hold
from tests.harness.processes import alive, descendants, eventually, running, started_since
from tests.harness.team import on_slack
from tests.runtimes.binaries import BINARIES

on_codex = pytest.mark.parametrize("binary", ["codex"], indirect=True)
# Runtimes and platforms never meet, so the slowest runtime to start is tried on one platform.
on_each_runtime = pytest.mark.parametrize(
    ("chat", "binary"),
    [*(("slack", name) for name in BINARIES), ("discord", "codex"), ("discord", "claude")],
    indirect=True,
)


@pytest.fixture
def shed(team):
    """Moss's workdir."""
    (team.folder / "shed").mkdir()
    return team.folder / "shed"


@pytest.fixture(params=BINARIES)
def binary(request, team, model, shed):
    """Moss runs on this, in a Roost that has its tokens in its environment."""
    binary = BINARIES[request.param]
    binary.require()
    del team.moss["provider"], team.env["OPENAI_API_KEY"]
    team.moss |= binary.agent_config(model) | {"workdir": str(shed)}
    team.env |= binary.environment(model, team.folder / "home")
    with mock.patch.dict(os.environ, team.env, clear=True):
        yield binary


async def slowly(team, containing, place=None, button=None):
    """Wait for a post that follows a runtime's start."""
    await team.chat.until(lambda: containing in "".join(team.texts(place)), 120)
    return await team.post(containing, place, button=button)


@on_each_runtime
async def test_a_deleted_message_leaves_the_runtimes_own_files(team, chat, model, binary):
    def holders():
        files = [each for each in team.roost.config.data_dir.glob("*/**/*") if each.is_file()]
        return [each for each in files if b"zucchini7" in each.read_bytes()]

    await team.start()
    model.on("The safe", "Noted.")
    message = await team.say("The safe opens to zucchini7", files={"a.txt": b"zucchini7"})
    await slowly(team, "Noted.")
    await team.settled()
    assert len(holders()) > 1

    await chat.delete(message)
    await team.stored(
        lambda tx: not every(tx, Session, archived_at=None, runtime=team.moss["runtime"])
    )
    await team.stored(lambda tx: not tx.exec(select(Leftover)).first())

    assert holders() == []
    model.on("Go on", "Going.")
    await team.say("Go on")
    await slowly(team, "Going.")
    assert "zucchini7" not in model.requests[-1].text


def add_to_note(request):
    note = json.loads(request.results[0][request.results[0].index("{") :])
    block = {"id": str(uuid.uuid4()), "type": "todo", "content": [{"text": "Buy kale"}]}
    edit = {"id": block["id"], "old": None, "new": block, "afterId": None}
    read = {key: note[key] for key in ("revision", "readToken")}
    return Call("roost_patch_note", requestId=str(uuid.uuid4()), edits=[edit], **read)


@on_each_runtime
async def test_a_thread_approves_declines_steers_stops_and_resumes(team, model, binary, shed):
    await team.start(follow_ups="steer")
    thread = await team.new_thread()

    for decision, file in ("Decline", "weeds"), ("Approve", "beds"):
        model.on(f"Make {file}", binary.shell(f"touch {file}"), f"So much for {file}.")
        await team.say(f"Make {file}", thread)
        card = await slowly(team, f"touch {file}", thread, "Approve")
        assert list(shed.glob(file)) == []
        await team.click(card, decision)
        await team.post(f"So much for {file}.", thread)
        assert (shed / file).exists() == (decision == "Approve")

    model.on("Note the kale", Call("roost_read_note"), add_to_note, "Noted.")
    assert "Undo" in (await team.ask("Note the kale", thread)).buttons
    assert "Buy kale" in (await team.slash("/note show")).text

    model.on("A root, please", "Carrots.")
    hold = await team.busy(thread, text="Name a crop", partial="Peas", then=".")
    await team.say("A root, please", thread)
    await team.steered("A root, please")
    hold.release()
    assert "Peas." in (await team.post("Carrots.", thread)).text

    seconds = str(10**6 + uuid.uuid4().int % 10**6)
    model.on("Take your time", binary.shell(f"sleep {seconds}; touch late"))
    await team.say("Take your time", thread)
    await team.click(await team.post(f"sleep {seconds}", thread, button="Approve"), "Approve")
    [sleep] = await eventually(lambda: running("sleep", seconds))
    await team.click(await team.post("", thread, button="Stop"), "Stop")
    await team.post("Stopped by Ada", thread)
    assert not alive(sleep)

    await team.restart()
    model.on("Still there?", "Still here.")
    await team.say("Still there?", thread)
    await slowly(team, "Still here.", thread)
    # Only the runtime's own session has its tool calls. A new one would get quoted text.
    assert [e for e in model.requests[-1].entries if e.kind == "call" and "touch beds" in e.text]
    assert not (shed / "late").exists()
    # Only the note shows in the channel, and its pin comes a call after its post.
    await team.chat.until(
        lambda: team.texts(team.garden) == [post.text for post in team.chat.posts() if post.pinned]
    )


@on_each_runtime
async def test_a_plan_writes_nothing_and_no_secret_reaches_the_model(team, model, binary, shed):
    (team.folder / ".env").write_text("SHED_CODE=plum-4711\n")
    await team.start(mode="plan")
    tries = binary.write(shed / "dug", "x\n"), binary.shell("touch dug")
    model.on("Plan it", *tries, "1. Dig.")
    model.on("The plan is approved", binary.shell("env"), "Carried out.")

    await team.say(f"Plan it from @{team.folder / '.env'} please")
    plan = await slowly(team, "Carry out this plan?", button="Approve")
    assert "1. Dig." in plan.text
    assert len(model.requests[-1].results) == 2
    assert list(shed.iterdir()) == []

    await team.click(plan, "Approve")
    await team.click(await slowly(team, "Run a command", button="Approve"), "Approve")
    await team.post("Carried out.")
    assert "PATH=" in model.requests[-1].results[-1]
    heard = "".join(request.system + request.text for request in model.requests)
    assert not [s for s in ("plum-4711", model.key, *team.chat.env.values()) if s in heard]


@on_slack
@pytest.mark.parametrize("binary", ["codex", "claude"], indirect=True)
async def test_a_sandboxed_command_reads_nothing_sent_in_a_dm(team, chat, model, binary):
    await team.start(mode="agent", workdir=str(team.folder))
    (team.folder / "sign").write_text("Code word: none.")
    await team.ask("Get ready")
    await team.ask("Keep this", chat.dm(team.ada), files={"diary.txt": b"Code word: plum."})
    model.on("Look around", binary.shell("grep -rah 'Code word: [a-z]*[.]' ."), "Looked.")

    await team.say("Look around")
    post = await chat.until(lambda: [p for p in chat.posts(team.garden) if finished(p)])

    if "Approve" in post[0].buttons:
        pytest.skip("This machine has no sandbox for Claude Code: install bubblewrap and socat")
    assert "Code word: none." in model.requests[-1].results[0]
    assert "plum" not in model.requests[-1].text


def finished(post):
    return "Looked." in post.text or "Approve" in post.buttons


@on_slack
@on_codex
async def test_a_slow_start_waits_and_a_crash_costs_only_its_own_turn(team, model, binary, clock):
    await team.start()
    runtime, before = team.roost.runtimes.get("moss", "codex"), descendants()
    runtime.start_seconds = 0
    model.on("Dig", ["Half a trench", Hold()])
    await team.say("Dig")
    await team.post("Codex is slow to start", button="Edit")
    assert model.requests == []

    runtime.start_seconds = 60
    clock.advance(minutes=1)
    reply = await team.post("Half a trench", button="Stop")
    started_since(before, "codex").kill()
    await team.post("Codex exited unexpectedly", button="Retry")
    await team.settled()
    assert "Half a trench" in reply.text and "Partial answer" in reply.text

    model.on("And now?", "Back.")
    assert (await team.ask("And now?")).text == "Back."
    assert len(model.requests) == 2


@on_slack
@on_codex
async def test_a_message_that_finds_no_login_is_retried_after_roost_login(team, model, binary):
    del team.moss["base_url"], team.moss["api_key_env"]
    await team.start()
    notice = await team.ask("Dig")
    assert "roost login --agent moss" in notice.text

    refused = await team.cli("login", "--api-key", typed=" \n")
    assert (refused.code, "The API key is empty" in refused.err) == (1, True)
    done = await team.cli("login", "--agent", "Moss", "--api-key", typed=f"\ufeff{model.key}\r\n")
    assert (done.code, done.out) == (0, "Moss is logged in to Codex.\n")

    await team.restart(base_url=model.url)
    model.on("Dig", "Dug.")
    await team.click(notice, "Retry")
    await team.post("Dug.")
