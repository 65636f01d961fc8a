"""What this package adds to Roost."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from bot.features import Feature
from bot.machines import access, commands
from bot.roost import Roost

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


def _routes(roost: Roost) -> list[RouteDef]:
    from aiohttp import web

    from bot.machines import gate, wire

    return [web.get(wire.ROUTE, partial(gate.admit, roost), allow_head=False)]


FEATURE = Feature(
    commands=(commands.machine,),
    actions=commands.ACTIONS,
    checks=(access.bar,),
    approvers=(access.approvers,),
    routes=(_routes,),
)
