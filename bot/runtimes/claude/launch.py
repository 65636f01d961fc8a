"""Starts Claude Code. The SDK is not left to do it, as it would pass on all of the environment."""

import json
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import claude_agent_sdk

from bot.runtimes.claude.tools import OWN_TOOLS, QUESTION_TOOL
from bot.runtimes.driver import FOREVER_MS, ROOST_SERVER, ActiveTurn
from bot.runtimes.environment import child_environment, git_identity
from bot.runtimes.processes import Process
from bot.runtimes.protocol import McpServer, RuntimeFailure
from bot.runtimes.setup import Setup

BINARY = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"

SCRATCH_ROOT = Path("/tmp")
"""Given a longer path, Claude Code falls back to one temporary folder for every audience."""

SWITCHES = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
    "ENABLE_TOOL_SEARCH": "false",
    # An approval shows a command without its directory, so each starts in the workspace.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    # Roost's tools may wait hours for a person, and their results must arrive whole.
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0",
    "MCP_TOOL_TIMEOUT": str(FOREVER_MS),
    "MAX_MCP_OUTPUT_TOKENS": "200000",
}

FLAGS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    "--permission-mode=default",
    "--permission-prompt-tool=stdio",
    "--setting-sources=",
    "--strict-mcp-config",
)


class Pipes(claude_agent_sdk.Transport):
    """The SDK's view of a process that its driver starts and stops."""

    def __init__(self, process: Process) -> None:
        self._process = process

    async def connect(self) -> None:
        """The process is running already."""

    async def write(self, data: str) -> None:
        await self._process.write_line(data)

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for line in self._process.stdout:
            if line.startswith(b"{") and line.endswith(b"\n"):
                yield json.loads(line)
        if not self._process.stopping:
            # Only an error makes the SDK give up on its unanswered requests.
            raise claude_agent_sdk.ProcessError("Claude Code exited", self._process.exit_code)

    async def end_input(self) -> None:
        self._process.stdin.close()

    async def close(self) -> None:
        await self.end_input()

    def is_ready(self) -> bool:
        return self._process.exit_code is None


async def launch(
    setup: Setup, author: str, home: Path, scratch: Path, directory: Path, flags: list[str]
) -> Process:
    """Start Claude Code with a scrubbed environment. `author` signs its commits."""
    if not BINARY.exists():
        raise RuntimeFailure(
            "This claude-agent-sdk came without Claude Code. In Roost's checkout, run "
            "`uv tool install --reinstall '.[claude]'` on Linux or macOS."
        )
    environment = child_environment(home, SWITCHES | git_identity(author))
    environment["CLAUDE_CONFIG_DIR"] = str(home)
    environment["CLAUDE_CODE_TMPDIR"] = str(scratch)
    if setup.base_url:
        # Claude Code adds /v1 itself.
        environment["ANTHROPIC_BASE_URL"] = setup.base_url.rstrip("/").removesuffix("/v1")
    # A key sent through a pipe is in no environment that a command could print.
    key, writer = os.pipe()
    try:
        with os.fdopen(writer, "w") as pipe:
            pipe.write(setup.api_key or "none")
        environment["CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR"] = str(key)
        return await Process.start([BINARY, *FLAGS, *flags], environment, directory, [key])
    finally:
        os.close(key)


def turn_flags(active: ActiveTurn, session: str, folder: Path) -> list[str]:
    """The command-line flags for a turn.

    Instructions and server credentials go in files, since anyone on the machine can see arguments.
    """
    turn = active.turn
    servers = {server.name: _mcp_server(server) for server in turn.mcp_servers}
    servers[ROOST_SERVER] = {"type": "sdk", "name": ROOST_SERVER}
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    (folder / "instructions.md").write_text(turn.instructions, encoding="utf-8")
    tools = [QUESTION_TOOL, *(OWN_TOOLS if turn.own_tools else ())]
    flags = [
        f"--append-system-prompt-file={folder / 'instructions.md'}",
        f"--mcp-config={folder / 'mcp.json'}",
        f"--tools={','.join(tools)}",
        f"--allowedTools=mcp__{ROOST_SERVER}",
        f"--settings={json.dumps(_settings(active))}",
    ]
    if turn.native_id:
        flags += [f"--resume={session}", "--await-initialize"]
    else:
        flags.append(f"--session-id={session}")
    if turn.model:
        flags.append(f"--model={turn.model}")
    if turn.effort:
        flags.append(f"--effort={turn.effort}")
    return flags


def _settings(active: ActiveTurn) -> dict[str, Any]:
    # Without these rules, it runs what it thinks harmless and never asks Roost.
    settings: dict[str, Any] = {"permissions": {"ask": OWN_TOOLS}}
    if active.turn.mode == "agent":
        # Where the machine cannot provide the sandbox, every command asks instead.
        bounds = active.bounds
        inside = [path for path in bounds.existing if path.is_relative_to(bounds.workspace)]
        settings["sandbox"] = {
            "enabled": True,
            "failIfUnavailable": False,
            "autoAllowBashIfSandboxed": True,
            "filesystem": {
                "denyRead": [str(path) for path in (*bounds.hidden, SCRATCH_ROOT)],
                "allowRead": [str(bounds.workspace), str(bounds.attachments)],
                "denyWrite": [str(path) for path in inside],
            },
        }
    return settings


def _mcp_server(server: McpServer) -> dict[str, Any]:
    if server.url:
        return {"type": "http", "url": server.url, "headers": server.headers}
    return {"type": "stdio", "command": server.command, "args": server.args, "env": server.env}
