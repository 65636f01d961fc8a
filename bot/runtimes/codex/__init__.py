"""OpenAI's Codex, through its app-server protocol."""

from pathlib import Path

from bot.runtimes.codex.account import login
from bot.runtimes.codex.worker import CodexWorker
from bot.runtimes.coding import CodingRuntime

__all__ = ["CodexRuntime", "login"]


class CodexRuntime(CodingRuntime):
    name = "codex"
    title = CodexWorker.title
    library = "codex_cli_bin"

    def _worker(self, home: Path) -> CodexWorker:
        return CodexWorker(self.setup, home)
