"""Each agent's runtimes, imported and built when first needed."""

from __future__ import annotations

import asyncio
import importlib
from typing import TYPE_CHECKING

from bot.config import AgentConfig, Config
from bot.config.problems import Problems
from bot.config.providers import choose_model, fallback_settings
from bot.kernel.choices import CODING_RUNTIMES
from bot.runtimes.mcp.clients import McpClients
from bot.runtimes.mcp.servers import Servers
from bot.runtimes.protocol import Runtime, Workspace
from bot.runtimes.setup import Fallback, Setup
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.remote.remote_runtime import MachineLink, RemoteRuntime
    from bot.runtimes.worktrees import Worktree

FOLDER = "agents"
CLASSES = {
    "api": "ApiRuntime",
    "codex": "CodexRuntime",
    "claude": "ClaudeRuntime",
    "opencode": "OpenCodeRuntime",
    "demo": "DemoRuntime",
}


def build(name: str, setup: Setup) -> Runtime:
    """Import a runtime's package and build it. Its heavy libraries load later."""
    module = importlib.import_module(f"bot.runtimes.{name}")
    runtime: Runtime = getattr(module, CLASSES[name])(setup)
    return runtime


def settings_for(config: Config, agent: str, runtime: str) -> AgentConfig:
    """The model settings for an agent on a runtime.

    The agent's own apply only to its configured runtime. Any other takes the environment's.
    """
    configured = config.agents[agent]
    if runtime == configured.runtime:
        return configured
    bare = AgentConfig.model_validate({"name": configured.name, "runtime": runtime})
    return choose_model(bare, agent, config.env, Problems())


def setup_for(config: Config, agent: str, runtime: str) -> Setup:
    return _setup(config, agent, settings_for(config, agent, runtime))


def _setup(config: Config, agent: str, settings: AgentConfig) -> Setup:
    fallback = None
    if other := fallback_settings(settings):
        fallback = Fallback(_setup(config, agent, other), str(other.model), other.effort)
    return Setup(
        root=config.data_dir / FOLDER,
        agent=agent,
        provider=settings.provider,
        base_url=settings.base_url,
        api_key=config.api_key(settings),
        api_key_env=settings.api_key_env,
        protected=config.protected,
        shares_sessions=bool(config.database_url),
        aws={name: value for name, value in config.env.items() if name.startswith("AWS_")},
        max_output_tokens=settings.max_output_tokens,
        fallback=fallback,
    )


class Runtimes:
    """Hands out each agent's runtimes, here or on a connected machine."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._built: dict[tuple[str, str], Runtime] = {}
        self._replaced: list[Runtime] = []
        """Those that were built from an earlier config. A run may still be using one."""
        self.mcp = McpClients()
        self.links: dict[str, MachineLink] = {}
        """The machines that are connected to this process, by name."""

    def get(self, agent: str, name: str, machine: str | None = None) -> Runtime:
        if machine:
            return self._remote(agent, name, machine)
        if (agent, name) not in self._built:
            if name in CODING_RUNTIMES:
                # A sandbox can cover only what exists when it starts.
                for folder in self._config.protected_folders:
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._built[agent, name] = build(name, setup_for(self._config, agent, name))
        return self._built[agent, name]

    def mcp_pool(self, agent: str) -> Servers:
        if agent not in self.mcp.pools:
            self.mcp.pools[agent] = Servers(Folders(Setup(self._config.data_dir / FOLDER, agent)))
        return self.mcp.pools[agent]

    def reconfigure(self, config: Config) -> None:
        """Take a new config. Each runtime whose setup it changes is built anew when next needed."""
        for agent, name in list(self._built):
            if setup_for(config, agent, name) != setup_for(self._config, agent, name):
                self._replaced.append(self._built.pop((agent, name)))
        self._config = config

    async def worktrees(
        self, agent: str, workspace: Workspace, machine: str | None = None
    ) -> list[Worktree]:
        name = self._config.agents[agent].runtime
        if machine:
            return await self._remote(agent, name, machine).worktrees(workspace)
        return await Folders(setup_for(self._config, agent, name)).worktrees(workspace)

    async def warm(self) -> None:
        """Load the libraries of each agent's own runtime, so that no first turn waits for them."""
        for agent, settings in self._config.agents.items():
            if warm := getattr(self.get(agent, settings.runtime), "warm", None):
                await warm()

    async def close_idle(self, agent: str, name: str) -> None:
        """End the processes that a coding runtime keeps between turns, with its files open."""
        for runtime in (self._built.get((agent, name)), *self._replaced):
            if close_idle := getattr(runtime, "close_idle", None):
                await close_idle()

    async def aclose(self) -> None:
        runtimes = (*self._built.values(), *self._replaced)
        await asyncio.gather(self.mcp.close(), *(runtime.close() for runtime in runtimes))

    def _remote(self, agent: str, name: str, machine: str) -> RemoteRuntime:
        from bot.runtimes.remote.remote_runtime import RemoteRuntime

        return RemoteRuntime(self.links, machine, agent, name)
