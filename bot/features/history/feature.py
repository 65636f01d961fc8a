"""Registers the import of history, and the check of a DM's access to channels."""

from bot.config import Config
from bot.features.history import access, importing, progress
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        services={importing.PART: importing.import_history, access.PART: access.check_access},
        status_lines=(progress.status_lines,),
    )
