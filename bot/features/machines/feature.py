"""The machines feature: its command, its checks on runs, and the route that machines dial."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from bot.config import Config
from bot.features.machines import access, commands
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


def _routes(roost: Roost) -> list[RouteDef]:
    from aiohttp import web

    from bot.features.machines import endpoint
    from bot.runtimes.remote import wire

    return [web.get(wire.ROUTE, partial(endpoint.admit, roost), allow_head=False)]


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.machine,),
        actions=commands.ACTIONS,
        checks=(access.refusal_for,),
        approvers=(access.approvers,),
        routes=(_routes,),
    )
