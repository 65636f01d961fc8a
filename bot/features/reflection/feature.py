"""Registers reflection."""

from bot.config import Config
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    """Empty until the wiring lists it. Schedules registers reflection's parts meanwhile."""
    return Feature()
