"""Discord, through discord.py."""

from platforms.discord.platform import DiscordPlatform

__all__ = ["DiscordPlatform"]
