"""The configured agents, and who may do what with each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.config import AgentConfig, Config
from platforms.content import Signature
from platforms.events import Person
from platforms.ids import ChannelId, PersonId
from platforms.registry import LOCAL, sole_users
from store import conversations
from store.engine.database import Transaction

PICTURES = "🦉🐓🦜🐧🦆🦢🦩🦚"
"""For the agents that have no `picture`, in the config's order."""


class ListedChannel(NamedTuple):
    """One of an agent's home or guest channels."""

    platform: str
    channel: str
    guest: bool


@dataclass(frozen=True)
class Caller:
    """A person as one agent sees them."""

    id: PersonId
    name: str
    keys: frozenset[PersonId]
    """Every way that a list of people can name them: their ID and their roles."""
    owner: bool
    external: bool = False

    @property
    def label(self) -> str:
        """Their name, or their ID where the platform has not told it."""
        return self.name or self.id

    def among(self, people: Iterable[str]) -> bool:
        return not self.keys.isdisjoint(people)


@dataclass(frozen=True)
class Agent:
    id: str
    """Also the ID of its main conversation."""
    key: str
    config: AgentConfig
    loaded_at: datetime
    """When this process read its config: at the start, or at the last reload."""

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.config.timezone)

    @property
    def owners(self) -> tuple[PersonId, ...]:
        """Those whom the config lists, and whoever has a platform to themselves."""
        return (*self.config.owners, *sole_users())

    @property
    def channels(self) -> Iterator[ListedChannel]:
        """The channels that the config lists, homes first."""
        for id in (*self.config.home, *self.config.guest):
            yield ListedChannel(id.platform, id.native, guest=id in self.config.guest)

    @property
    def local_channel(self) -> ListedChannel:
        """Where `roost chat` talks to it. This is its home when the config lists none."""
        return ListedChannel(LOCAL.name, self.key, guest=False)

    def local_time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%F %H:%M %Z}"

    def is_guest_in(self, platform: str, channel: str) -> bool:
        """True in a guest channel, and in one that it only reads."""
        id = ChannelId.of(platform, channel)
        return id in self.config.guest or (id in self.config.reads and id not in self.config.home)

    def caller(self, platform: str, person: Person) -> Caller:
        id = PersonId.of(platform, person.id)
        keys = frozenset([id, *(PersonId.of_role(platform, role) for role in person.roles)])
        is_owner = not keys.isdisjoint(self.owners)
        return Caller(id, person.name, keys, is_owner, person.external)

    def has_member(self, caller: Caller) -> bool:
        if caller.owner:
            return True
        if self.config.members == "everyone":
            return not caller.external
        return caller.among(self.config.members)


class Roster:
    """All the configured agents, found by ID, name or channel."""

    def __init__(self, agents: Iterable[Agent]) -> None:
        self._by_id = {agent.id: agent for agent in agents}
        self._by_channel = {
            (platform, channel): agent
            for agent in self
            for platform, channel, _ in [*agent.channels, agent.local_channel]
        }
        self._readers = {
            (id.platform, id.native): agent
            for agent in reversed(self._by_id.values())
            for id in agent.config.reads
        }

    def __iter__(self) -> Iterator[Agent]:
        return iter(self._by_id.values())

    def __contains__(self, id: str) -> bool:
        """False for an agent that has left the config, whose rows stay."""
        return id in self._by_id

    def __getitem__(self, id: str) -> Agent:
        return self._by_id[id]

    def named(self, name: str) -> Agent | None:
        wanted = name.strip().removeprefix("@").casefold()
        by_key = (agent for agent in self if agent.key.casefold() == wanted)
        by_name = (agent for agent in self if agent.name.casefold() == wanted)
        return next(by_key, None) or next(by_name, None)

    def signature(self, agent_id: str, platform: str) -> Signature | None:
        """What tells an agent's posts apart. None where it is the platform's only agent."""
        sharing = [agent.id for agent in self if platform in agent.config.platforms]
        if len(sharing) < 2 or agent_id not in sharing:
            return None
        agent = self[agent_id]
        picture = agent.config.picture or PICTURES[sharing.index(agent_id) % len(PICTURES)]
        return Signature(agent.name, picture)

    def in_channel(self, platform: str, channel: str) -> Agent | None:
        return self._by_channel.get((platform, channel))

    def keeper_of(self, platform: str, channel: str) -> Agent | None:
        """The agent that stores a channel's messages: its own, or else the first that reads it."""
        return self.in_channel(platform, channel) or self._readers.get((platform, channel))

    def channels(self, platform: str) -> list[str]:
        """Every channel whose messages are stored."""
        listed = self._by_channel | self._readers
        return [channel for where, channel in listed if where == platform]


def roster_of(tx: Transaction, config: Config) -> Roster:
    """Give each configured agent its ID."""
    return Roster(
        Agent(conversations.identify_agent(tx, key), key, agent_config, tx.now)
        for key, agent_config in config.agents.items()
    )


def register_agents(tx: Transaction, config: Config) -> Roster:
    """Give each configured agent its ID, and bring its conversations in line with the config."""
    roster = roster_of(tx, config)
    for agent in roster:
        listed = [each for each in agent.channels if not each.guest] or [agent.local_channel]
        homes = [(home.platform, home.channel) for home in listed]
        main = conversations.by_id(tx, agent.id) or conversations.open_top_level(
            tx, agent.id, *homes[0], id=agent.id
        )
        if (main.platform, main.channel) not in homes:
            conversations.move_main(tx, main, *homes[0])
        for platform, channel, guest in agent.channels:
            conversations.open_top_level(tx, agent.id, platform, channel, guest=guest)
            conversations.assign_audiences(tx, agent.id, platform, channel, guest=guest)
        for id in agent.config.reads:
            if agent.is_guest_in(id.platform, id.native):
                conversations.assign_audiences(tx, agent.id, id.platform, id.native, guest=True)
    return roster
