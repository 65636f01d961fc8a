"""How Codex is configured: for a process, and for a thread."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from bot.runtimes.driver import ROOST_SERVER, ActiveTurn
from bot.runtimes.environment import git_identity
from bot.runtimes.processes import MARK
from bot.runtimes.protocol import McpServer, ToolSpec, Workspace
from bot.runtimes.setup import Setup

KEY_VARIABLE = "ROOST_MODEL_KEY"
LOGIN_FILE = "auth.json"
UNSHARED_FOLDERS = tuple(Path(name).resolve() for name in ("/dev", "/proc", "/tmp"))
"""Never opened to a command. The sandbox has its own, and /tmp holds other audiences' files."""
SYSTEM_FOLDERS = (Path("/etc"), Path("/usr"))
"""Readable in full under Codex's `:minimal` profile, which commands need in order to start."""

UNWANTED_FEATURES = (
    # These call home, or act outside the chat's view.
    "api_key_model_discovery",
    "apps",
    "browser_use",
    "computer_use",
    "goals",
    "hooks",
    "image_generation",
    "multi_agent",
    "plugins",
    "remote_plugin",
    "skill_mcp_dependency_install",
    "tool_suggest",
    "unbounded_connection_retries",
    # A steer would drop the message being written from the model's history.
    "instant_interrupt",
    # It would copy the process's environment, with the key, into every shell.
    "shell_snapshot",
    # Whatever is typed into an approved terminal would go unasked.
    "unified_exec_tty",
)


def process_settings(setup: Setup, home: Path) -> dict[str, Any]:
    """The settings for a whole process. They go on the command line, so none may be secret."""
    settings: dict[str, Any] = {
        "agents.enabled": False,
        "allow_login_shell": False,  # The system's profile would replace PATH.
        "analytics.enabled": False,
        "check_for_update_on_startup": False,
        "cli_auth_credentials_store": "file",
        # Newer models call tools from scripts, which stop waiting after 30 seconds.
        "features.code_mode.direct_only_tool_namespaces": [ROOST_SERVER],
        "features.default_mode_request_user_input": True,
        "feedback.enabled": False,
        "mcp_optional_startup_grace_ms": 30_000,  # Or the first step goes without a slow server.
        "otel.metrics_exporter": "none",
        "project_doc_max_bytes": 0,  # Roost reads AGENTS.md, alike for every runtime.
        "skills.include_instructions": False,  # It would list a repository's skills, and its own.
        "tool_output_token_limit": 100_000,
        "web_search": "disabled",
        **{f"features.{feature}": False for feature in UNWANTED_FEATURES},
    }
    if setup.base_url or setup.api_key:
        provider: dict[str, Any] = {
            "name": "Roost",
            "base_url": setup.base_url or "https://api.openai.com/v1",
            "wire_api": "responses",
        }
        if setup.api_key:
            provider["env_key"] = KEY_VARIABLE
        else:
            provider["requires_openai_auth"] = (home / LOGIN_FILE).exists()
        settings["model_provider"] = "roost"
        settings |= {f"model_providers.roost.{key}": value for key, value in provider.items()}
    return settings


def thread_settings(active: ActiveTurn, mark: str, home: Path) -> dict[str, Any]:
    """The settings for a thread. Send them on resume too, or Codex falls back to its defaults."""
    turn = active.turn
    scratch = home / "shell" / "tmp"
    scratch.mkdir(parents=True, exist_ok=True)
    config = {
        "permissions.roost": _sandbox(active, scratch),
        # The workspace's own .codex folder could start programs and loosen the sandbox.
        "projects": {
            str(folder): {"trust_level": "untrusted"}
            for folder in (active.bounds.workspace, *active.bounds.workspace.parents)
        },
        "shell_environment_policy": {
            "inherit": "core",
            "set": {
                **git_identity(turn.workspace.agent),
                MARK: mark,
                "HOME": str(scratch.parent),
                "TMPDIR": str(scratch),
                "XDG_CACHE_HOME": str(scratch),
            },
        },
        "mcp_servers": {server.name: _mcp_server(server) for server in turn.mcp_servers},
        "features.shell_tool": turn.own_tools,
        "features.view_image": turn.own_tools,
    }
    return {
        "model": turn.model,
        "cwd": str(active.bounds.workspace),
        "approvalPolicy": "untrusted" if turn.mode == "ask" else "on-request",
        "approvalsReviewer": "user",
        "permissions": "roost",
        "developerInstructions": turn.instructions,
        "config": config,
    }


def dynamic_tools(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    functions = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "inputSchema": tool.parameters,
        }
        for tool in tools
    ]
    about = "The team's chat, shared note, memory and schedules."
    namespace = {
        "type": "namespace",
        "name": ROOST_SERVER,
        "description": about,
        "tools": functions,
    }
    return [namespace] if tools else []


def _sandbox(active: ActiveTurn, scratch: Path) -> dict[str, Any]:
    """The sandbox's file permissions.

    They list what is open, because Codex cannot open a folder for reading inside a denied one.
    """
    import codex_cli_bin

    bounds = active.bounds
    programs = codex_cli_bin.bundled_package_dir()
    readable = [*_folders_beside(bounds.hidden), programs, bounds.attachments, scratch.parent]
    readable += _shared_git_folder(active.turn.workspace)
    filesystem = {":minimal": "read", **dict.fromkeys(map(str, readable), "read")}
    filesystem[str(scratch)] = "write"
    filesystem[str(bounds.workspace)] = "read" if active.turn.mode == "plan" else "write"
    for path in bounds.existing:
        if any(map(path.is_relative_to, (bounds.workspace, *SYSTEM_FOLDERS))):
            filesystem[str(path)] = "deny"
    return {"filesystem": filesystem}


def _shared_git_folder(workspace: Workspace) -> list[Path]:
    """The `.git` folder, if any, that holds a worktree's history and so must be readable."""
    if not (workspace.branch and workspace.directory):
        return []
    inside = Path(workspace.directory).expanduser().resolve()
    for folder in (inside, *inside.parents):
        if (folder / ".git").is_dir():
            return [folder / ".git"]
    return []


def _folders_beside(hidden: Sequence[Path]) -> Iterator[Path]:
    """The largest folders that hold nothing hidden."""
    hidden = [*hidden, *UNSHARED_FOLDERS]
    above = {parent for path in hidden for parent in path.parents}
    for parent in above:
        if not any(map(parent.is_relative_to, hidden)):
            for folder in filter(os.path.isdir, parent.glob("*")):
                if not (folder in above or folder in hidden or folder.is_symlink()):
                    yield folder


def _mcp_server(server: McpServer) -> dict[str, Any]:
    address: dict[str, Any] = (
        {"url": server.url, "http_headers": server.headers}
        if server.url
        else {"command": server.command, "args": server.args, "env": server.env}
    )
    return address | {"default_tools_approval_mode": "prompt"}
