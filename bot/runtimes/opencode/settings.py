"""How an OpenCode process is configured."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bot.runtimes.driver import FOREVER_MS, ROOST_SERVER, missing_key
from bot.runtimes.protocol import McpServer, RuntimeFailure, Turn
from bot.runtimes.setup import Setup

SWITCHES = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_PURE": "1",
    "npm_config_offline": "true",  # It tries an npm install at every start.
}

UNKNOWN_PROVIDERS = (None, "openai-compatible")
GATEWAY = "gateway"
"""The provider for any OpenAI-compatible server, whose models OpenCode does not know."""

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
OWN_TOOLS = ("bash", "edit", "read", "glob", "grep", "webfetch", "external_directory")


def provider_of(setup: Setup) -> str:
    """OpenCode's name for the agent's provider. Fails if the agent has none, or no key."""
    if setup.provider in UNKNOWN_PROVIDERS:
        if setup.base_url:
            return GATEWAY
        raise RuntimeFailure(
            'OpenCode needs a provider. Set the agent\'s `provider` to "openai" or "anthropic", '
            "or give it a `base_url`."
        )
    if not setup.api_key and not setup.base_url:
        raise missing_key("OpenCode", setup.api_key_env or f"{setup.provider}_API_KEY".upper())
    return str(setup.provider)


def model_id(setup: Setup, model: str) -> str:
    """A model's name as `provider/model`, whether or not it was given with the provider."""
    prefix = f"{provider_of(setup)}/"
    return prefix + model.removeprefix(prefix)


def model_settings(setup: Setup, model: str | None) -> dict[str, Any]:
    """The part of OpenCode's config that names the provider, the key and the model."""
    provider = provider_of(setup)
    chosen = dict.fromkeys(("model", "small_model"), model_id(setup, model)) if model else {}
    model = model and model.removeprefix(f"{provider}/")
    options = {"apiKey": setup.api_key or "none"}
    if setup.base_url:
        options["baseURL"] = setup.base_url.rstrip("/")
        if provider == "anthropic":
            options["baseURL"] = options["baseURL"].removesuffix("/v1") + "/v1"
    definition: dict[str, Any] = {"options": options, "models": {model: {}} if model else {}}
    if provider == GATEWAY:
        if not model:
            raise RuntimeFailure("OpenCode needs the name of a model. Set the agent's `model`.")
        definition["npm"] = "@ai-sdk/openai-compatible"
        definition["models"][model] = {
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "variants": {effort: {"reasoningEffort": effort} for effort in EFFORTS}
            | {"default": {}},
        }
    return {
        "provider": {provider: definition},
        "enabled_providers": [provider],
        "autoupdate": False,
        "share": "disabled",
        **chosen,
    }


def turn_settings(
    turn: Turn, servers: Sequence[McpServer], instructions: Path, shell: Path
) -> dict[str, Any]:
    """The part of OpenCode's config that sets permissions, instructions and tools."""
    # The last rule that matches wins. Whatever asks is decided by Roost, for the turn's mode.
    permission = {
        "*": "deny",
        **dict.fromkeys(OWN_TOOLS, "ask" if turn.own_tools else "deny"),
        f"{ROOST_SERVER}_*": "allow",
        **{f"{server.name}_*": "ask" for server in turn.mcp_servers},
        "doom_loop": "allow",
        "invalid": "allow",
    }
    return {
        "permission": permission,
        "agent": {
            "plan": {"permission": {"edit": "deny", "bash": "deny"}},
            "title": {"disable": True},
        },
        "instructions": [str(instructions)],
        "mcp": {server.name: _mcp_server(server) for server in servers},
        "shell": str(shell),
        "experimental": {"continue_loop_on_deny": True},
        "tool_output": {"max_bytes": 500_000, "max_lines": 20_000},
        # These would run the workspace's programs unasked, or copy it.
        "formatter": False,
        "lsp": False,
        "snapshot": False,
    }


def _mcp_server(server: McpServer) -> dict[str, Any]:
    address: dict[str, Any] = (
        {"type": "remote", "url": server.url, "headers": server.headers, "oauth": False}
        if server.url
        else {"type": "local", "command": [server.command, *server.args], "environment": server.env}
    )
    return address | ({"timeout": FOREVER_MS} if server.name == ROOST_SERVER else {})
