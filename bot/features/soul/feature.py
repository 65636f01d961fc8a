"""Registers the commands, controls and tools of the soul and memory."""

from bot.config import Config
from bot.features.soul import changes, memory, memory_command, soul_command, tools
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(soul_command.soul, memory_command.memory),
        actions={
            "save_soul": soul_command.save_form,
            "undo_soul": soul_command.undo,
            "more_memory": memory_command.more_button,
            "delete_memory": memory_command.delete,
            "restore_memory": memory_command.restore_button,
        },
        tools=(tools.read_soul, tools.update_soul, tools.remember, tools.forget),
        subjects={changes.NOTICE: changes.render_notice},
        instructions=(changes.instructions, memory.instructions),
        services={"following the agents' purposes": changes.follow_purposes},
    )
