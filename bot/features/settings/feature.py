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
            work.work,
        ),
        actions={models.USE_ANYWAY: models.use_anyway_button},
        services={catalogues.NAME: catalogues.fetch_wanted},
    )
