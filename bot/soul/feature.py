"""What this package adds to Roost."""

from bot.features import Feature
from bot.soul import changes

FEATURE = Feature(
    subjects={changes.NOTICE: changes.render_notice},
    instructions=(changes.instructions,),
    services=(changes.follow_purposes,),
)
