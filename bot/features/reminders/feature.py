"""Registers the reminders' command, tools, buttons and timer."""

from bot.config import Config
from bot.features.reminders import command, firing, tools
from bot.features.reminders.reminders import CANCEL
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(command.remind,),
        actions={
            CANCEL: command.cancel_control,
            firing.DONE: firing.done_button,
            firing.SNOOZE: firing.snooze_button,
        },
        tools=(tools.remind, tools.list_reminders, tools.cancel_reminder),
        subjects={firing.SUBJECT: firing.render},
        services={firing.NAME: firing.serve},
    )
