"""Registers the writing of summaries."""

from bot.config import Config
from bot.features.summaries import writing
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(services={writing.PART: writing.keep_summarising})
