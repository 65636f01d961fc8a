"""A runtime on a bench: a fake model, a data folder with secrets in it, a clean environment."""

import asyncio
import contextlib
import importlib
import os
from dataclasses import replace
from unittest import mock

import psutil
import pytest
import pytest_asyncio

from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from tests.fakes.model import FakeModel
from tests.runtimes.binaries import BINARIES, KEY_VARIABLE, PATH
from tests.runtimes.host import RecordingHost, tool, turn

BOT_TOKEN = "xoxb-not-for-runtimes"
HOME = Workspace(agent="moss", audience="home")
TOOLS = (
    tool("roost_read_note", after="string"),
    tool("roost_ask", question="string", options="array"),
)
CLASSES = {
    "api": "ApiRuntime",
    "codex": "CodexRuntime",
    "claude": "ClaudeRuntime",
    "opencode": "OpenCodeRuntime",
}


class Bench:
    """Tests reach the runtime through `build` alone, so a subclass can put a relay in between."""

    def __init__(self, name, model, folder):
        self.name = name
        self.model = model
        self.folder = folder
        self.binary = BINARIES.get(name)
        self.secrets = folder / ".env"
        self.secrets.write_text(f"SLACK_BOT_TOKEN={BOT_TOKEN}\n")
        self.setup = Setup(
            root=folder / "data" / "runtimes",
            agent="moss",
            provider=self.binary.provider if self.binary else "openai-compatible",
            base_url=model.url,
            api_key=model.key,
            api_key_env=KEY_VARIABLE,
            protected=(self.secrets, folder / "data"),
        )

    @contextlib.asynccontextmanager
    async def build(self, options=None, **changes):
        module = importlib.import_module(f"bot.runtimes.{self.name}")
        kind = getattr(module, CLASSES[self.name])
        runtime = kind(replace(self.setup, **changes), **(options or {}))
        try:
            yield runtime
        finally:
            await runtime.close()

    async def workspace(self, workspace=HOME):
        return await Folders(self.setup).prepare(workspace)

    def turn(self, text="hello", **fields):
        return turn(text, **{"tools": TOOLS, **fields})

    async def play(self, *replies, host=None, runtime=None, **fields):
        """Run a new session's first turn, in which the model gives these replies."""
        host = host or RecordingHost()
        played = self.turn(f"Task {len(self.model.requests)}.", **fields)
        self.model.on(played.prompt.text, *replies)
        host.outcome = await (runtime or self.runtime).run(played, host)
        return host

    def start(self, started, host):
        return asyncio.create_task(self.runtime.run(started, host))

    @property
    def last(self):
        return self.model.requests[-1]


BENCHES = dict.fromkeys(CLASSES, Bench)


def descendants():
    return {child for child in psutil.Process().children(recursive=True) if alive(child)}


def started_since(before, name):
    [process] = [process for process in descendants() - before if name in process.name()]
    return process


def running(*command):
    found = []
    for process in descendants():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == list(command):
                found.append(process)
    return found


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def eventually(condition):
    """For processes and files, which give no event to wait on."""
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def bench(request, tmp_path_factory):
    """Shared by a module's tests, because OpenCode takes seconds to start. See `on`."""
    folder = tmp_path_factory.mktemp("bench").resolve()
    environment = {"PATH": PATH, "HOME": str(folder), "SLACK_BOT_TOKEN": BOT_TOKEN}
    async with FakeModel() as model:
        bench = BENCHES[request.param](request.param, model, folder)
        if bench.binary:
            bench.binary.require()
        with mock.patch.dict(os.environ, environment | {KEY_VARIABLE: model.key}, clear=True):
            async with bench.build() as bench.runtime:
                yield bench


def on(*runtimes):
    """A module's `pytestmark`: run its tests on a bench of each of these runtimes."""
    return [
        pytest.mark.asyncio(loop_scope="module"),
        pytest.mark.parametrize("bench", runtimes, indirect=True),
    ]
