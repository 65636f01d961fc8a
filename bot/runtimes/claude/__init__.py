"""Anthropic's Claude Code, through claude-agent-sdk."""

from pathlib import Path

from bot.runtimes.coding import CodingRuntime
from bot.runtimes.worker import Worker

__all__ = ["ClaudeRuntime"]


class ClaudeRuntime(CodingRuntime):
    name = "claude"
    title = "Claude Code"
    library = "claude_agent_sdk"

    def _worker(self, home: Path) -> Worker:
        from bot.runtimes.claude.worker import ClaudeWorker

        return ClaudeWorker(self.setup, home)
