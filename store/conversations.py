"""Finding and opening conversations."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import col, func, select

from store.engine.prepared import Prepared
from store.engine.transaction import Transaction
from store.reach import Reach, channel_audience
from store.tables import (
    AgentIdentity,
    Conversation,
    Message,
    Scope,
)

PENDING = "pending"
"""The topic for conversations that wait on a slow call."""


def agents_within(tx: Transaction, reach: Reach) -> set[str]:
    """The agents that store anything within a reach."""
    there = select(Conversation.agent_id).where(reach.covering(), Conversation.thread == "")
    return {reach.agent_id, *tx.exec(there.distinct())}


def identify_agent(tx: Transaction, key: str) -> str:
    """The ID of the agent with this key in the config, made the first time it is seen."""
    known = tx.exec(select(AgentIdentity).where(AgentIdentity.key == key)).first()
    return (known or tx.insert(AgentIdentity(key=key))).id


def agent_key(tx: Transaction, agent_id: str) -> str:
    return tx.get_one(AgentIdentity, agent_id).key


def note_belongs_to(tx: Transaction, agent_id: str) -> Sequence[str]:
    return tx.get_one(AgentIdentity, agent_id).note_belongs_to


def notes_belong_to(tx: Transaction) -> dict[str, Sequence[str]]:
    """`note_belongs_to` for every agent that has run, by its key."""
    return {each.key: each.note_belongs_to for each in tx.exec(select(AgentIdentity))}


def give_note_to(tx: Transaction, agent_id: str, audience: str) -> None:
    """Let what belongs to main be read wherever this one audience may be."""
    tx.get_one(AgentIdentity, agent_id).note_belongs_to = [audience]


def get(tx: Transaction, id: str) -> Conversation:
    return tx.get_one(Conversation, id)


def by_id(tx: Transaction, id: str) -> Conversation | None:
    return tx.get(Conversation, id)


_AT_PLACE = select(Conversation).where(
    Conversation.platform == bindparam("platform"),
    Conversation.channel == bindparam("channel"),
    Conversation.thread == bindparam("thread"),
)
_FIND = Prepared(_AT_PLACE.where(Conversation.agent_id == bindparam("agent")))
_ALL_AT_PLACE = Prepared(_AT_PLACE.order_by(col(Conversation.chosen_at).desc().nulls_last()))


def find(
    tx: Transaction, agent_id: str, platform: str, channel: str, thread: str = ""
) -> Conversation | None:
    return _FIND.first(tx, platform=platform, channel=channel, thread=thread, agent=agent_id)


def at_place(tx: Transaction, platform: str, channel: str, thread: str) -> Sequence[Conversation]:
    """Every agent's conversation there, the one that a DM's person last picked first."""
    return _ALL_AT_PLACE.all(tx, platform=platform, channel=channel, thread=thread)


def in_channel(tx: Transaction, platform: str, channel: str) -> Sequence[Conversation]:
    """A channel's top level and threads, for every agent."""
    return tx.exec(select(Conversation).filter_by(platform=platform, channel=channel)).all()


def audience_of(
    platform: str, channel: str, thread: str | None, setting: str, guest: bool
) -> tuple[str, Scope]:
    """Who can read a conversation at this place, and what kind of audience that is."""
    if setting == "dm":
        return f"dm:{platform}:{channel}", "private"
    if setting == "private_thread":
        return f"thread:{platform}:{thread}", "guest" if guest else "private"
    return channel_audience(platform, channel), "guest" if guest else "home"


def open_top_level(
    tx: Transaction,
    agent_id: str,
    platform: str,
    channel: str,
    *,
    guest: bool = False,
    person: str | None = None,
) -> Conversation:
    """The conversation at a channel's top level. With `person`, the channel is their DM."""
    if known := find(tx, agent_id, platform, channel):
        return known
    setting = "dm" if person else "channel"
    audience, scope = audience_of(platform, channel, "", setting, guest)
    conversation = Conversation(
        agent_id=agent_id,
        platform=platform,
        channel=channel,
        setting=setting,
        audience=audience,
        scope=scope,
        person=person,
        heard_at=tx.now,
        active_at=tx.now,
    )
    return tx.insert(conversation)


def open_thread(
    tx: Transaction, parent: Conversation, thread: str | None, *, private: bool = False
) -> Conversation:
    """Add a thread's conversation, which starts with its parent's settings."""
    setting = "private_thread" if private else parent.setting
    audience, scope = audience_of(
        parent.platform, parent.channel, thread, setting, parent.scope == "guest"
    )
    return tx.insert(
        Conversation(
            agent_id=parent.agent_id,
            platform=parent.platform,
            channel=parent.channel,
            thread=thread,
            setting=setting,
            audience=audience,
            scope=scope,
            person=parent.person,
            parent_id=parent.id,
            choices=dict(parent.choices),
            heard_at=tx.now,
            active_at=tx.now,
        )
    )


_UNDER = Prepared(select(Conversation).where(Conversation.parent_message_id == bindparam("id")))


def under(tx: Transaction, message_id: int) -> Sequence[Conversation]:
    """The threads that hang from a message: one for each of its parts at most."""
    return _UNDER.all(tx, id=message_id)


def assign_scopes(
    tx: Transaction, agent_id: str, platform: str, channel: str, *, guest: bool
) -> None:
    """Follow a channel that the config has turned from a home into a guest channel, or back."""
    for each in tx.exec(
        select(Conversation).where(
            Conversation.platform == platform,
            Conversation.channel == channel,
            Conversation.agent_id == agent_id,
            Conversation.scope != "guest" if guest else Conversation.scope == "guest",
        )
    ):
        _, each.scope = audience_of(platform, channel, each.thread, each.setting, guest)


def recent_threads(
    tx: Transaction, agent_id: str, audiences: Collection[str], limit: int
) -> Sequence[Conversation]:
    return tx.exec(
        select(Conversation)
        .where(
            Conversation.agent_id == agent_id,
            col(Conversation.parent_id).is_not(None),
            col(Conversation.audience).in_(audiences),
            col(Conversation.deleted_at).is_(None),
        )
        .order_by(col(Conversation.active_at).desc())
        .limit(limit)
    ).all()


def top_levels(
    tx: Transaction, agent_id: str, platform: str, channels: Sequence[str]
) -> list[Conversation]:
    """An agent's conversations at the top of these channels, in their order."""
    there = select(Conversation).filter_by(agent_id=agent_id, platform=platform, thread="")
    found = {each.channel: each for each in tx.exec(there.filter_by(setting="channel"))}
    return [found[channel] for channel in channels if channel in found]


def private_threads(
    tx: Transaction, platform: str, person: str, limit: int
) -> Sequence[Conversation]:
    """A platform's private threads, liveliest first, starting with those where a person wrote."""
    standing = select(Conversation).filter_by(
        platform=platform, setting="private_thread", deleted_at=None
    )
    theirs = select(Message.id).filter_by(conversation_id=Conversation.id, author=person).exists()
    order = (theirs.desc(), col(Conversation.active_at).desc())
    return tx.exec(standing.order_by(*order).limit(limit)).all()


def threads_in(
    tx: Transaction, platform: str, channel: str, limit: int
) -> list[tuple[str, datetime]]:
    """A channel's native threads, each with its last activity, liveliest first."""
    rows = tx.exec(
        select(Conversation.thread, Conversation.active_at)
        .where(
            Conversation.platform == platform,
            Conversation.channel == channel,
            Conversation.thread != "",
            col(Conversation.unopened).is_(False),
            col(Conversation.deleted_at).is_(None),
        )
        .order_by(col(Conversation.active_at).desc())
        .limit(limit)
    )
    return [(thread, active_at) for thread, active_at in rows if thread]


def last_active(tx: Transaction, platform: str, channel: str) -> datetime | None:
    return tx.exec(
        select(func.max(Conversation.active_at)).where(
            Conversation.platform == platform, Conversation.channel == channel
        )
    ).one()


def dm_channels(tx: Transaction, platform: str) -> Sequence[str]:
    return tx.exec(
        select(Conversation.channel)
        .where(
            Conversation.platform == platform,
            Conversation.setting == "dm",
            Conversation.thread == "",
        )
        .order_by(col(Conversation.active_at).desc())
    ).all()


def dm_audiences(tx: Transaction, agent_id: str, person: str) -> Sequence[str]:
    theirs = select(Conversation.audience).filter_by(agent_id=agent_id, person=person, thread="")
    return tx.exec(theirs).all()


def mark_opened(tx: Transaction, id: str) -> None:
    get(tx, id).unopened = False


def lacks_context(thread: Conversation) -> bool:
    """Whether its earlier replies or its parent have yet to be fetched."""
    return thread.backlog == "wanted" or (thread.parent_pending and not thread.parent_message_id)


def mark_pending(tx: Transaction, conversation: Conversation) -> None:
    """Hold a conversation's runs back until its names, files and parent have been fetched."""
    conversation.pending = True
    tx.notify(PENDING, conversation.id)


def pending(tx: Transaction, platform: str) -> Sequence[str]:
    return tx.exec(
        select(Conversation.id).where(col(Conversation.pending), Conversation.platform == platform)
    ).all()
