"""Registers the question to the owners, its controls, and what `status` says of it."""

from bot.config import Config
from bot.features.note_home import answering, asking
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        actions={asking.ASK: answering.ask_button, asking.ANSWER: answering.choose},
        status_lines=(asking.status_lines,),
        status_buttons=(asking.status_buttons,),
        services={asking.NAME: asking.serve},
    )
