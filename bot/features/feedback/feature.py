"""Registers the `feedback` command, and the question that follows a 👎."""

from bot.config import Config
from bot.features.feedback import command, comments
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(command.feedback,),
        on_reaction=(comments.offer,),
        personal_actions={
            comments.OPEN: comments.open_form,
            comments.SAVE: comments.save_form,
            comments.SHARE: comments.share_button,
        },
        dashboard_sections=(command.dashboard_section,),
        turn_context=(comments.for_next_turn,),
    )
