"""Offers owners a channel that no agent has, when the bot is invited to it or mentioned in it.

Nothing that was said there is read or stored until an owner accepts.
"""

from collections.abc import Sequence
from datetime import timedelta

from bot.base.wording import counted, literal
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.roost import Roost
from platforms.content import Button, Post
from platforms.events import Person
from platforms.ids import ChannelId, PersonId
from platforms.protocol import Platform
from store import outbox, receipts
from store.database import Transaction

ADD = "add_channel"


async def offer(roost: Roost, platform: Platform, channel: str, by: Person | None) -> None:
    """DM an owner who asked, at most once an hour.

    If anyone else asked, they get one hint, and each owner who can see the channel one offer.
    """
    id = ChannelId.of(platform.name, channel)
    name = literal(await platform.name_of(channel))
    asker = PersonId.of(platform.name, by.id) if by else None
    own = [agent for agent in roost.agents if by and agent.caller(platform.name, by).owner]
    if asker and own:
        hour = f"{roost.clock.now():%F %H}"
        await roost.db.write(_offer_once, id, name, asker, own, hour)
        return

    owners: dict[PersonId, list[Agent]] = {}
    for agent in roost.agents:
        for owner in agent.config.owners:
            if owner.platform == platform.name and not owner.is_role:
                owners.setdefault(owner, []).append(agent)
    for owner, agents in owners.items():
        was_offered = await roost.db.read(receipts.exists, _receipt(id, owner, "ever"))
        if not was_offered and await platform.can_see(channel, owner.native):
            await roost.db.write(_offer_once, id, name, owner, agents, "ever")
    if asker and by and not by.external:
        await roost.db.write(_hint_once, roost, id, name, asker)


def _receipt(channel: ChannelId, person: PersonId, occasion: str) -> str:
    return f"channel-offer:{channel}:{person}:{occasion}"


def _offer_once(
    tx: Transaction,
    channel: ChannelId,
    name: str,
    owner: PersonId,
    agents: Sequence[Agent],
    occasion: str,
) -> None:
    if receipts.first_time(tx, _receipt(channel, owner, occasion)):
        receipts.first_time(tx, _receipt(channel, owner, "ever"))
        for agent in agents:
            payload = posts.payload(_offer_of(agent, channel, name))
            outbox.want_dm(tx, agent.id, owner, posts.FIXED, payload)


def _hint_once(
    tx: Transaction, roost: Roost, channel: ChannelId, name: str, person: PersonId
) -> None:
    if receipts.first_time(tx, _receipt(channel, person, "hint")):
        hint = (
            f"I don't answer in #{name} yet, and have read nothing there. "
            "One of my owners can add the channel by mentioning me in it."
        )
        posts.tell(tx, next(iter(roost.agents)), person, hint)


def _offer_of(agent: Agent, channel: ChannelId, name: str) -> Post:
    who = literal(agent.name)
    text = (
        f"I was asked into **#{name}**, which has no agent. Should **{who}** work there?\n\n"
        f"- **Answer mentions here:** {who} reads #{name}, and answers when it is mentioned. It "
        f"shows nothing there from its homes or its note.\n"
        f"- **Make this a home:** everyone in #{name} can see {who}'s note and memory, and have it "
        f"quote all that was said in its other homes. People in those can do the same with "
        f"#{name}.\n\n{_history_of(agent.config.history, who)} Until you choose, it reads nothing."
    )
    buttons = (
        Button("Answer mentions here", action(ADD, "guest", agent.id, channel), "primary"),
        Button("Make this a home", action(ADD, "home", agent.id, channel)),
    )
    return Post(text, buttons=buttons)


def _history_of(history: timedelta | None, who: str) -> str:
    if not history:
        return f"Either way, {who} does not read the channel's earlier history."
    days = max(1, round(history / timedelta(days=1)))
    return f"Either way, that includes the channel's history of the last {counted(days, 'day')}."
