"""OpenCode, through the Agent Client Protocol."""

from pathlib import Path

from bot.runtimes.coding import CodingRuntime
from bot.runtimes.driver import Driver
from bot.runtimes.opencode.settings import UNKNOWN_PROVIDERS
from bot.runtimes.protocol import Abilities
from bot.runtimes.setup import Setup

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

    def _new_driver(self, home: Path) -> Driver:
        from bot.runtimes.opencode.driver import OpenCodeDriver

        return OpenCodeDriver(self.setup, home)
