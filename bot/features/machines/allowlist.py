"""What a machine's operator lends: these runtimes, in these directories, and no others."""

import asyncio
import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from bot.config import Config
from bot.kernel.runtime_pool import build, settings_for, setup_for
from bot.runtimes.protocol import Runtime, RuntimeFailure, Turn, Workspace
from bot.runtimes.remote import wire
from bot.runtimes.workspace import Folders


def installed_runtimes() -> list[str]:
    """The coding runtimes that this machine has all it needs for."""
    present = {
        "codex": find_spec("codex_cli_bin"),
        "claude": find_spec("claude_agent_sdk"),
        "opencode": find_spec("acp") and shutil.which("opencode"),
    }
    return [name for name, found in present.items() if found]


class Allowlist:
    """Checks the bot's requests against what is offered, and builds the runtimes for them.

    Each runtime takes its model server, key and MCP servers from the machine's own config. `bot` is
    the bot's address, which keeps its audiences apart from another bot's and from this machine's
    own.
    """

    def __init__(
        self, config: Config, bot: str, runtimes: Sequence[str], directories: Sequence[Path]
    ) -> None:
        self._config = config
        self._bot = bot
        self._directories = list(dict.fromkeys(path.resolve() for path in directories))
        self._setups = {name: setup_for(config, self._local_agent(name), name) for name in runtimes}
        self._built: dict[tuple[str, str], Runtime] = {}
        self.folders = Folders(self._setups[runtimes[0]])

    @property
    def offer(self) -> wire.Offer:
        return wire.Offer(
            runtimes={name: self.runtime("", name).abilities for name in self._setups},
            directories=tuple(map(str, self._directories)),
        )

    def runtime(self, agent: str, name: str) -> Runtime:
        if name not in self._setups:
            raise RuntimeFailure(
                f"This machine does not offer the runtime {name}. "
                f"Choose one with `runtime`: {', '.join(self._setups)}."
            )
        if (agent, name) not in self._built:
            self._built[agent, name] = build(name, self._setups[name])
        return self._built[agent, name]

    def turn(self, turn: Turn, runtime: str) -> Turn:
        """Adapt a turn to this machine. No MCP server that the bot names is ever started."""
        own = settings_for(self._config, self._local_agent(runtime), runtime)
        local = {
            "workspace": self.workspace(turn.workspace),
            "model": turn.model or own.model,
            "mcp_servers": own.mcp_servers if turn.own_tools else (),
        }
        return turn.model_copy(update=local)

    def workspace(self, workspace: Workspace) -> Workspace:
        """A workspace as it is here. Refuses an unlisted folder without saying if it exists."""
        try:
            path = (self._directories[0] / Path(workspace.directory or "").expanduser()).resolve()
        except (OSError, RuntimeError, ValueError):
            path = None
        if path is None or not any(map(path.is_relative_to, self._directories)):
            raise RuntimeFailure(
                f"This machine does not offer the folder {workspace.directory}. "
                f"Choose one with `workdir`: {', '.join(map(str, self._directories))}."
            )
        local = {"audience": f"{workspace.audience}@{self._bot}", "directory": str(path)}
        return workspace.model_copy(update=local)

    async def aclose(self) -> None:
        await asyncio.gather(*(runtime.close() for runtime in self._built.values()))

    def _local_agent(self, runtime: str) -> str:
        """The agent, in this machine's config, whose settings and login a runtime takes."""
        agents = self._config.agents
        return next((key for key in agents if agents[key].runtime == runtime), next(iter(agents)))
