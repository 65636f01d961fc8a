"""The configured agents, and who may do what with each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from bot.base.folders import cited_as
from bot.config import AgentConfig, Config
from platforms.content import Signature
from platforms.events import Person
from platforms.ids import ChannelId, PersonId
from platforms.registry import LOCAL, sole_users
from platforms.visibility import ChannelInfo
from store import conversations, joined
from store.engine.transaction import Transaction
from store.reach import NOTE, Reach, channel_audience, folder_source
from store.tables import Conversation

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
    key: str
    config: AgentConfig
    loaded_at: datetime
    """When this process read its config: at the start, or at the last reload."""
    joined: tuple[ChannelId, ...] = ()
    """The guest channels that it has through `guest = "all"`."""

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
        """The channels in which it answers, homes first."""
        for id in self.config.home:
            yield ListedChannel(id.platform, id.native, guest=False)
        for id in (*self.config.listed_guest, *self.joined):
            yield ListedChannel(id.platform, id.native, guest=True)

    @cached_property
    def listens_in(self) -> tuple[ChannelId, ...]:
        """Those, and the channels that it only reads."""
        return tuple(dict.fromkeys((*self.config.named_channels, *self.joined)))

    @property
    def local_channel(self) -> ListedChannel:
        """Where `roost chat` talks to it. This is its home when the config lists none."""
        return ListedChannel(LOCAL.name, self.key, guest=False)

    @property
    def main_channel(self) -> ListedChannel:
        return next((each for each in self.channels if not each.guest), self.local_channel)

    @property
    def main_audience(self) -> str:
        return channel_audience(self.main_channel.platform, self.main_channel.channel)

    def main(self, tx: Transaction) -> Conversation:
        """The top level of its first home."""
        platform, channel, _ = self.main_channel
        return conversations.open_top_level(tx, self.id, platform, channel)

    def is_note_held(self, tx: Transaction) -> bool:
        """Whether the note belongs to other channels than main, until an owner places it."""
        return conversations.note_belongs_to(tx, self.id) != [self.main_audience]

    @cached_property
    def audiences(self) -> frozenset[str]:
        """Every channel that it listens in. A reach is some of these."""
        return frozenset(map(audience_of, self.listens_in))

    @cached_property
    def published(self) -> dict[str, frozenset[str]]:
        """The audiences that may read each source, whatever the platform says."""
        found = {}
        for written, readers in self.config.publish.items():
            if written == NOTE:
                source = NOTE
            elif Path(written).is_absolute():
                source = folder_source(Path(written))
            elif (source := audience_of(ChannelId(written))) not in self.audiences:
                continue
            found[source] = self.audiences.intersection(map(audience_of, readers))
        return found

    def knowledge_within(self, reach: Reach) -> tuple[str, ...]:
        """How the files' names begin, for each `knowledge` folder that a reach has."""
        listed = self.config.knowledge
        return tuple(
            f"{cited_as(each, listed).as_posix()}/" for each in listed if reach.has_folder(each)
        )

    def local_time(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%F %H:%M %Z}"

    def is_guest_in(self, platform: str, channel: str) -> bool:
        """True in a guest channel, and in one that it only reads."""
        is_home = ChannelId.of(platform, channel) in self.config.home
        return not is_home and channel_audience(platform, channel) in self.audiences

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

    def still_admits(self, caller: Caller, *, in_dm: bool) -> bool:
        """Whether the config still lets in someone who asked earlier. No platform is asked."""
        if in_dm and not isinstance(self.config.dm_users, str):
            return caller.owner or caller.among(self.config.dm_users)
        return self.has_member(caller)


def audience_of(channel: ChannelId) -> str:
    return channel_audience(channel.platform, channel.native)


class Roster:
    """All the configured agents, found by ID, name or channel.

    An `Agent` is replaced when its channels change, so look it up anew for each piece of work.
    """

    def __init__(self, agents: Iterable[Agent]) -> None:
        self._by_id = {agent.id: agent for agent in agents}
        self.joined: tuple[tuple[str, str], ...] = ()
        """The platform and ID of each stored channel of `guest = "all"`."""
        self._joined_by: dict[tuple[str, str], str] = {}
        self._listed = {
            (platform, channel): agent.id
            for agent in self
            for platform, channel, _ in [*agent.channels, agent.local_channel]
        }
        self._readers = {
            (id.platform, id.native): agent.id
            for agent in reversed(self._by_id.values())
            for id in agent.config.reads
        }

        self._guests_of_all = {
            platform: agent.id
            for agent in self
            if agent.config.guest == "all"
            for platform in agent.config.platforms
        }

    def follow(self, tx: Transaction) -> None:
        """Take over the channels that have joined or left, which any process may do."""
        if not self._guests_of_all or (stored := joined.channels(tx)) == self.joined:
            return
        joined_by = {
            place: self._guests_of_all[place[0]]
            for place in stored
            if place[0] in self._guests_of_all and place not in self._listed
        }
        agents = dict(self._by_id)
        for id in set(self._guests_of_all.values()):
            own = tuple(ChannelId.of(*place) for place, by in joined_by.items() if by == id)
            agents[id] = replace(agents[id], joined=own)
        self._by_id, self._joined_by, self.joined = agents, joined_by, stored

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
        place = (platform, channel)
        return self._by_id.get(self._listed.get(place) or self._joined_by.get(place, ""))

    def is_listed(self, platform: str, channel: str) -> bool:
        """Whether the config names it as some agent's home or guest channel."""
        return (platform, channel) in self._listed

    def guest_of_all(self, platform: str) -> Agent | None:
        """The agent that has `guest = "all"` on a platform."""
        return self._by_id.get(self._guests_of_all.get(platform, ""))

    def keeper_of(self, platform: str, channel: str) -> Agent | None:
        """The agent that stores a channel's messages: its own, or else the first that reads it."""
        reader = self._readers.get((platform, channel), "")
        return self.in_channel(platform, channel) or self._by_id.get(reader)

    def channels(self, platform: str) -> list[str]:
        """Every channel whose messages are stored."""
        listed = self._listed | self._readers | self._joined_by
        return [channel for where, channel in listed if where == platform]

    def configured(self, platform: str) -> list[str]:
        """The channels that the config names. Their workspaces and servers are trusted."""
        return [channel for where, channel in self._listed | self._readers if where == platform]

    def trusted_spaces(self, platform: str, channels: Mapping[str, ChannelInfo]) -> set[str]:
        """The workspaces or servers that hold a configured one of the bot's channels."""
        return {channels[id].space for id in self.configured(platform) if id in channels}


def roster_of(tx: Transaction, config: Config) -> Roster:
    """Give each configured agent its ID."""
    roster = Roster(
        Agent(conversations.identify_agent(tx, key), key, agent_config, tx.now)
        for key, agent_config in config.agents.items()
    )
    roster.follow(tx)
    return roster


def open_channel(
    tx: Transaction, agent: Agent, platform: str, channel: str, *, guest: bool
) -> None:
    conversations.open_top_level(tx, agent.id, platform, channel, guest=guest)
    conversations.assign_scopes(tx, agent.id, platform, channel, guest=guest)


def register_agents(tx: Transaction, config: Config) -> Roster:
    """Give each configured agent its ID, and bring its conversations in line with the config."""
    roster = roster_of(tx, config)
    for agent in roster:
        agent.main(tx)
        # The terminal has no readers to protect, so its note goes to the first real home.
        local = channel_audience(agent.local_channel.platform, agent.local_channel.channel)
        if set(conversations.note_belongs_to(tx, agent.id)) <= {local}:
            conversations.give_note_to(tx, agent.id, agent.main_audience)
        for platform, channel, guest in agent.channels:
            open_channel(tx, agent, platform, channel, guest=guest)
        for id in agent.config.reads:
            if agent.is_guest_in(id.platform, id.native):
                conversations.assign_scopes(tx, agent.id, id.platform, id.native, guest=True)
    return roster
