"""Looks up channels, roles and people: from what events have told, or else with a call."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

from discord import Permissions

from platforms.discord.api import Api, Json
from platforms.errors import Denied, Gone
from platforms.events import Person, Place, Setting
from platforms.ids import role_of
from platforms.protocol import MAX_PEOPLE_FOUND

# Discord's numbers for the kinds of channel.
TEXT, DM, ANNOUNCEMENTS, PRIVATE_THREAD = 0, 1, 5, 12
THREADS = (10, 11, PRIVATE_THREAD)
FORUMS = (15, 16)
CHAT_CHANNELS = (TEXT, ANNOUNCEMENTS, *FORUMS)
MEMBER_SECONDS = 30
"""How long a member's roles are trusted. Only a privileged intent would announce a change."""

K = TypeVar("K")
V = TypeVar("V")


class BoundedDict(OrderedDict[K, V], Generic[K, V]):
    """A dictionary that keeps only the `size` entries that were written last."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > self._size:
            self.popitem(last=False)


@dataclass(frozen=True, slots=True)
class Channel:
    """A channel, thread or DM."""

    id: str
    type: int
    name: str
    guild: str | None
    parent: str | None
    """Only a thread has one."""
    tags: dict[str, str] = field(default_factory=dict)
    """The names of the tags that a forum offers, by ID."""
    applied_tags: tuple[str, ...] = ()
    """The IDs of the tags on a forum's post."""

    @property
    def place(self) -> Place:
        return Place(self.parent, self.id) if self.parent else Place(self.id)

    @property
    def setting(self) -> Setting:
        if self.guild is None:
            return "dm"
        return "private_thread" if self.type == PRIVATE_THREAD else "channel"


def display_name(user: Json, member: Json | None = None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user.get("username", ""))


def permissions_in(channel: Json, guild: Json, person: str, roles: list[str]) -> Permissions:
    """Work out what a person may do in a channel.

    Their roles grant permissions, and the channel's overwrites then apply: everyone's, their
    roles', and last their own.
    """
    granted = 0
    for role in guild["roles"]:
        if role["id"] == guild["id"] or role["id"] in roles:
            granted |= int(role["permissions"])
    if person == guild.get("owner_id") or Permissions(granted).administrator:
        return Permissions.all()
    for layer in ([guild["id"]], roles, [person]):
        allow = deny = 0
        for overwrite in channel.get("permission_overwrites", ()):
            if overwrite["id"] in layer:
                allow |= int(overwrite["allow"])
                deny |= int(overwrite["deny"])
        granted = granted & ~deny | allow
    return Permissions(granted) if Permissions(granted).view_channel else Permissions.none()


class Directory:
    """What the bot knows of its servers."""

    EVENTS = (
        *("READY", "GUILD_CREATE", "GUILD_DELETE", "GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE"),
        *("CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE", "THREAD_UPDATE"),
    )

    def __init__(self, api: Api, me: str) -> None:
        self.api = api
        self.me = me
        self.my_roles: set[str] = set()
        """The roles that Discord made for the bot, which its picker offers under the bot's name."""
        self.guilds: set[str] = set()
        self.channels: dict[str, Channel] = {}
        self.role_names: dict[str, str] = {}
        self.emoji: dict[str, str] = {}
        """Custom emoji by name, in the form that a reaction takes."""
        self.people_names: BoundedDict[str, str] = BoundedDict(5000)
        self._members: BoundedDict[tuple[str, str], tuple[float, Json | None]] = BoundedDict(5000)

    @classmethod
    async def log_in(cls, api_url: str, token: str) -> Self:
        """Check the token and make an empty directory. The caller closes its `api`."""
        api = Api(api_url)
        try:
            return cls(api, (await api.log_in(token))["id"])
        except BaseException:
            await api.close()
            raise

    def observe(self, event: str, data: Json) -> None:
        """Learn from one of the gateway's `EVENTS`."""
        match event:
            case "READY":
                self.guilds = {guild["id"] for guild in data["guilds"]}
            case "GUILD_CREATE":
                self.guilds.add(data["id"])
                for role in data.get("roles", ()):
                    self._learn_role(role)
                self._learn_emoji(data)
                for channel in (*data.get("channels", ()), *data.get("threads", ())):
                    self.learn({**channel, "guild_id": data["id"]})
            case "GUILD_DELETE" if not data.get("unavailable"):
                self.guilds.discard(data["id"])
            case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE":
                self._learn_role(data["role"])
            case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE" | "THREAD_UPDATE":
                self.learn(data)

    def learn(self, data: Json) -> Channel:
        """Remember a channel, thread or DM."""
        parent = data["parent_id"] if data["type"] in THREADS else None
        name = data.get("name") or ""
        channel = Channel(
            data["id"],
            data["type"],
            name,
            data.get("guild_id"),
            parent,
            tags={tag["id"]: tag["name"] for tag in data.get("available_tags") or ()},
            applied_tags=tuple(data.get("applied_tags") or ()),
        )
        self.channels[channel.id] = channel
        return channel

    def _learn_role(self, role: Json) -> None:
        self.role_names[role["id"]] = role["name"]
        if (role.get("tags") or {}).get("bot_id") == self.me:
            self.my_roles.add(role["id"])

    def _learn_emoji(self, guild: Json) -> None:
        for emoji in guild.get("emojis", ()):
            self.emoji[emoji["name"]] = f"{emoji['name']}:{emoji['id']}"

    async def channel(self, id: str) -> Channel:
        return self.channels.get(id) or self.learn(await self._fetch_channel(id))

    async def _fetch_channel(self, id: str) -> Any:
        return await self.api.get("/channels/{channel_id}", channel_id=id)

    def channel_holding(self, place: Place, message: str) -> str:
        """The channel or thread that holds a message.

        A thread's root is in the parent channel, except in a forum.
        """
        channel = self.channels.get(place.channel)
        if message == place.thread and not (channel and channel.type in FORUMS):
            return place.channel
        return place.thread or place.channel

    async def person(self, user: Json, guild: str | None, member: Json | None = None) -> Person:
        """Describe a user, of whom `user` needs only the ID.

        In a DM, a person has their roles from all the bot's servers.
        """
        id = user["id"]
        if guild and member:
            self._members[guild, id] = time.monotonic(), {"user": user, **member}
            members = [member]
        elif user.get("bot"):
            members = []
        else:
            guilds = [guild] if guild else sorted(self.guilds)
            found = await asyncio.gather(*(self.member(each, id) for each in guilds))
            members = [each for each in found if each]
        if members:
            user = {**members[0].get("user", {}), **user}
        if name := display_name(user, members[0] if guild and members else None):
            self.people_names[id] = name
        roles = tuple(role for each in members for role in each["roles"])
        return Person(id, name, roles, is_bot=bool(user.get("bot")))

    async def people_named(self, channel: str, name: str) -> list[Person]:
        """Search the members of a channel's server, or of every server for a DM."""
        query = {"query": name.strip()[:100], "limit": 4 * MAX_PEOPLE_FOUND}
        if not query["query"]:
            return []
        home = (await self.channel(channel)).guild
        found: dict[str, Person] = {}
        for guild in [home] if home else sorted(self.guilds):
            path = "/guilds/{guild_id}/members/search"
            for member in await self.api.get(path, query, guild_id=guild):
                if not member["user"].get("bot"):
                    person = await self.person(member["user"], guild, member)
                    found.setdefault(person.id, person)
        return list(found.values())[:MAX_PEOPLE_FOUND]

    async def member(self, guild: str, person: str, *, fresh: bool = False) -> Json | None:
        """Look up a person's membership of a server. None if they are not in it."""
        known = self._members.get((guild, person))
        if known and not fresh and time.monotonic() - known[0] < MEMBER_SECONDS:
            return known[1]
        member: Json | None
        try:
            member = await self.api.get(
                "/guilds/{guild_id}/members/{user}", guild_id=guild, user=person
            )
        except Denied:
            member = None
        self._members[guild, person] = time.monotonic(), member
        return member

    async def permissions(self, channel: Channel, person: str) -> Permissions:
        """What someone may do in a server's channel, or in a thread's parent, as of now."""
        assert channel.guild
        member = await self.member(channel.guild, person, fresh=True)
        if member is None:
            return Permissions.none()
        guild = await self.api.get("/guilds/{guild_id}", guild_id=channel.guild)
        rules = await self._fetch_channel(channel.place.channel)
        return permissions_in(rules, guild, person, member["roles"])

    async def member_of_any(self, id: str) -> Person | None:
        """A person as they are now. None if they are in none of the bot's servers."""
        found = await asyncio.gather(*(self.member(each, id, fresh=True) for each in self.guilds))
        return await self.person({"id": id}, None) if any(found) else None

    def known_name(self, id: str) -> str | None:
        """The name of a channel, person or role, if it is known without a call."""
        channel = self.channels.get(id)
        return channel.name if channel else self.people_names.get(id) or self.role_names.get(id)

    async def name_of(self, id: str) -> str:
        if name := self.known_name(role_of(id) or id):
            return name
        if not id.isdecimal():
            return id
        try:
            try:
                user = await self.api.get("/users/{user}", user=id)
            except Gone:
                return (await self.channel(id)).name or id
        except Denied:
            return id
        self.people_names[id] = display_name(user)
        return self.people_names[id]
