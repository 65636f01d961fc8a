"""Which agent, and which of its conversations, something that a person does belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.kernel.access.directory import can_see
from bot.kernel.agents import Agent, Caller
from bot.kernel.roost import Roost
from platforms.events import ChatMessage, Person, Place, Setting
from platforms.ids import PersonId
from platforms.protocol import Platform
from store import conversations, messages, outbox, receipts
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import Conversation

NO_DMS = (
    "I can't take direct messages from you. Mention me in a channel where I work, or ask one of "
    "my owners to allow your direct messages."
)
HEARD_WHOLE_WITHIN = timedelta(hours=24)


@dataclass(frozen=True)
class Destination:
    """Where someone spoke or clicked, and the agents that may answer them there."""

    platform: str
    place: Place
    setting: Setting
    person: Person
    agents: Sequence[Agent]
    clicked: str | None = None
    """The post whose control was used."""
    only_reads: bool = False
    """The agent stores what is said here, and never answers."""
    held_at: datetime | None = None
    """When a message came, if it has since waited in the overflow."""

    def heard_at(self, tx: Transaction) -> datetime:
        """When a message reached Roost. It cannot be meant for a card or a run that came later."""
        return min(self.held_at or tx.now, tx.now)

    def agent(self, tx: Transaction) -> Agent:
        """The agent that is meant. Only a DM can have several.

        There it is the one whose post or thread this is, else the one last picked, else the first.
        """
        if len(self.agents) == 1:
            return self.agents[0]
        channel, thread = self.place.channel, self.place.thread

        def authors_of(post: str | None) -> list[str]:
            part = messages.part(tx, PostKey(self.platform, channel, post)) if post else None
            if part and part.delivery_id:
                return [outbox.get(tx, part.delivery_id).agent_id]
            return [messages.get(tx, part.message_id).agent_id] if part and part.message_id else []

        def agents_in(thread: str) -> list[str]:
            there = conversations.at_place(tx, self.platform, channel, thread)
            return [conversation.agent_id for conversation in there]

        by_id = {agent.id: agent for agent in self.agents}
        ids = (
            *authors_of(self.clicked),
            *agents_in(thread or ""),
            *authors_of(thread),
            *agents_in(""),
        )
        return next((by_id[id] for id in ids if id in by_id), self.agents[0])

    def refusal(self, agent: Agent, caller: Caller) -> str | None:
        """Why the agent does not work with this person here, or None if it does."""
        if self.setting == "dm" or self.only_reads or agent.has_member(caller):
            return None
        return f"{agent.name} works only with its members. An owner can add you to `members`."

    def open_conversation(self, tx: Transaction, agent: Agent) -> Conversation:
        """The conversation here, opened if this is the first that the agent hears of it."""
        channel, thread = self.place.channel, self.place.thread
        if known := conversations.find(tx, agent.id, self.platform, channel, thread or ""):
            return known
        top = conversations.open_top_level(
            tx,
            agent.id,
            self.platform,
            channel,
            guest=agent.is_guest_in(self.platform, channel),
            person=PersonId.of(self.platform, self.person.id) if self.setting == "dm" else None,
        )
        if not thread:
            return top
        child = conversations.open_thread(tx, top, thread, private=self.setting == "private_thread")
        root = messages.part(tx, PostKey(self.platform, channel, thread))
        # To start a thread under any of the bot's posts is to reply to it.
        child.engaged = bool(root and root.delivery_id)
        if receipts.exists(tx, deleted_thread_receipt(self.platform, self.place)):
            child.deleted_at = tx.now
        elif root and root.message_id:
            child.parent_message_id = root.message_id
            parent = messages.get(tx, root.message_id)
            # Roost has been listening since such a thread began, so there is nothing to fetch.
            if not parent.imported and tx.now - root.sent_at < HEARD_WHOLE_WITHIN:
                child.backlog = "whole"
            if parent.pending:
                conversations.mark_pending(tx, child)
        else:
            child.parent_pending = True
            conversations.mark_pending(tx, child)
        return child


def deleted_thread_receipt(platform: str, place: Place) -> str:
    return f"deleted-thread:{platform}:{place.channel}:{place.thread}"


async def destination_of(
    roost: Roost, platform: Platform, place: Place, setting: Setting, person: Person
) -> Destination:
    """Find the agents at a place. An unlisted channel has none, nor has a stranger's DM."""
    if setting == "dm":
        agents = [
            agent for agent in roost.agents if await _admits_dm(roost, agent, platform, person)
        ]
    else:
        resident = roost.agents.in_channel(platform.name, place.channel)
        agents = [resident] if resident else []
    return Destination(platform.name, place, setting, person, agents)


def for_reading(
    roost: Roost, platform: str, message: ChatMessage, agent: Agent | None = None
) -> Destination:
    """Where to store a channel's message, which may be a channel that is only in `reads`.

    A DM has no agent of its own, so `agent` must then be given.
    """
    channel = message.place.channel
    is_dm = message.setting == "dm"
    keeper = agent if is_dm else roost.agents.keeper_of(platform, channel)
    return Destination(
        platform,
        message.place,
        message.setting,
        message.author,
        [keeper] if keeper else [],
        only_reads=not is_dm and not roost.agents.in_channel(platform, channel),
    )


async def _is_full_member(roost: Roost, platform: Platform, person: Person) -> bool:
    """Whether they belong to a configured workspace or server, and not as a guest."""
    if not (visibility := platform.visibility):
        return False
    now = roost.clock.now()
    trusted = roost.agents.trusted_spaces(platform.name, await visibility.channels(now))
    return bool(trusted & (await visibility.of_person(person.id, (), now)).spaces)


async def _admits_dm(roost: Roost, agent: Agent, platform: Platform, person: Person) -> bool:
    caller = agent.caller(platform.name, person)
    dm_users = agent.config.dm_users
    if caller.owner or not isinstance(dm_users, str):
        return caller.owner or caller.among(dm_users)
    if not agent.has_member(caller) or platform.name not in agent.config.platforms:
        return False
    if dm_users == "everyone":
        return await _is_full_member(roost, platform, person)
    for where, channel, guest in agent.channels:
        if (
            where == platform.name
            and not guest
            and await can_see(roost, platform, channel, person.id)
        ):
            return True
    return False
