"""Registers `block` and `unblock`, and keeps a blocked person's work from running."""

from bot.config import Config
from bot.features.blocking import blocking
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(commands=(blocking.block, blocking.unblock), checks=(blocking.check,))
