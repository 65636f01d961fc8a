"""Anthropic's Claude Code, through claude-agent-sdk."""

from pathlib import Path

from bot.runtimes.coding import CodingRuntime
from bot.runtimes.driver import Driver

__all__ = ["ClaudeRuntime"]


class ClaudeRuntime(CodingRuntime):
    name = "claude"
    title = "Claude Code"
    library = "claude_agent_sdk"

    def _new_driver(self, home: Path) -> Driver:
        from bot.runtimes.claude.driver import ClaudeDriver

        return ClaudeDriver(self.setup, home)
