"""Registers what the agent is told of its surroundings."""

from bot.config import Config
from bot.features.surroundings import names
from bot.features.surroundings.commands import read_help, summary
from bot.features.surroundings.turn_lines import readers, surroundings, time_zones
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        tools=(read_help,),
        instructions=(readers, summary),
        turn_context=(surroundings, time_zones),
        services={names.PART: names.keep_names},
    )
