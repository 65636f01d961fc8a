"""Who reads the note: where it may be shown, and from where text reaches someone new in it."""

from bot.kernel.access.reach import PATIENCE, reach_of, readers_of, refresh_viewers
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.registry import spec_of
from store import conversations
from store.engine.transaction import Transaction
from store.reach import NOTE, channel_of
from store.tables import Conversation


def homes(tx: Transaction, agent: Agent) -> list[Conversation]:
    """The top level of each home, main first."""
    found = (conversations.find(tx, agent.id, id.platform, id.native) for id in agent.config.home)
    return list(filter(None, found)) or [agent.main(tx)]


def has_note(tx: Transaction, agent: Agent, place: Conversation) -> bool:
    return reach_of(tx, agent, place).has_note


def has_lost_note(tx: Transaction, agent: Agent, place: Conversation) -> bool:
    """Whether a place is known not to have it. While the platform has not said, neither is true."""
    return bool(reach_of(tx, agent, place).lost([NOTE]))


def audiences(tx: Transaction, agent: Agent) -> set[str]:
    """The channels that the note belongs to, and those that it is published to."""
    return {*conversations.note_belongs_to(tx, agent.id), *agent.published.get(NOTE, ())}


def is_narrower(tx: Transaction, agent: Agent, here: Conversation) -> bool:
    """Whether someone who cannot read a conversation may read the note."""
    if spec_of(here.platform).is_local:
        return False
    # An owner has joined these channels by `publish`, and an open one has nothing to keep back.
    if here.audience in audiences(tx, agent) and readers_of(tx, here) == "everyone":
        return False

    def reads_here(audience: str) -> bool:
        channel = channel_of(audience)
        there = channel and conversations.find(tx, agent.id, *channel)
        return bool(there and reach_of(tx, agent, there).covers(here))

    # Its readers can read all the channels that it belongs to, or any that it is published to.
    return not (
        any(map(reads_here, conversations.note_belongs_to(tx, agent.id)))
        and all(map(reads_here, agent.published.get(NOTE, ())))
    )


async def is_narrower_now(roost: Roost, agent: Agent, here: Conversation) -> bool:
    """Like `is_narrower`, but a yes for want of the platform's word is checked with it."""
    if not await roost.db.read(is_narrower, agent, here):
        return False
    viewers = agent.audiences & await roost.db.read(audiences, agent)
    await refresh_viewers(roost, viewers, PATIENCE)
    return await roost.db.read(is_narrower, agent, here)
