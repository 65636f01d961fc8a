"""The three coding agents' real binaries: how to point each at a fake model, and script it."""

import os
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.fakes.model import Call

PATH = os.pathsep.join(
    [str(Path(__file__).parents[2] / ".tools/opencode/node_modules/.bin"), os.environ["PATH"]]
)
IN_CI = bool(os.environ.get("CI"))
KEY_VARIABLE = "TEST_MODEL_KEY"


class Binary:
    """Each method that returns a `Call` is the model's step to do that with the binary's tools."""

    name: str
    library: str
    model = "test-model"
    provider = None

    def missing(self):
        if not find_spec(self.library):
            return f"the {self.name} extra is not installed: run `uv sync --all-extras`"
        return None

    def require(self):
        if reason := self.missing():
            (pytest.fail if IN_CI else pytest.skip)(reason)

    def unconfined(self, command):
        """A command that asks to run outside the sandbox, where there is one."""
        return self.shell(command)

    def environment(self, model, home):
        """All the environment that Roost needs. The adapters add their own offline switches."""
        return {"PATH": PATH, "HOME": str(home), "LANG": "C.UTF-8", KEY_VARIABLE: model.key}

    def agent_config(self, model):
        """For the agent's table in config.toml."""
        provider = {"provider": self.provider} if self.provider else {}
        gateway = {"base_url": model.url, "api_key_env": KEY_VARIABLE}
        return {"runtime": self.name, "model": self.model, **provider, **gateway}


class Codex(Binary):
    name = "codex"
    library = "codex_cli_bin"

    def shell(self, command, **options):
        return Call("exec_command", cmd=command, yield_time_ms=30_000, **options)

    def unconfined(self, command):
        return self.shell(command, sandbox_permissions="require_escalated", justification="?")

    def write(self, path, text):
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def read(self, path):
        return self.shell(f"cat {shlex.quote(str(path))}")

    def ask(self, question, options):
        return Call("request_user_input", questions=[_question(question, options, id="first")])


class Claude(Binary):
    name = "claude"
    library = "claude_agent_sdk"

    def shell(self, command):
        return Call("Bash", command=command)

    def unconfined(self, command):
        return Call("Bash", command=command, dangerouslyDisableSandbox=True)

    def write(self, path, text):
        return Call("Write", file_path=str(path), content=text)

    def read(self, path):
        return Call("Read", file_path=str(path))

    def ask(self, question, options):
        return Call("AskUserQuestion", questions=[_question(question, options, multiSelect=False)])


class OpenCode(Binary):
    name = "opencode"
    library = "acp"
    provider = "openai-compatible"

    def missing(self):
        if not shutil.which("opencode", path=PATH):
            return "OpenCode is not installed: `make test` installs it where npm exists"
        return super().missing()

    def shell(self, command):
        return Call("bash", command=command, description="Run it")

    def write(self, path, text):
        return Call("write", filePath=str(path), content=text)

    def read(self, path):
        return Call("read", filePath=str(path))

    def ask(self, question, options):
        return Call("roost_ask", question=question, options=list(options))


def _question(text, options, **more):
    options = [{"label": option, "description": option} for option in options]
    return {"header": "Question", "question": text, "options": options, **more}


BINARIES = {binary.name: binary for binary in (Codex(), Claude(), OpenCode())}
