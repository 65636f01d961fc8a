"""What this package adds to Roost."""

from bot.config import Config
from bot.features.reflection import reflecting
from bot.features.schedules import automation_runs, commands, scheduler, tools
from bot.features.schedules.automations import AUTOMATION
from bot.kernel.feature import Feature
from store.reflections import REFLECTION


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.reflect, commands.manage),
        actions={"automation": commands.click, "save_automation": commands.save_form},
        tools=(tools.list_automations, tools.save_automation, tools.delete_automation),
        kinds={REFLECTION: reflecting.KIND, AUTOMATION: automation_runs.KIND},
        services={"the scheduler": scheduler.serve},
    )
