"""Carries out an owner's answer: the note goes to one home, and the config file says the rest."""

import asyncio

from bot.base.refusal import Refusal
from bot.base.wording import fenced, listed, literal
from bot.config import ConfigError
from bot.features.note_home import asking
from bot.kernel.access import reach
from bot.kernel.agents import Agent, audience_of
from bot.kernel.call import EXPIRED, Call, answer
from platforms.content import Later, Post, Private, Response
from platforms.ids import ChannelId
from store.engine.transaction import Transaction
from store.reach import NOTE


def ask_button(call: Call) -> Response:
    return Private(asking.question(call.tx, _held_agent(call, call.text)))


def choose(call: Call) -> Response:
    """Give the note to the home that was picked from the menu, or by the button to them all."""
    agent_id, offered, *_ = [*call.text.split(":"), ""]
    agent, roost = _held_agent(call, agent_id), call.roost
    homes = agent.config.home
    if offered != asking.homes_digest(agent):
        again = asking.question(call.tx, agent)
        text = f"The homes have changed, so nothing was done.\n\n{again.text}"
        return Private(Post(text, buttons=again.buttons, menus=again.menus))
    if call.value and call.value not in homes:
        raise Refusal(EXPIRED)
    only = ChannelId(call.value) if call.value else None
    audience = audience_of(only) if only else agent.main_audience
    names = [asking.name_of(call.tx, agent, home) for home in ([only] if only else homes)]
    done = f"{agent.name}'s {asking.HELD} now belong to {listed(names or ['its DMs'])}."

    async def apply() -> Private:
        readers: tuple[ChannelId, ...] = ()
        if not only:
            await reach.refresh_viewers(roost, [*map(audience_of, homes[1:])], reach.PATIENCE)
            readers = await roost.db.read(_to_publish_to, agent)
        is_as_written = only in (None, *homes[:1]) and readers == agent.config.publish.get(NOTE, ())
        by_hand = "" if is_as_written else await _save(call, agent, only, readers)
        await roost.db.write(asking.settle, agent, audience)
        if by_hand or is_as_written:
            return answer(by_hand or literal(done))
        try:
            await roost.reload()
        except ConfigError as error:
            raise Refusal(
                "Your answer is in the config file, but cannot be applied yet. Fix this, and then "
                f"use {call.slash('reload')}.\n\n{fenced(str(error))}"
            ) from None
        copies = " Change any copy that a worker or a standby has." * bool(
            roost.config.database_url
        )
        return answer(f"{literal(done)} The config file now says so.{copies}")

    return Later(apply)


def _held_agent(call: Call, agent_id: str) -> Agent:
    agent = call.owned_agent(agent_id, "decide that")
    if not agent.is_note_held(call.tx):
        raise Refusal("That has been settled. To let another channel read the note, use `publish`.")
    return agent


def _to_publish_to(tx: Transaction, agent: Agent) -> tuple[ChannelId, ...]:
    """The channels that the note is published to, and the homes that cannot read main."""
    others, main = agent.config.home[1:], agent.main_audience
    cut_off = (home for home in others if not asking.may_read(tx, audience_of(home), main))
    return tuple(dict.fromkeys((*agent.config.publish.get(NOTE, ()), *cut_off)))


async def _save(
    call: Call, agent: Agent, first: ChannelId | None, readers: tuple[ChannelId, ...]
) -> str:
    """Write the answer to the config file. Returns what to do by hand, if it cannot be written."""
    from bot.config.editing import NotSaved, place_note

    try:
        await asyncio.to_thread(place_note, call.roost.config, agent.key, first, readers)
    except NotSaved as error:
        return (
            f"Your answer is recorded, but {error}. To finish, put this under "
            f"`[agents.{agent.key}]`, in place of the same keys there, and then use "
            f"{call.slash('reload')}:\n\n{fenced(error.line)}"
        )
    except ConfigError as error:
        raise Refusal(
            f"Nothing has changed. Fix the config file first.\n\n{fenced(str(error))}"
        ) from None
    return ""
