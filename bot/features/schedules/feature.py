"""Registers the automations' command, tools, kinds of run, scheduler and triggers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bot.config import Config
from bot.features.schedules import (
    automation_runs,
    commands,
    scheduler,
    tools,
    triggered_runs,
    triggers,
)
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost
from store.run_kinds import AUTOMATION, TRIGGER

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


def _routes(roost: Roost) -> list[RouteDef]:
    from bot.features.schedules import webhooks

    return webhooks.routes(roost)


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.manage,),
        actions=commands.ACTIONS,
        tools=(
            tools.list_automations,
            tools.save_automation,
            tools.delete_automation,
            triggered_runs.read_event,
        ),
        kinds={AUTOMATION: automation_runs.KIND, TRIGGER: triggered_runs.KIND},
        on_message=(triggers.on_message,),
        routes=(_routes,),
        services={scheduler.NAME: scheduler.serve},
    )
