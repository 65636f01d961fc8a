"""Registers the import of history, and the check of a DM's access to channels."""

from bot.config import Config
from bot.features.history import importing, progress
from bot.kernel.access import dm_check
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        services={importing.PART: importing.import_history, dm_check.PART: dm_check.check_access},
        status_lines=(progress.status_lines,),
    )
