"""What this package adds to Roost."""

from bot.config import Config
from bot.features.settings import catalogues, models, modes, workdirs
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
        actions={models.INSIST: models.insist_button},
        services={"listing models": catalogues.fetch_wanted},
    )
