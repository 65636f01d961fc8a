"""Each coding agent at work on one machine, which starts each only once."""

import pytest
import pytest_asyncio

from bot.runtimes.protocol import ToolFinished, Workspace
from bot.runtimes.remote import wire
from tests.fakes.model import Call, FakeModel
from tests.features.machines.rig import Laptop, serving
from tests.runtimes.bench import TOOLS
from tests.runtimes.binaries import BINARIES, KEY_VARIABLE
from tests.runtimes.host import RecordingHost, turn
from tests.runtimes.repositories import git, repository

pytestmark = pytest.mark.asyncio(loop_scope="module")

PASSWORD = 'open"sesame\\'


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lent(tmp_path_factory, empty_data):
    folder = tmp_path_factory.mktemp("lent").resolve()
    laptop = Laptop(folder / "laptop")
    repository(laptop.project, {"password": PASSWORD})
    async with FakeModel() as model, serving(folder, empty_data) as bot:
        laptop.others = {name: binary.agent_config(model) for name, binary in BINARIES.items()}
        laptop.env |= {KEY_VARIABLE: model.key, "PGPASSWORD": PASSWORD}
        await laptop.connect(bot.url, "token-of-laptop")
        try:
            await bot.online()
            yield bot, laptop, model
        finally:
            await laptop.stop()


@pytest.mark.parametrize("name", BINARIES)
async def test_an_agent_asks_commits_in_a_worktree_and_calls_roosts_tools(lent, name):
    bot, laptop, model = lent
    binary, runtime = BINARIES[name], bot.runtime(name)
    binary.require()
    place = Workspace(agent="moss", audience="home", branch=f"fix/{name}")
    host = RecordingHost(tools={"roost_read_note": {"text": "Peas."}})
    command = "env; cat password; git commit --allow-empty -m Dig; touch drained"
    # Codex's parser refuses half a surrogate pair. The others pass it on.
    half = "" if name == "codex" else "\ud83d"
    model.on(f"Dig, {name}.", binary.unconfined(command), Call("roost_read_note"), f"Dug.{half}")

    asked = turn(f"Dig, {name}.", tools=TOOLS, workspace=place, model=None)
    outcome = await runtime.run(asked, host)

    assert outcome.answer == host.text == "Dug." + "?" * len(half)
    assert [command in approval.details for approval in host.approvals] == [True]
    printed, note = model.requests[-1].results
    assert "Peas." in note
    assert "PATH=" in printed and wire.TOKEN_VARIABLE not in printed
    assert "sesame" in printed and "sesame" not in host.of(ToolFinished)[0].output
    author = git(laptop.project, "log", "-1", "--format=%an <%ae>", place.branch)
    assert author == "moss <moss@roost.invalid>"
    [worktree] = [each for each in await runtime.worktrees(place) if each.branch == place.branch]
    assert worktree.has_changes and (worktree.path / "drained").exists()
    assert not (laptop.project / "drained").exists()


async def test_an_emoji_that_a_stream_cuts_in_two_crosses_whole(lent):
    bot, _, model = lent
    BINARIES["claude"].require()
    host = RecordingHost()
    model.on("Plant.", ["Peas \ud83c", "\udf31."])

    outcome = await bot.runtime("claude").run(turn("Plant.", model=None), host)

    assert outcome.answer == host.text == "Peas 🌱."
