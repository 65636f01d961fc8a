"""Registers the welcome, where the config wants it."""

from bot.config import Config
from bot.features.welcome.welcome import welcome
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(services={"the welcome": welcome} if config.welcome else {})
