"""Registers the commands that choose a conversation's settings."""

from bot.config import Config
from bot.features.settings import catalogues, models, modes, work, workdirs
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(
            models.model,
            models.effort,
            modes.mode,
            models.runtime,
            workdirs.workdir,
            workdirs.worktree,
        ),
        actions={models.USE_ANYWAY: models.use_anyway_button},
        services={catalogues.NAME: catalogues.fetch_wanted},
    )


LATER_COMMANDS = Feature(commands=(work.work,))
"""Listed after the everyday commands, as a platform may put its last ones out of the way."""
