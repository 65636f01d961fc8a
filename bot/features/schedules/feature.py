"""Registers the automations' command, tools, kinds of run, scheduler and triggers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bot.config import Config
from bot.features.schedules import (
    automation_runs,
    commands,
    follow_up_runs,
    scheduler,
    state,
    tools,
    triggered_runs,
    triggers,
)
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost
from store.run_kinds import AUTOMATION, FOLLOW_UP, TRIGGER, WATCH

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


def _routes(roost: Roost) -> list[RouteDef]:
    from bot.features.schedules import webhooks

    return webhooks.routes(roost)


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.manage,),
        actions=commands.ACTIONS | {follow_up_runs.CANCEL: follow_up_runs.cancel},
        tools=(
            tools.list_automations,
            tools.save_automation,
            tools.delete_automation,
            triggered_runs.read_event,
            state.save_state,
            follow_up_runs.follow_up,
        ),
        kinds={
            AUTOMATION: automation_runs.KIND,
            TRIGGER: triggered_runs.KIND,
            FOLLOW_UP: follow_up_runs.TIMED,
            WATCH: follow_up_runs.WOKEN_BY_REPLIES,
        },
        turn_context=(follow_up_runs.turn_context,),
        on_message=(triggers.on_message,),
        routes=(_routes,),
        services={scheduler.NAME: scheduler.serve},
    )
