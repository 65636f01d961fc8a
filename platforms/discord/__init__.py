"""Discord, through discord.py."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "DiscordPlatform":
        raise AttributeError(name)
    from platforms.discord.platform import DiscordPlatform

    return DiscordPlatform
