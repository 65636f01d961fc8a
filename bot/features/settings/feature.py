"""What this package adds to Roost."""

from bot.features.settings import catalogues, models, modes, workdirs
from bot.kernel.feature import Feature

FEATURE = Feature(
    commands=(
        models.model,
        models.effort,
        modes.mode,
        models.runtime,
        workdirs.workdir,
        workdirs.worktree,
    ),
    actions={models.INSIST: models.insist_button},
    services=(catalogues.fetch_wanted,),
)
