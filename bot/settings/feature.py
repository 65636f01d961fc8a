"""What this package adds to Roost."""

from bot.features import Feature
from bot.settings import catalogues, models, modes, places

FEATURE = Feature(
    commands=(
        models.model,
        models.effort,
        modes.mode,
        models.runtime,
        places.workdir,
        places.worktree,
    ),
    actions={models.INSIST: models.insist_button},
    services=(catalogues.fetch_wanted,),
)
