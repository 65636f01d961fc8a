"""The MCP feature: the servers' tools, their checks, sign-in and standing approvals."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from bot.config import Config
from bot.features.mcp import checks, commands, personal_tools, sign_in, tools
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost

if TYPE_CHECKING:
    from aiohttp.web import RouteDef


def build(config: Config) -> Feature:
    return Feature(
        commands=(commands.tools, sign_in.connect),
        actions={
            tools.ALWAYS_ALLOW: commands.always_button,
            personal_tools.ALWAYS_ALLOW: commands.always_mine_button,
            commands.TAKE_BACK: commands.take_back_menu,
            commands.SIGN_OUT: commands.sign_out_menu,
            sign_in.GET_LINK: sign_in.connect.handler,
            sign_in.PASTE: sign_in.paste_button,
            sign_in.SUBMIT: sign_in.submit_form,
        },
        tool_sources=(tools.tools_for,),
        preparations=(checks.wait_for_first_listings,),
        problems=(checks.problems,),
        routes=(_routes,),
        services={checks.PART: checks.watch},
    )


def _routes(roost: Roost) -> list[RouteDef]:
    from aiohttp import web

    return [web.get(sign_in.ROUTE, partial(sign_in.callback, roost), allow_head=False)]
