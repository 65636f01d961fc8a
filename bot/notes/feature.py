"""What this package adds to Roost."""

from bot.features import Feature
from bot.notes import tools

FEATURE = Feature(
    tools=(
        tools.read_note,
        tools.patch_note,
        tools.note_history,
        tools.read_note_revision,
        tools.restore_note,
    ),
    instructions=(tools.standing_instructions,),
)
