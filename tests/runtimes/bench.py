"""A runtime on a bench: a fake model, a data folder with secrets in it, a clean environment."""

import asyncio
import contextlib
import importlib
import os
from dataclasses import replace
from unittest import mock

import pytest

from bot.kernel.runtime_pool import CLASSES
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


CODING = tuple(BINARIES)
MACHINE = "machine"
"""The bench that reaches Codex on a connected machine."""


class Bench:
    """Tests reach the runtime through `build` alone, so a subclass can put it on a machine."""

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


@contextlib.asynccontextmanager
async def local_bench(name, folder):
    """A bench whose runtime is built in this process."""
    environment = {"PATH": PATH, "HOME": str(folder), "SLACK_BOT_TOKEN": BOT_TOKEN}
    async with FakeModel() as model:
        bench = Bench(name, model, folder)
        if bench.binary:
            bench.binary.require()
        with mock.patch.dict(os.environ, environment | {KEY_VARIABLE: model.key}, clear=True):
            async with bench.build() as bench.runtime:
                yield bench


def benches(*names):
    """Run a test on each of these benches."""
    return pytest.mark.parametrize("bench", names, indirect=True)


def on(*names):
    """A module's `pytestmark`: run all its tests on each of these benches."""
    return [pytest.mark.asyncio(loop_scope="module"), benches(*names)]
