"""A runtime on a bench: a fake model, a data folder with secrets in it, a clean environment."""

import asyncio
import contextlib
import importlib
from dataclasses import replace

import pytest

from bot.runtimes.protocol import Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from tests.runtimes.binaries import BINARIES, KEY_VARIABLE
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


def on(*runtimes):
    """A module's `pytestmark`: run its tests on a bench of each of these runtimes."""
    return [
        pytest.mark.asyncio(loop_scope="module"),
        pytest.mark.parametrize("bench", runtimes, indirect=True),
    ]
