"""Who can see which channels and private threads of the bot's Discord servers."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from platforms.discord.api import Json, code_of
from platforms.discord.directory import PRIVATE_THREAD, Directory
from platforms.discord.permissions import (
    ABOUT_READING,
    CATEGORY,
    MANAGE_THREADS,
    VIEW,
    Rules,
    Server,
)
from platforms.errors import Denied, PlatformError
from platforms.events import Place
from platforms.facts import Fact, Knowledge
from platforms.visibility import ChannelInfo, Readers, Sight

NOT_THERE = (10003, 10004, 10007, 10013, 50001)
"""Discord's answers that a channel, server, member or user is unknown, or closed to the bot."""


@dataclass(frozen=True)
class _View:
    """A server, and which of its channels the bot can see."""

    server: Server
    channels: frozenset[str]


def _all_roles(sights: Collection[Sight]) -> frozenset[str] | None:
    """A person's roles in every server, unless one has not answered."""
    known = [sight.roles for sight in sights if sight.roles is not None]
    return frozenset().union(*known) if known and len(known) == len(sights) else None


class DiscordVisibility(Knowledge):
    """Works from each server's roles and overwrites, and the roles of whoever is asked about."""

    EVENTS = (
        *("GUILD_UPDATE", "GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE", "GUILD_ROLE_DELETE"),
        *("CHANNEL_CREATE", "CHANNEL_UPDATE", "CHANNEL_DELETE", "THREAD_DELETE"),
        # With no privileged intent, these two come only when they concern the bot.
        *("GUILD_MEMBER_UPDATE", "THREAD_MEMBERS_UPDATE"),
    )

    def __init__(self, directory: Callable[[], Directory]) -> None:
        super().__init__()
        self._directory = directory
        self._is_listening = False
        self._listed_guilds = self.facts(self._list_guilds)
        self._views = self.facts(self._read_server)
        self._roles = self.facts(self._read_roles)
        self._in_thread = self.facts(self._read_thread_member)

    async def channels(self, now: datetime) -> Mapping[str, ChannelInfo]:
        views = await asyncio.gather(*(self._views.get(id, now) for id in await self._guilds(now)))
        return {
            id: ChannelInfo(view.server.channels[id].name, view.server.id)
            for fact in views
            if (view := fact.value)
            for id in view.channels
        }

    async def of_channel(self, channel: str, among: Collection[Place], now: datetime) -> Sight:
        itself = frozenset(among) & {Place(channel)}
        guild = (await self._directory().channel(channel)).guild
        if guild is None:
            return Sight("one", itself, frozenset(), now)
        fact = await self._views.get(guild, now)
        view = fact.value
        if view is None or channel not in view.channels:
            # Discord disguises the overwrites of a channel that the bot cannot see.
            return Sight("outsiders", itself, frozenset(), fact.as_of)
        others = {
            place
            for place in among
            if not place.thread
            and place.channel in view.channels
            and view.server.covers(channel, place.channel)
        }
        readers: Readers = "everyone" if view.server.allows(channel, "", (), VIEW) else "some"
        return Sight(readers, itself | others, frozenset([guild]), fact.as_of)

    async def of_person(self, person: str, among: Collection[Place], now: datetime) -> Sight:
        guilds = await self._guilds(now)
        asked = (self._in_server(guild, person, among, now) for guild in guilds)
        answers = await asyncio.gather(*asked, return_exceptions=True)
        sights = []
        for guild, answer in zip(guilds, answers, strict=True):
            if isinstance(answer, Sight):
                sights.append(answer)
            elif isinstance(answer, PlatformError) and any(isinstance(a, Sight) for a in answers):
                unknown = frozenset(place for place in among if self._may_be_in(guild, place))
                sights.append(Sight("one", frozenset(), frozenset(), now, unknown))
            else:
                raise answer
        places = frozenset(place for sight in sights for place in sight.places)
        return Sight(
            "one",
            places,
            frozenset(space for sight in sights for space in sight.spaces),
            min((sight.as_of for sight in sights), default=now),
            frozenset(place for sight in sights for place in sight.unknown) - places,
            _all_roles(sights),
        )

    def observe(self, event: str, data: Json) -> bool:
        """Forget what one of the gateway's events outdates, and say whether it changes access."""
        if event == "READY":
            # A new session replays nothing that was missed. `Connected` follows, and says so.
            self._is_listening = True
            self.forget_all()
            return False
        is_about_guild = event in ("GUILD_CREATE", "GUILD_UPDATE", "GUILD_DELETE")
        guild = data.get("id" if is_about_guild else "guild_id")
        if guild is None:
            return False
        if event in ("THREAD_MEMBERS_UPDATE", "THREAD_DELETE"):
            if (
                known := self._directory().channels.get(data["id"])
            ) and known.type != PRIVATE_THREAD:
                return False
            self._in_thread.forget_all()
        elif self._changes_server(guild, event, data):
            was_known = self._views.last(guild) is not None
            self._views.forget(guild)
            if event == "GUILD_CREATE" and not was_known:
                self.count_change()
                return False  # Every server is announced so on connecting.
        elif person := self._with_new_roles(guild, data):
            self._roles.forget((guild, person))
        else:
            return False
        self.count_change()
        return True

    def _changes_server(self, guild: str, event: str, data: Json) -> bool:
        """Whether an event may change a server's rules. A new topic or colour does not."""
        view = self._views.last(guild)
        match event:
            case "GUILD_CREATE" | "GUILD_DELETE" | "GUILD_ROLE_DELETE" | "CHANNEL_DELETE":
                return True
            case "GUILD_MEMBER_UPDATE":
                return bool(data["user"]["id"] == self._directory().me)
            case "GUILD_UPDATE":
                return not view or view.server.owner != data["owner_id"]
            case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE":
                granted = int(data["role"]["permissions"]) & ABOUT_READING
                return not view or view.server.roles.get(data["role"]["id"]) != granted
            # A category's overwrites reach its channels by copy, each with its own event.
            case "CHANNEL_CREATE" | "CHANNEL_UPDATE" if data["type"] != CATEGORY:
                return not view or view.server.channels.get(data["id"]) != Rules.of(data)
        return False

    def _with_new_roles(self, guild: str, data: Json) -> str | None:
        """The person behind a message, reaction or interaction, if it shows other roles."""
        member = data.get("member") or {}
        person = (member.get("user") or data.get("author") or {}).get("id")
        if not person or "roles" not in member or not self._roles.holds((guild, person)):
            return None
        return (
            None if self._roles.last((guild, person)) == frozenset(member["roles"]) else str(person)
        )

    async def _guilds(self, now: datetime) -> list[str]:
        directory = self._directory()
        if self._is_listening:
            return sorted(directory.guilds)
        return (await self._listed_guilds.get(directory.me, now)).value

    def _may_be_in(self, guild: str, place: Place) -> bool:
        known = self._directory().channels.get(place.channel)
        return known is None or known.guild == guild

    async def _in_server(
        self, guild: str, person: str, among: Collection[Place], now: datetime
    ) -> Sight:
        """What a person may read in one server."""
        membership = await self._roles.get((guild, person), now)
        held = membership.value or frozenset()
        nothing = Sight("one", frozenset(), frozenset(), membership.as_of, roles=held)
        if (roles := membership.value) is None:
            return nothing
        if not any(self._may_be_in(guild, place) for place in among):
            return replace(nothing, spaces=frozenset([guild]))
        fact = await self._views.get(guild, now)
        if (view := fact.value) is None:
            return nothing
        server = view.server
        places = {
            place
            for place in among
            if place.channel in view.channels
            and server.allows(place.channel, person, roles, *server.channels[place.channel].to_read)
        }
        threads = [
            place
            for place in places
            if place.thread and not server.allows(place.channel, person, roles, MANAGE_THREADS)
        ]
        answers = await asyncio.gather(*(self._is_in(place, person, now) for place in threads))
        joined = dict(zip(threads, answers, strict=True))
        return Sight(
            "one",
            frozenset(places - {place for place, it in joined.items() if not (it and it.value)}),
            frozenset([guild]),
            min(each.as_of for each in (membership, fact, *answers) if each),
            frozenset(place for place, it in joined.items() if it is None),
            roles,
        )

    async def _is_in(self, thread: Place, person: str, now: datetime) -> Fact[bool] | None:
        """Whether a thread is open to someone who reads its parent. None if Discord is silent."""
        assert thread.thread
        known = self._directory().channels.get(thread.thread)
        if known and known.type != PRIVATE_THREAD:
            return Fact(True, now)
        try:
            return await self._in_thread.get((thread.thread, person), now)
        except PlatformError:
            return None

    async def _get(self, path: str, **ids: str) -> Any:
        """Read a route. None only if Discord says that the thing is not there."""
        try:
            return await self._directory().api.get(path, None, **ids)
        except Denied as error:
            if code_of(error) in NOT_THERE:
                return None
            raise

    async def _list_guilds(self, _me: str) -> list[str]:
        return [guild["id"] for guild in await self._directory().api.get("/users/@me/guilds")]

    async def _read_server(self, id: str) -> _View | None:
        me = self._directory().me
        guild, channels, my_roles = await asyncio.gather(
            self._get("/guilds/{guild_id}", guild_id=id),
            self._get("/guilds/{guild_id}/channels", guild_id=id),
            self._read_roles((id, me)),
        )
        if guild is None or channels is None or my_roles is None:
            return None
        server = Server.of(guild, channels, me)
        seen = (each for each in server.channels if server.allows(each, me, my_roles, VIEW))
        return _View(server, frozenset(seen))

    async def _read_roles(self, key: tuple[str, str]) -> frozenset[str] | None:
        """A person's roles in a server. None if they are not in it."""
        guild, person = key
        member = await self._get("/guilds/{guild_id}/members/{user}", guild_id=guild, user=person)
        return frozenset(member["roles"]) if member else None

    async def _read_thread_member(self, key: tuple[str, str]) -> bool:
        """Listing a thread's members needs a privileged intent, but asking after one does not."""
        thread, person = key
        path = "/channels/{channel_id}/thread-members/{user}"
        return await self._get(path, channel_id=thread, user=person) is not None
