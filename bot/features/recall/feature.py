"""The commands and the tool that look back."""

from bot.config import Config
from bot.features.recall import commands, tool
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(commands=(commands.threads, commands.search), tools=(tool.read_conversations,))
