"""OpenCode, through the Agent Client Protocol."""

from pathlib import Path

from bot.runtimes.coding import CodingRuntime
from bot.runtimes.opencode.settings import UNKNOWN_PROVIDERS
from bot.runtimes.protocol import Abilities
from bot.runtimes.setup import Setup
from bot.runtimes.worker import Worker

__all__ = ["OpenCodeRuntime"]


class OpenCodeRuntime(CodingRuntime):
    name = "opencode"
    title = "OpenCode"
    library = "acp"

    def __init__(self, setup: Setup, **timing: float) -> None:
        super().__init__(setup, **timing)
        # OpenCode compacts in time only for models whose window it knows.
        self.abilities = Abilities(
            steers=True, keeps_context=setup.provider not in UNKNOWN_PROVIDERS
        )

    def _worker(self, home: Path) -> Worker:
        from bot.runtimes.opencode.worker import OpenCodeWorker

        return OpenCodeWorker(self.setup, home)
