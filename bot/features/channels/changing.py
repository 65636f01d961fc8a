"""Adds or removes a channel: writes it to the config file, which is the one truth, and reloads."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import fenced, literal
from bot.config import ConfigError
from bot.kernel.access.directory import can_see
from bot.kernel.agents import Agent
from bot.kernel.call import Call, answer
from platforms.content import Later, Private, Response
from platforms.ids import ChannelId

if TYPE_CHECKING:
    from bot.config.editing import ChannelList

JOIN_SECONDS = 10
CHANGE_THEM = "change its channels"


def add_button(call: Call) -> Response:
    kind, agent_id, written = call.text.split(":", 2)
    agent = call.owned_agent(agent_id, CHANGE_THEM)
    channel = ChannelId(written)
    key: ChannelList = "home" if kind == "home" else "guest"
    if key == "guest" and agent.config.guest == "all":
        key = "reads"  # Naming it anywhere configures its workspace or server, and it then joins.

    async def add() -> Private:
        if not await can_see(call.roost, call.platform, channel.native, call.caller.id.native):
            raise Refusal("You can add only a channel that you can see yourself.", FORBIDDEN)
        name = f"#{literal(await call.platform.name_of(channel.native))}"
        resident = call.roost.agents.in_channel(channel.platform, channel.native)
        if resident and call.roost.agents.is_listed(channel.platform, channel.native):
            raise Refusal(
                f"{literal(resident.name)} already works in {name}. To change that, first remove "
                f"it with {call.slash('channels')} there."
            )
        await _save(call, agent, key, channel, adding=True)
        if key == "reads":
            with suppress(TimeoutError):
                async with asyncio.timeout(JOIN_SECONDS):
                    place = (channel.platform, channel.native)
                    await call.roost.db.until(lambda tx: call.roost.agents.in_channel(*place))
        who = literal(agent.name)
        done = (
            f"{name} is now a home of {who}."
            if key == "home"
            else f"{who} now answers mentions in {name}."
        )
        return answer(f"{done} It does not answer what was said before now.{_about_workers(call)}")

    return Later(add)


def remove_menu(call: Call) -> Response:
    agent = call.owned_agent(call.text, CHANGE_THEM)
    channel = ChannelId(call.value)
    who = literal(agent.name)
    if channel not in (*agent.config.home, *agent.config.listed_guest):
        raise Refusal(f"{who} has already left that channel.")
    if agent.config.home == (channel,):
        raise Refusal(f"That is {who}'s only home, where its note is. Add another home first.")
    key: ChannelList = "home" if channel in agent.config.home else "guest"

    async def remove() -> Private:
        await _save(call, agent, key, channel, adding=False)
        done = (
            f"{who} no longer answers there. It still reads the channel, which is in its `reads`."
            if channel in agent.config.reads
            else f"{who} no longer reads or answers there. What it has read so far is kept."
        )
        if agent.config.guest == "all":
            done = f"It is no longer a home. While the bot is in it, {who} answers mentions there."
        return answer(done + _about_workers(call))

    return Later(remove)


def _about_workers(call: Call) -> str:
    if not call.roost.config.database_url:
        return ""
    return "\n\nIf a worker or a standby has its own copy of the config file, change that too."


async def _save(
    call: Call, agent: Agent, key: "ChannelList", channel: ChannelId, *, adding: bool
) -> None:
    from bot.config.editing import NotSaved, add_channel, remove_channel

    edit = add_channel if adding else remove_channel
    try:
        await asyncio.to_thread(edit, call.roost.config, agent.key, key, channel)
    except NotSaved as error:
        raise Refusal(
            f"Nothing has changed, since {error}. Put this line under `[agents.{agent.key}]`, in "
            f"place of any `{key}` there, and then use {call.slash('reload')}:\n\n"
            + fenced(error.line)
        ) from None
    except ConfigError as error:
        raise Refusal(
            f"Nothing has changed. Fix the config file first.\n\n{fenced(str(error))}"
        ) from None
    try:
        await call.roost.reload()
    except ConfigError as error:
        raise Refusal(
            "The change is in the config file, but cannot be applied yet. Fix this, and then use "
            f"{call.slash('reload')}.\n\n{fenced(str(error))}"
        ) from None
