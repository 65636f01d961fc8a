"""Registers reflection's command, its kind of run and its timer."""

from bot.config import Config
from bot.features.reflection import reflecting, timer
from bot.kernel.feature import Feature
from store.run_kinds import REFLECTION


def build(config: Config) -> Feature:
    return Feature(
        commands=(reflecting.reflect,),
        kinds={REFLECTION: reflecting.KIND},
        services={timer.NAME: timer.serve},
    )
