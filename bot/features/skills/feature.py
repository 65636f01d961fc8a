"""Registers the skills' tools, command and section of the prompt."""

from bot.config import Config
from bot.features.skills import command, library, tools, uploads
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(command.skills_command,),
        tools=(tools.read_skill, tools.save_skill),
        instructions=(library.instructions,),
        problems=(lambda tx, agent: library.in_folders(agent.config.skills).problems,),
        on_message=(uploads.notice,),
        services={uploads.PART: uploads.serve},
    )
