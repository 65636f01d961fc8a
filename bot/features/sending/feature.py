"""Registers the tool that sends a message elsewhere."""

from bot.config import Config
from bot.features.sending import tool
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(tools=(tool.send_message,))
