"""OpenAI's Codex, through its app-server protocol."""

from pathlib import Path

from bot.runtimes.codex.account import login
from bot.runtimes.codex.driver import CodexDriver
from bot.runtimes.coding import CodingRuntime

__all__ = ["CodexRuntime", "login"]


class CodexRuntime(CodingRuntime):
    name = "codex"
    title = CodexDriver.title
    library = "codex_cli_bin"

    def _new_driver(self, home: Path) -> CodexDriver:
        return CodexDriver(self.setup, home)
