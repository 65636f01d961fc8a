"""Registers the daily erasing, where the config wants it."""

from bot.config import Config
from bot.features.retention.expiring import keep_expiring
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(services={"retention": keep_expiring} if config.retention else {})
