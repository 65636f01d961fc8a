"""The runtime contract, kept by Codex on the far side of a real `roost connect`."""

import contextlib
import sys

import pytest
import pytest_asyncio

from bot.runtimes.protocol import McpServer, RuntimeFailure, Workspace
from tests.fakes import mcp_server
from tests.fakes.model import Call, FakeModel
from tests.features.machines.rig import Laptop, serving
from tests.runtimes import test_contract, test_contract_coding
from tests.runtimes.bench import HOME, Bench
from tests.runtimes.binaries import KEY_VARIABLE
from tests.runtimes.host import RecordingHost

pytestmark = pytest.mark.asyncio(loop_scope="module")

# The rest of the coding suite is about what happens wholly on the far side.
CROSSING = (
    "test_ask_mode_shows_the_whole_command",
    "test_a_command_finds_no_token",
    "test_an_attached_file",
    "test_a_question",
    "test_stop_ends",
    "test_a_crash",
    "test_an_unknown_session",
)

for suite, wanted in (test_contract, "test_"), (test_contract_coding, CROSSING):
    globals().update({name: test for name, test in vars(suite).items() if name.startswith(wanted)})


class RelayBench(Bench):
    def __init__(self, model, bot, laptop):
        super().__init__("codex", model, laptop.folder)
        self.bot, self.laptop = bot, laptop
        laptop.agent = self.binary.agent_config(model)
        laptop.env[KEY_VARIABLE] = model.key

    @contextlib.asynccontextmanager
    async def build(self):
        """Restarts `roost connect`, and leaves it running."""
        before = self.bot.runtimes.links.get("laptop")
        await self.laptop.stop()
        await self.laptop.connect(self.bot.url, "token-of-laptop", "--runtime", self.name)
        await self.bot.online(other_than=before)
        yield self.bot.runtime(self.name)

    async def workspace(self):
        return self.laptop.project


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bench(tmp_path_factory, empty_data):
    folder = tmp_path_factory.mktemp("relay").resolve()
    laptop = Laptop(folder / "laptop", home=folder)
    async with FakeModel() as model, serving(folder, empty_data) as bot:
        bench = RelayBench(model, bot, laptop)
        bench.binary.require()
        try:
            async with bench.build() as bench.runtime:
                yield bench
        finally:
            await laptop.stop()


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
        # Straight to the link, since the relay would leave the bot's server out.
        await bench.bot.runtimes.links["laptop"].run("codex", turn, RecordingHost())

    assert "4711" in bench.last.results[0]
    assert not started.exists()
