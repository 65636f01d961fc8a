"""Registers the import of history."""

from bot.config import Config
from bot.features.history import importing, progress
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        services={importing.PART: importing.import_history},
        status_lines=(progress.status_lines,),
    )
