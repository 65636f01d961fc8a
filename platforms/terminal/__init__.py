"""Chat in a terminal or through a pipe: one person, one channel."""

from platforms.terminal.platform import TerminalPlatform
from platforms.terminal.transcript import YOU

__all__ = ["YOU", "TerminalPlatform"]
