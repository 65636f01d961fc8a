"""Finds the people and places that someone names, among those that they may reach."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.wording import excerpt, listed, literal
from bot.kernel.access.directory import Directory
from bot.kernel.access.reach import current_reach
from bot.kernel.agents import Agent
from bot.kernel.call import Call
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from platforms.content import MAX_MENTIONS
from platforms.ids import ChannelId, PersonId
from platforms.registry import services, spec_of
from store import conversations, lookups, messages, runs
from store.engine.transaction import Transaction
from store.features import history
from store.tables import Conversation, Message, Run

AMBIGUOUS = "AMBIGUOUS"
MAX_NAME = 200
CANDIDATES_SHOWN = 8
CHANNELS_SHOWN = 30
THE_ASKER = ("me", "myself")


class Named(NamedTuple):
    """A person, as `platform:ID` and by name."""

    id: str
    name: str


@dataclass(frozen=True)
class Address:
    """Somewhere to post: a conversation, or the DM with a person, which may not be open yet."""

    label: str
    """Plain words, such as "#leads" or "a DM with Bob"."""
    conversation: Conversation | None = None
    person: Named | None = None


def has_same_readers(one: Conversation, other: Conversation) -> bool:
    """Whether the same people read both, as they do a channel and its public threads."""
    same_channel = (one.platform, one.channel) == (other.platform, other.channel)
    return same_channel and one.audience == other.audience


def label_of(tx: Transaction, conversation: Conversation, channel_name: str = "") -> str:
    """Name a conversation's place in plain words."""
    if spec_of(conversation.platform).is_local:
        return f"the {conversation.platform}"
    if conversation.person:
        name = channel_name or messages.name_of(tx, conversation.person) or conversation.person
        return f"a DM with {name}"
    id = ChannelId.of(conversation.platform, conversation.channel)
    channel = f"#{channel_name or history.channel_names(tx).get(id) or conversation.channel}"
    return f"a thread in {channel}" if conversation.parent_id else channel


def names_of(people: Iterable[Sequence[str]]) -> str:
    """List people, each an ID and a name, in plain words."""
    return listed([name for _, name in people])


def is_served(agent: Agent, conversation: Conversation) -> bool:
    """Whether a conversation still exists, in a place where the config lets the agent post."""
    channels = {(each.platform, each.channel) for each in (*agent.channels, agent.local_channel)}
    is_listed = (conversation.platform, conversation.channel) in channels
    return not conversation.deleted_at and (is_listed or conversation.setting == "dm")


def record_post(tx: Transaction, conversation: Conversation, asker: Named, text: str) -> Message:
    """Add what the agent posts for someone to the history. A purge of that person erases it."""
    message = Message(
        role="agent", author=asker.id, author_name=asker.name, text=text, sent_at=tx.now
    )
    # Carry the asker's roles over, since they are read from a person's newest message.
    message.author_keys = messages.keys_of(tx, asker.id)
    return messages.add(tx, conversation, message)


class Addressing:
    """Reads names for one person, who asks in one conversation.

    A name that fits nobody, or several, is a `Refusal` that lists the candidates.
    """

    def __init__(
        self,
        roost: Roost,
        agent: Agent,
        here: Conversation,
        asker: Named,
        mentioned: Sequence[str] = (),
    ) -> None:
        """`mentioned` holds the native IDs of those whom the request mentions."""
        self.here = here
        self.asker = asker
        self._roost = roost
        self._db = roost.db
        self._agent = agent
        self._mentioned = mentioned
        self._directory = Directory(roost, here.platform)

    @classmethod
    async def for_job(cls, job: Job, asker: Named | None = None) -> Self:
        """For the run's requester, or for another of those whose messages it answers."""

        def read(tx: Transaction) -> tuple[Run, list[str]]:
            asked = runs.messages(tx, job.run.id)
            return runs.get(tx, job.run.id), [id for each in asked for id in each.mentioned]

        run, mentioned = await job.roost.db.read(read)
        asker = asker or Named(run.requester, run.requester_name)
        return cls(job.roost, job.agent, job.conversation, asker, mentioned)

    @classmethod
    def for_call(cls, call: Call) -> Self:
        asker = Named(call.caller.id, call.caller.label)
        return cls(call.roost, call.agent, call.conversation, asker, call.mentioned)

    async def zone(self) -> ZoneInfo:
        """The asker's time zone where the platform gives it, and otherwise the agent's."""
        return await self.zone_of(self.asker) or self._agent.zone

    async def zone_of(self, person: Named) -> ZoneInfo | None:
        id = PersonId(person.id)
        name = id.platform == self.here.platform and await self._directory.zone_of(id.native)
        try:
            return ZoneInfo(name) if name else None
        except (ZoneInfoNotFoundError, ValueError):
            return None

    async def mentioned_people(self) -> list[Named]:
        ids = list(dict.fromkeys(self._mentioned))[: 2 * MAX_MENTIONS]
        return [self._named(id, await self._directory.name_of(id)) for id in ids]

    async def people(self, names: Sequence[str], at: Address) -> list[Named]:
        """Find the people to notify at an address. Each must be able to read it."""
        wanted = list(dict.fromkeys(filter(None, map(str.strip, names))))
        if len(wanted) > MAX_MENTIONS:
            raise Refusal(f"At most {MAX_MENTIONS} people can be notified at once.")
        found = [await self.person(name) for name in wanted]
        people = list({person.id: person for person in found}.values())
        await self.require_readers(people, at)
        return people

    async def require_readers(self, people: Iterable[Named], at: Address) -> None:
        for person in people:
            if not await self._can_read(person.id, at):
                raise Refusal(
                    f"{literal(person.name)} cannot read {literal(at.label)}, and so cannot be "
                    "notified there. Add them, or use another place.",
                    FORBIDDEN,
                )

    async def person(self, text: str) -> Named:
        """Find a person by name or ID. One whom the request mentions comes before a namesake."""
        name = _bare(text)
        if name.casefold() in THE_ASKER or name == self.asker.id:
            return self.asker
        if by_id := await self._person_with_id(name):
            return by_id
        mentioned = _called(name, await self.mentioned_people())
        known = mentioned or await self._people_like(name)
        fitting = _called(name, known)
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            shown = await self._candidates(fitting)
            raise Refusal(f"Several people are called {excerpt(name)}. Which? {shown}", AMBIGUOUS)
        similar = {*known, *await self._people_like(name[:2])}
        close = get_close_matches(name.casefold(), [p.name.casefold() for p in similar], cutoff=0.5)
        shown = await self._candidates(p for p in similar if p.name.casefold() in close)
        fix = f"Did you mean: {shown}" if shown else "Mention the person, or give their ID."
        raise Refusal(f"Nobody here is called {excerpt(name)}. {fix}", NOT_FOUND)

    async def address(self, to: str | None) -> Address:
        """Find a channel, a thread by its conversation's ID, or a person's DM. Empty is here."""
        to = (to or "").strip()
        if to.casefold() in ("", "here"):
            return await self.address_of(self.here)
        if PersonId(self.asker.id).platform != self.here.platform:
            raise Refusal("The person who asked is not on this platform. Post here.", FORBIDDEN)
        if conversation := await self._db.read(conversations.by_id, _bare(to)):
            return await self.visible_address(conversation)
        if to.startswith("@") or to.casefold() in THE_ASKER:
            return await self._dm_with(await self.person(to))

        name = _bare(to.removeprefix("#"))
        channels = await self._visible_channels()
        fitting = [each for each in channels if name.casefold() in _spellings(each)]
        if to.startswith("#") and len(fitting) == 1:
            return fitting[0]
        # The refusal is read here, where not all may know of the asker's private channels.
        here = await current_reach(self._roost, self._agent, self.here)
        named = [e for e in fitting or channels if e.conversation and here.covers(e.conversation)]
        shown = ", ".join(map(_with_id, named[:CHANNELS_SHOWN])) or "none"
        if len(fitting) > 1:
            raise Refusal(f"Several channels have that name. Which? {shown}", AMBIGUOUS)
        if fitting and _called(name, await self._people_like(name)):
            either = f"#{excerpt(name)} or @{excerpt(name)}"
            raise Refusal(f"That is a channel and a person. Write {either}.", AMBIGUOUS)
        if fitting:
            return fitting[0]
        known = f"The channels to choose from are: {shown}."
        if to.startswith("#"):
            raise Refusal(f"There is no channel {excerpt(to)} to post in. {known}", NOT_FOUND)
        try:
            return await self._dm_with(await self.person(name))
        except Refusal as refusal:
            if refusal.code == NOT_FOUND:
                raise Refusal(f"{refusal.message} {known}", NOT_FOUND) from None
            raise

    async def address_of(self, conversation: Conversation) -> Address:
        """A conversation's address, with its name as the platform now gives it."""
        person = conversation.person
        name = await self._directory.name_of(
            PersonId(person).native if person else conversation.channel
        )
        label = await self._db.read(label_of, conversation, name)
        return Address(label, conversation, Named(person, name) if person else None)

    async def visible_address(self, conversation: Conversation) -> Address:
        """The address of one of the agent's conversations, if the asker can read it."""
        is_ours = (conversation.agent_id, conversation.platform) == (
            self._agent.id,
            self.here.platform,
        )
        if is_ours and is_served(self._agent, conversation):
            address = await self.address_of(conversation)
            if await self._can_read(self.asker.id, address):
                return address
        name = literal(self.asker.name)
        raise Refusal(f"{name} cannot see that place, or it does not exist.", NOT_FOUND)

    def is_near(self, address: Address) -> bool:
        """Whether it is here or the asker's own DM, so that a post there reaches nobody new."""
        if address.person and address.person.id == self.asker.id:
            return True
        return bool(address.conversation and has_same_readers(address.conversation, self.here))

    async def open(self, address: Address) -> Conversation:
        """The conversation at an address. A DM is opened if need be."""
        if address.conversation:
            return address.conversation
        assert address.person
        person = PersonId(address.person.id)
        channel = await self._directory.dm_channel(person.native)
        return await self._db.write(
            conversations.open_top_level, self._agent.id, person.platform, channel, person=person
        )

    async def _dm_with(self, person: Named) -> Address:
        if person.id == self.here.person or spec_of(self.here.platform).sole_user:
            return await self.address_of(self.here)
        return Address(f"a DM with {person.name}", person=person)

    async def _can_read(self, person: str, address: Address) -> bool:
        there = address.conversation
        if address.person or not there:
            return bool(address.person and address.person.id == person)
        if person == self.asker.id and has_same_readers(there, self.here):
            return True
        if there.setting == "private_thread":
            # Discord would add anyone else who is mentioned to the thread.
            return person in await self._db.read(messages.authors, there.id)
        return await self._directory.can_see(there.channel, PersonId(person).native)

    async def _visible_channels(self) -> list[Address]:
        """The agent's channels on this platform that the asker can see."""
        reach = await current_reach(self._roost, self._agent, PersonId(self.asker.id))

        def read(tx: Transaction) -> list[Address]:
            names = history.channel_names(tx)
            return [
                Address(f"#{names.get(ChannelId.of(top.platform, top.channel), top.channel)}", top)
                for top in conversations.top_levels(
                    tx, self._agent.id, self.here.platform, self._channels()
                )
                if reach.covers(top) or has_same_readers(top, self.here)
            ]

        return await self._db.read(read)

    def _channels(self) -> list[str]:
        channels = self._agent.channels
        return [each.channel for each in channels if each.platform == self.here.platform]

    async def _person_with_id(self, text: str) -> Named | None:
        id = PersonId(text)
        native = id.native if id.platform == self.here.platform else text
        spec = services().get(self.here.platform)
        if not spec or not re.fullmatch(spec.person_ids.pattern, native):
            return None
        # On Discord a channel's or a role's ID looks the same, but it can see no channel.
        for channel in dict.fromkeys([self.here.channel, *self._channels()]):
            if await self._directory.can_see(channel, native):
                return self._named(native, await self._directory.name_of(native))
        return None

    async def _people_like(self, name: str) -> list[Named]:
        """Those who have spoken here, and those whose names on the platform start so."""
        found = await self._directory.people_named(self.here.channel, name) if name else {}
        people = dict(self._named(*each) for each in found.items())
        spoken = await self._db.read(lookups.speakers, self.here)
        return [Named(*each) for each in {**people, **spoken}.items()]

    async def _candidates(self, people: Iterable[Named]) -> str:
        """List people with their IDs. Guests and outsiders hear only of those who are here."""
        shown = sorted(people, key=lambda person: person.name)[:CANDIDATES_SHOWN]
        reach = await current_reach(self._roost, self._agent, self.here)
        if self.here.scope == "guest" or not reach.is_inside:
            shown = [p for p in shown if await self._can_read(p.id, Address("", self.here))]
        return ", ".join(f"{literal(person.name)} (`{person.id}`)" for person in shown)

    def _named(self, native: str, name: str) -> Named:
        return Named(PersonId.of(self.here.platform, native), name)


def _bare(text: str) -> str:
    """A name without its "@" and extra spaces."""
    if len(text) > MAX_NAME or not text.isprintable():
        raise Refusal(f"A name is one line of at most {MAX_NAME} characters.")
    return " ".join(text.strip().removeprefix("@").split())


def _called(name: str, people: Sequence[Named]) -> list[Named]:
    """The people who have this whole name, or else those who have it as their first."""
    wanted = name.casefold()
    whole = [person for person in people if person.name.casefold() == wanted]
    return whole or [person for person in people if person.name.casefold().startswith(f"{wanted} ")]


def _spellings(channel: Address) -> list[str]:
    """The ways to name a channel, in lower case."""
    assert channel.conversation
    id = ChannelId.of(channel.conversation.platform, channel.conversation.channel)
    return [each.casefold() for each in (channel.label.removeprefix("#"), id, id.native)]


def _with_id(channel: Address) -> str:
    assert channel.conversation
    id = ChannelId.of(channel.conversation.platform, channel.conversation.channel)
    return f"{literal(channel.label)} (`{id}`)"
