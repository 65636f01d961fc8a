"""Offers owners a channel that no agent has, when the bot is invited to it or mentioned in it.

Nothing that was said there is read or stored until an owner accepts.
"""

from collections.abc import Mapping
from datetime import timedelta

from bot.base.wording import counted, literal
from bot.features.channels.explaining import ask_about
from bot.kernel import posts
from bot.kernel.access.directory import can_see
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.roost import Roost
from platforms.content import Button, Post
from platforms.events import Person
from platforms.ids import ChannelId, PersonId
from platforms.protocol import Platform
from store import conversations, outbox, receipts
from store.engine.transaction import Transaction

ADD = "add_channel"


async def offer(roost: Roost, platform: Platform, channel: str, by: Person | None) -> None:
    """DM an owner who asked, at most once a minute.

    If anyone else asked, they get one hint, and each owner who can see the channel one offer.
    """
    id = ChannelId.of(platform.name, channel)
    name = literal(await platform.name_of(channel))
    asker = PersonId.of(platform.name, by.id) if by else None
    own = [agent for agent in roost.agents if by and agent.caller(platform.name, by).owner]
    if asker and own:
        minute = f"{roost.clock.now():%F %R}"
        offers = {agent.id: await _offer_of(roost, platform, agent, id, name) for agent in own}
        await roost.db.write(_offer_once, id, asker, offers, minute)
        return

    owners: dict[PersonId, list[Agent]] = {}
    for agent in roost.agents:
        for owner in agent.config.owners:
            if owner.platform == platform.name and not owner.is_role:
                owners.setdefault(owner, []).append(agent)
    for owner, agents in owners.items():
        was_offered = await roost.db.read(receipts.exists, _receipt(id, owner, "ever"))
        if not was_offered and await can_see(roost, platform, channel, owner.native):
            offers = {each.id: await _offer_of(roost, platform, each, id, name) for each in agents}
            await roost.db.write(_offer_once, id, owner, offers, "ever")
    if asker and by and not by.external:
        await roost.db.write(_hint_once, roost, id, name, asker)


def _receipt(channel: ChannelId, person: PersonId, occasion: str) -> str:
    return f"channel-offer:{channel}:{person}:{occasion}"


def _offer_once(
    tx: Transaction,
    channel: ChannelId,
    owner: PersonId,
    offers: Mapping[str, Post],
    occasion: str,
) -> None:
    if receipts.first_time(tx, _receipt(channel, owner, occasion)):
        receipts.first_time(tx, _receipt(channel, owner, "ever"))
        for agent_id, post in offers.items():
            outbox.want_dm(tx, agent_id, owner, posts.FIXED, posts.payload(post))


def _hint_once(
    tx: Transaction, roost: Roost, channel: ChannelId, name: str, person: PersonId
) -> None:
    if receipts.first_time(tx, _receipt(channel, person, "hint")):
        hint = f"I don't answer in #{name} yet. One of my owners can add it by mentioning me there."
        posts.tell(tx, next(iter(roost.agents)), person, hint)


async def _offer_of(
    roost: Roost, platform: Platform, agent: Agent, channel: ChannelId, name: str
) -> Post:
    who = literal(agent.name)
    at_home = "every message" if agent.config.respond_to == "all" else "mentions"
    text = (
        f"Someone called me into **#{name}**, which has no agent. Should **{who}** work there?\n\n"
        f"- **Answer mentions here:** {who} answers when it is mentioned.\n"
        f"- **Make this a home:** {who} answers {at_home}, and has its tools there.\n\n"
        f"{await _reach_of(roost, platform, agent, channel)}\n\n{_reading_of(agent, channel)}"
    )
    buttons = (
        Button("Answer mentions here", action(ADD, "guest", agent.id, channel), "primary"),
        Button("Make this a home", action(ADD, "home", agent.id, channel)),
    )
    return Post(text, buttons=buttons)


async def _reach_of(roost: Roost, platform: Platform, agent: Agent, channel: ChannelId) -> str:
    """Say what the channel will read, which is the same for both buttons but for a first home."""
    if not (visibility := platform.visibility):
        return ""
    now, config = roost.clock.now(), agent.config
    held_for = await roost.db.read(conversations.note_belongs_to, agent.id) if config.home else ()
    reading = await ask_about(visibility, config, channel, agent.listens_in, now, held_for)
    sentences = [
        reading.explained(config),
        "What is said there is quoted only to people who can read it themselves.",
    ]
    if not config.home:
        sentences.append("As the first home, though, it would keep the note.")
    listed = await visibility.channels(now)
    info = listed.get(channel.native)
    if info and info.space not in roost.agents.trusted_spaces(platform.name, listed):
        sentences.append(
            "**This is the first channel of its workspace or server.** Adding it lets the members "
            'there use `knowledge` and `skills` folders, and `guest = "all"` and '
            '`dm_users = "everyone"` then cover them.'
        )
    return " ".join(sentences)


def _reading_of(agent: Agent, channel: ChannelId) -> str:
    """Say what the agent reads in the channel before and after the choice."""
    who = literal(agent.name)
    if channel in agent.config.reads:
        return f"{who} already reads this channel, which is in its `reads`."
    history = "does not read the channel's earlier history"
    if agent.config.history:
        days = max(1, round(agent.config.history / timedelta(days=1)))
        history = f"also reads the channel's history of the last {counted(days, 'day')}"
    return f"Either way, {who} {history}. Until you choose, it reads nothing there."
