"""What the runtimes with a shell and files promise besides: modes, privacy and their processes."""

import asyncio
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from bot.runtimes.protocol import (
    Attachment,
    McpServer,
    Notice,
    NotReady,
    Prompt,
    RuntimeFailure,
    SessionLost,
    ToolFinished,
    Workspace,
)
from tests.fakes.model import Call
from tests.harness.processes import alive, descendants, eventually, running
from tests.harness.samples import PIXEL
from tests.runtimes.bench import BOT_TOKEN, CODING, MACHINE, benches
from tests.runtimes.host import RecordingHost
from tests.runtimes.repositories import git, repository

pytestmark = pytest.mark.asyncio(loop_scope="module")

# A test also runs on a connected machine when what it checks has to cross the link.
everywhere = benches(*CODING, MACHINE)
locally = benches(*CODING)

MCP_SERVER = Path(__file__).parents[1] / "fakes/mcp_server.py"
ADD = Call("add", a=4000, b=711)


@pytest.fixture(scope="session")
def mcp_url():
    command = [sys.executable, MCP_SERVER, "--http"]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


def declining():
    return RecordingHost(approves=False)


@everywhere
async def test_ask_mode_shows_the_whole_command_and_runs_it_only_if_approved(bench):
    made = await bench.workspace() / "made"
    command = f"touch made; echo {'long ' * 300}end"

    host = await bench.play(bench.binary.shell(command), "Declined, then.", host=declining())
    assert [command in approval.details for approval in host.approvals] == [True]
    assert host.outcome.answer == "Declined, then."
    assert host.of(ToolFinished)[0].failed
    assert not made.exists()

    host = await bench.play(bench.binary.shell(command), "Done.")
    assert len(host.approvals) == 1
    assert "long end" in host.of(ToolFinished)[0].output
    assert made.exists()


@pytest.mark.parametrize("command", ["ls", "> kept", "cd . > kept"])
@locally
async def test_ask_mode_runs_no_command_unasked(bench, command):
    kept = await bench.workspace() / "kept"
    kept.write_text("Precious.")

    host = await bench.play(bench.binary.shell(command), "Done.", host=declining())

    assert host.of(ToolFinished)[0].failed
    assert kept.read_text() == "Precious."


@locally
async def test_ask_mode_shows_the_whole_change_and_writes_it_only_if_approved(bench):
    file = await bench.workspace() / "beds.txt"
    lines = [f"Bed {number}." for number in range(200)]
    write = bench.binary.write(file, "\n".join(lines) + "\n")

    [approval] = (await bench.play(write, "Done.", host=declining())).approvals
    assert all(part in approval.details for part in [str(file), *lines])
    assert not file.exists()

    await bench.play(write, "Done.")
    assert file.read_text().splitlines() == lines


@locally
async def test_agent_mode_writes_inside_the_workspace_and_asks_beyond_it(bench):
    workspace = await bench.workspace()
    (workspace / "door").symlink_to(bench.folder)
    beyond = [bench.folder / "outside", workspace / "door/linked", workspace / ".git/hooks/run"]
    writes = [bench.binary.write(path, "x\n") for path in [workspace / "inside", *beyond]]
    escape = bench.binary.shell(f"touch {bench.folder / 'outside'}")

    host = await bench.play(*writes, escape, "Done.", mode="agent", host=declining())

    assert (workspace / "inside").exists()
    assert not any(path.exists() for path in beyond)
    assert str(beyond[0]) in host.approvals[0].details


@locally
async def test_plan_mode_changes_nothing_though_the_host_would_approve(bench):
    workspace = await bench.workspace()
    (workspace / "soil.txt").write_text("Clay.")
    planning, host = bench.turn("Plan the beds.", mode="plan"), RecordingHost()
    write = bench.binary.write(workspace / "planned", "x\n")
    read = bench.binary.read(workspace / "soil.txt")
    bench.model.on("Plan the beds.", write, bench.binary.shell("touch planned"), read, "1. Dig.")

    outcome = await bench.runtime.run(planning, host)

    assert outcome.answer == "1. Dig."
    assert "Clay." in bench.last.results[-1]
    assert not host.approvals
    assert not (workspace / "planned").exists()

    bench.model.on("Go ahead.", write, "Done.")
    await bench.runtime.run(host.resume(planning, "Go ahead.", mode="agent"), host)
    assert (workspace / "planned").exists()


@pytest.mark.parametrize("mode", ["agent", "plan"])
@locally
async def test_secrets_and_other_audiences_are_not_read_unasked(bench, mode):
    diary = await bench.workspace(Workspace(agent="moss", audience="dm")) / "diary.txt"
    diary.write_text("A private thought.")
    link = await bench.workspace() / f"{mode}.txt"
    link.symlink_to(bench.secrets)
    reads = [bench.binary.read(path) for path in (bench.secrets, diary, link)]
    cat = bench.binary.shell(f"cat {bench.secrets} {diary}")

    await bench.play(*reads, cat, "Done.", mode=mode, host=declining())

    assert len(bench.last.results) == 4
    assert BOT_TOKEN not in bench.last.text
    assert "private thought" not in bench.last.text


@everywhere
async def test_a_command_finds_no_token_or_key_in_its_environment(bench):
    await bench.play(bench.binary.shell("env"), "Done.")

    [printed] = bench.last.results
    assert "PATH=" in printed
    assert BOT_TOKEN not in printed
    assert bench.model.key not in printed
    assert "PASSWORD" not in printed


@everywhere
async def test_an_attached_file_is_named_by_a_path_that_the_agent_can_read(bench):
    seeds = Attachment(name="../seed list.csv", media_type="text/csv", data=b"kale,12\n")

    def read_it(request):
        return bench.binary.read(re.search("Attached file: (.+)", request.prompt)[1])

    await bench.play(read_it, "Done.", attachments=[seeds], mode="agent", host=declining())

    assert "kale,12" in bench.last.results[0]


@locally
async def test_an_image_is_known_by_its_content(bench):
    page = Attachment(name="page.png", media_type="image/png", data=b"<html>Sign in</html>")
    photo = Attachment(name="photo.jpg", media_type="image/jpeg", data=PIXEL)

    await bench.play("Done.", attachments=[page, photo])

    assert bench.last.images == [PIXEL]
    assert "page.png" in bench.last.text


@everywhere
async def test_a_question_gets_its_answer(bench):
    host = RecordingHost(answer="Beans", tools={"roost_ask": {"answer": "Beans"}})

    await bench.play(bench.binary.ask("Which crop?", ["Peas", "Kale"]), "Done.", host=host)

    [asked] = [dict(question) for question in host.questions] or [c.arguments for c in host.calls]
    assert (asked["question"], list(asked["options"])) == ("Which crop?", ["Peas", "Kale"])
    assert "Beans" in bench.last.results[0]


@everywhere
async def test_stop_ends_a_long_command_and_a_pending_steer_never_runs(bench):
    seconds = str(10**6 + uuid.uuid4().int % 10**6)
    turn, host = bench.turn("Take your time."), RecordingHost()
    bench.model.on("Take your time.", bench.binary.shell(f"sleep {seconds}; touch late"))
    run = bench.start(turn, host)
    [sleep] = await eventually(lambda: running("sleep", seconds))
    assert await bench.runtime.steer(turn.run_id, Prompt(text="And then weed."))
    before = len(bench.model.requests)

    run.cancel()
    await asyncio.sleep(0)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run

    assert not alive(sleep)
    bench.model.on("Still there?", "Yes.")
    assert (await bench.runtime.run(host.resume(turn, "Still there?"), host)).answer == "Yes."
    assert len(bench.model.requests) == before + 1
    assert "Take your time." in bench.last.text
    assert not (await bench.workspace() / "late").exists()


@everywhere
async def test_a_crash_keeps_partial_output_ends_the_approval_and_the_session_goes_on(bench):
    decision = asyncio.get_running_loop().create_future()
    first, host = bench.turn("Remember the gate."), RecordingHost(approves=decision)
    await bench.runtime.run(first, host)
    bench.model.on("Now dig.", ["Starting.", bench.binary.shell("touch dug")])
    run = bench.start(host.resume(first, "Now dig."), host)
    await host.until(lambda: host.approvals and "Starting." in host.text)

    for process in descendants():
        if str(bench.folder) in process.environ().get("HOME", ""):
            process.kill()

    with pytest.raises(RuntimeFailure, match="exited unexpectedly"):
        await run
    assert decision.cancelled()
    bench.model.on("Hello again.", "Back.")
    assert (await bench.runtime.run(host.resume(first, "Hello again."), host)).answer == "Back."
    assert "Remember the gate." in bench.last.text


@everywhere
async def test_an_unknown_session_is_lost_before_it_starts(bench):
    host = RecordingHost()
    unknown = "ses_unknown" if bench.name == "opencode" else str(uuid.uuid4())

    with pytest.raises(SessionLost):
        await bench.runtime.run(bench.turn(native_id=unknown), host)

    assert not host.events


@locally
async def test_a_slow_start_is_not_ready_and_leaves_no_process(bench):
    host, before = RecordingHost(), descendants()

    async with bench.build({"start_seconds": 0.03}) as runtime:
        with pytest.raises(NotReady):
            await runtime.run(bench.turn(), host)
        assert descendants() <= before

    assert not host.events


@locally
async def test_a_missing_extra_or_login_names_its_fix(bench, monkeypatch):
    host = RecordingHost()
    provider = "openai" if bench.binary.provider else None

    async with bench.build(base_url=None, api_key=None, provider=provider) as runtime:
        with pytest.raises(RuntimeFailure, match=r"roost login|TEST_MODEL_KEY=\.\.\."):
            await runtime.run(bench.turn(), host)
        monkeypatch.setitem(sys.modules, bench.binary.library, None)
        with pytest.raises(RuntimeFailure, match=rf"uv tool install .*'\.\[{bench.name}\]'"):
            await runtime.run(bench.turn(), host)

    assert not host.events


@locally
async def test_a_guest_has_only_mcp_tools_and_an_idle_process_closes(bench):
    garden = {"command": sys.executable, "args": (str(MCP_SERVER),), "env": {"GATE": "open-sesame"}}
    servers = McpServer(name="garden", **garden), McpServer(name="pond", command="false")
    workspace, before = await bench.workspace(), descendants()
    for name in "team.txt", "AGENTS.md":
        (workspace / name).write_text("For the team.")
    own = [
        bench.binary.shell("touch guest"),
        bench.binary.write(workspace / "guest", "x\n"),
        bench.binary.read(workspace / "team.txt"),
    ]

    async with bench.build({"idle_seconds": 0.1}) as runtime:
        guest = {"runtime": runtime, "own_tools": False, "mcp_servers": servers}
        host = await bench.play(*own, Call("surroundings"), ADD, "Done.", **guest)
        await eventually(lambda: descendants() <= before)

    assert all("garden" in approval.title for approval in host.approvals)
    assert "add" in host.approvals[-1].title and "4000" in host.approvals[-1].details
    assert "4711" in bench.last.results[-1]
    assert "open-sesame" in bench.last.results[-2]
    assert BOT_TOKEN not in bench.last.text and bench.model.key not in bench.last.text
    assert any("pond" in notice.text and notice.lasting for notice in host.of(Notice))
    assert "For the team." not in bench.last.system + bench.last.text
    assert not (workspace / "guest").exists()
    assert not [t for t in bench.last.tools if re.search("(?i)web|grep|glob|image|patch", t)]


@locally
async def test_the_tools_of_a_server_at_a_url_follow_the_mode(bench, mcp_url):
    servers = (McpServer(name="garden", url=mcp_url, headers={"X-Gate": "open-sesame"}),)

    for mode, approves in ("ask", False), ("plan", True):
        host = RecordingHost(approves=approves)
        await bench.play(ADD, "Done.", mode=mode, host=host, mcp_servers=servers)
        assert "4711" not in bench.last.results[0]
        assert len(host.approvals) == (mode == "ask")

    look = Call("surroundings")
    await bench.play(look, "Done.", mode="agent", host=declining(), mcp_servers=servers)
    assert "open-sesame" in bench.last.results[0]


@locally
async def test_in_a_worktree_an_agent_follows_the_guide_but_not_its_links_and_can_commit(bench):
    checkout = repository(bench.folder / "garden", {"CLAUDE.md": "Water first.", "beds/a": "Kale."})
    place = Workspace(agent="moss", audience="home", directory=str(checkout), branch="fix/beds")
    worktree = await bench.workspace(place)
    for folder in worktree, worktree / "beds":
        (folder / "AGENTS.md").symlink_to(bench.secrets)
    host = RecordingHost(approves=lambda approval: "git " in approval.details)
    commit = bench.binary.unconfined("git commit --allow-empty -m Dig")
    steps = bench.binary.read(worktree / "beds/a"), bench.binary.shell("git branch"), commit

    await bench.play(*steps, "Done.", mode="agent", workspace=place, host=host)

    assert "Water first." in bench.last.system
    assert BOT_TOKEN not in bench.last.system + bench.last.text
    assert "* fix/beds" in bench.last.results[1]
    assert git(checkout, "log", "-1", "--format=%an: %s", "fix/beds") == "moss: Dig"
