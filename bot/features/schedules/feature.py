"""Registers the automations' command, tools, kind of run and scheduler."""

from bot.config import Config
from bot.features.schedules import automation_runs, commands, scheduler, tools
from bot.features.schedules.automations import AUTOMATION
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.manage,),
        actions={"automation": commands.click, "save_automation": commands.save_form},
        tools=(tools.list_automations, tools.save_automation, tools.delete_automation),
        kinds={AUTOMATION: automation_runs.KIND},
        services={scheduler.NAME: scheduler.serve},
    )
