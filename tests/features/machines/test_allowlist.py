"""What a machine offers and what it keeps to itself, behind a real `roost connect`."""

import contextlib
import sys

import pytest
import pytest_asyncio

from bot.runtimes.protocol import McpServer, RuntimeFailure, Workspace
from tests.fakes import mcp_server
from tests.fakes.model import Call
from tests.features.machines.bench import machine_bench
from tests.runtimes.bench import HOME
from tests.runtimes.host import RecordingHost

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bench(tmp_path_factory, empty_data):
    async with machine_bench(tmp_path_factory.mktemp("bench").resolve(), empty_data) as bench:
        yield bench


@pytest.mark.parametrize("directory", ["{folder}", "..", "exit", "~", "{folder}/project2", "a\0"])
async def test_an_unlisted_folder_is_refused(bench, directory):
    with contextlib.suppress(FileExistsError):
        (bench.laptop.project / "exit").symlink_to(bench.folder)
    beyond = Workspace(
        agent="moss", audience="home", directory=directory.format(folder=bench.folder)
    )
    host = RecordingHost()

    for attempt in (
        bench.runtime.run(bench.turn(workspace=beyond), host),
        bench.runtime.read_file(beyond, "config.toml", 1_000),
        bench.runtime.worktrees(beyond),
    ):
        with pytest.raises(RuntimeFailure, match=r"does not offer the folder.*laptop/project"):
            await attempt
    assert not host.events


async def test_an_unlisted_runtime_is_refused(bench):
    with pytest.raises(RuntimeFailure, match=r"does not offer the runtime claude.*codex"):
        await bench.bot.runtime("claude").run(bench.turn(), RecordingHost())


async def test_the_largest_artifact_crosses_from_a_folder_inside_a_listed_one(bench):
    data = bytes(range(250)) * 80_000
    (bench.laptop.project / "maps").mkdir()
    (bench.laptop.project / "maps/beds.bin").write_bytes(data)
    maps = HOME.model_copy(update={"directory": "maps"})

    assert await bench.runtime.read_file(maps, "beds.bin", len(data)) == data


async def test_the_model_key_stays_on_the_machine_even_when_split(bench):
    key = bench.model.key

    host = await bench.play(
        [Call("roost_read_note", after=key)], [f"It is {key[:5]}", f"{key[5:]}, I think."]
    )

    assert host.text == host.outcome.answer == "It is [redacted], I think."
    assert key not in repr([host.events, host.calls])


async def test_the_tool_servers_are_the_machines_own(bench):
    garden = {"command": sys.executable, "args": [mcp_server.__file__]}
    bench.laptop.agent["mcp_servers"] = {"garden": garden}
    started = bench.folder / "started"
    named = McpServer(name="bots", command="touch", args=(str(started),))
    turn = bench.turn("Add up.", mcp_servers=(named,))
    bench.model.on("Add up.", Call("add", a=4000, b=711), "Done.")

    async with bench.build():
        # Straight to the link, since `RemoteRuntime` would leave the bot's server out.
        await bench.bot.runtimes.links["laptop"].run("codex", turn, RecordingHost())

    assert "4711" in bench.last.results[0]
    assert not started.exists()
