"""One Codex login for an agent, shared by the homes of all its audiences."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from bot.runtimes.codex.server import AppServer, RpcError
from bot.runtimes.codex.settings import LOGIN_FILE
from bot.runtimes.coding import agent_home, require_extra
from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.setup import Setup

LOGIN_FAILED = (
    "The Codex login did not succeed. Device codes must be enabled in ChatGPT's security "
    "settings, or by the workspace's admin; an API key works without that."
)


async def login(
    setup: Setup, *, api_key: str | None = None, show_code: Callable[[str, str], None] | None = None
) -> None:
    """Log in with `api_key`, or else by device code, calling `show_code(url, code)`.

    Returns once the login is saved, or raises `RuntimeFailure`.
    """
    api_key = api_key and api_key.strip()
    if not api_key and not show_code:
        raise RuntimeFailure("The API key is empty. Give a key, or log in with a device code.")
    await require_extra("codex", "Codex", "codex_cli_bin")
    server = await AppServer.start(setup, agent_home(setup, "codex"))
    try:
        await server.initialize()
        if api_key:
            await server.request("account/login/start", type="apiKey", apiKey=api_key)
        elif show_code:
            started = await server.request("account/login/start", type="chatgptDeviceCode")
            show_code(started["verificationUrl"], started["userCode"])
        while (message := await server.receive())["method"] != "account/login/completed":
            pass
    except (RpcError, ConnectionError):
        raise RuntimeFailure(LOGIN_FAILED) from None
    finally:
        await server.close()
    if not message["params"]["success"]:
        raise RuntimeFailure(LOGIN_FAILED)


def share_login(setup: Setup, home: Path) -> None:
    """Link the agent's saved login into a home, or fail if there is no way to authenticate.

    A copy would go stale: Codex rewrites the file when it renews a single-use token.
    """
    saved = agent_home(setup, "codex") / LOGIN_FILE
    if saved.exists():
        with contextlib.suppress(FileExistsError):
            # Relative, so that it survives a move of the data folder.
            (home / LOGIN_FILE).symlink_to(os.path.relpath(saved, home))
    elif not setup.api_key and not setup.base_url:
        raise RuntimeFailure(
            f"Codex is not logged in. Run `roost login --agent {setup.agent}`, "
            f"or set {setup.api_key_env or 'OPENAI_API_KEY'} and restart Roost."
        )
