"""Each needs a process of its own, in which the model libraries have yet to be imported."""

import asyncio
import os
import subprocess
import sys

import pytest

from tests.fakes.model import Call, FakeModel, Think
from tests.harness.team import ROOST

EVERY_NAME = """
import sys
from importlib import import_module
from bot.runtimes.api import lazy

with lazy.imports():
    import bot.runtimes.api.exchange, bot.runtimes.api.openai
assert "pydantic_ai.agent" not in sys.modules
for package in map(import_module, sorted(lazy.RE_EXPORTERS)):
    for name in vars(package).get("__all__", ()):
        assert getattr(package, name, None) is not None, (package, name)
"""


def test_the_agent_framework_stays_out_and_every_public_name_can_still_be_had():
    done = subprocess.run([sys.executable, "-c", EVERY_NAME], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_partly_loaded_library_reasons_calls_a_tool_and_answers(provider, tmp_path):
    async with FakeModel() as model:
        model.on("Hello", [Think("Hmm."), Call("roost_read_note")], "It is empty.")
        url = model.url if provider == "openai" else model.anthropic_url
        settings = f'provider = "{provider}"\nmodel = "test-model"\nbase_url = "{url}"'
        (tmp_path / "config.toml").write_text(f'[agents.moss]\n{settings}\napi_key_env = "KEY"')
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "KEY": model.key}
        chat = await asyncio.create_subprocess_exec(ROOST, "chat", cwd=tmp_path, env=env, **pipes)
        out, err = await chat.communicate(b"Hello\n")
    assert (b"It is empty." in out, err) == (True, b"")
    assert "readToken" in model.requests[-1].results[-1]
