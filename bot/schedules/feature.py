"""What this package adds to Roost."""

from bot.features import Feature
from bot.schedules import automation_runs, commands, reflection, scheduler, tools
from bot.schedules.automations import AUTOMATION
from store.reflections import REFLECTION

FEATURE = Feature(
    commands=(commands.reflect, commands.manage),
    actions={"automation": commands.click, "save_automation": commands.save_form},
    tools=(tools.list_automations, tools.save_automation, tools.delete_automation),
    kinds={REFLECTION: reflection.KIND, AUTOMATION: automation_runs.KIND},
    services=(scheduler.serve,),
)
