"""Who can see which of a Slack workspace's channels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from platforms.errors import PlatformError
from platforms.events import Place
from platforms.facts import Fact, Knowledge
from platforms.slack.api import Api, Json
from platforms.slack.directory import SLACKS_OWN, Directory
from platforms.visibility import ChannelInfo, Readers, Sight

SHARED_FLAGS = ("is_shared", "is_ext_shared", "is_org_shared", "is_pending_ext_shared")
MAX_UNLISTED = 10
"""The most members of one channel who are looked up singly. With more, it has outsiders."""

Standing = Literal["full", "guest", "outsider", "bot", "gone"]
"""An outsider is of another workspace, even one of the same Enterprise Grid organisation."""


@dataclass(frozen=True)
class _Channel:
    name: str
    private: bool
    shared: bool

    @classmethod
    def of(cls, raw: Json) -> "_Channel":
        shared = any(raw.get(flag) for flag in (*SHARED_FLAGS, "pending_shared"))
        return cls(raw.get("name", ""), raw.get("is_private", True), shared)


class SlackVisibility(Knowledge):
    """Works from listings: the bot's channels, the workspace's people, and who is in what."""

    def __init__(self, api: Api, directory: Directory) -> None:
        super().__init__()
        self._api = api
        self._directory = directory
        self._channels_of = self.facts(self._list_channels)
        self._unjoined = self.facts(self._look_up_channel)
        self._members_of = self.facts(self._list_members)
        self._people_of = self.facts(self._list_people)
        self._standing_of = self.facts(self._look_up_person)
        self._last_standing: dict[str, Standing] = {}
        self._last_private: dict[str, bool] | None = None
        """What events are compared with. Both outlast a listing that is being read again."""

    async def channels(self, now: datetime) -> Mapping[str, ChannelInfo]:
        mine = await self._channels_of.get(self._directory.bot_user, now)
        return {id: ChannelInfo(each.name, self._directory.team) for id, each in mine.value.items()}

    async def of_channel(self, channel: str, among: Collection[Place], now: datetime) -> Sight:
        mine = await self._channels_of.get(self._directory.bot_user, now)
        here, as_of = mine.value.get(channel), mine.as_of
        if here is None:
            unjoined = await self._unjoined.get(channel, now)
            here, as_of = unjoined.value, min(as_of, unjoined.as_of)
        itself = frozenset(place for place in among if place.channel == channel)
        if here is None or here.shared:
            return Sight("outsiders", itself, frozenset(), as_of)
        mixed = await self._has_outsiders(channel, now)
        as_of = min(as_of, mixed.as_of)
        if mixed.value:
            return Sight("outsiders", itself, frozenset(), as_of)
        readers: Readers = "some" if here.private else "everyone"
        places = itself | _public(among, mine.value)
        return Sight(readers, places, frozenset([self._directory.team]), as_of)

    async def of_person(self, person: str, among: Collection[Place], now: datetime) -> Sight:
        standing = await self._standing(person, now)
        if standing.value == "gone":
            return Sight("one", frozenset(), frozenset(), standing.as_of)
        mine = await self._channels_of.get(self._directory.bot_user, now)
        as_of = min(standing.as_of, mine.as_of)
        is_full = standing.value == "full"
        spaces = frozenset([self._directory.team] if is_full else [])
        places = _public(among if is_full else (), mine.value)
        if rest := frozenset(place for place in among if place.channel in mine.value) - places:
            try:
                theirs = await self._channels_of.get(person, now)
            except PlatformError:
                return Sight("one", places, spaces, as_of, unknown=rest)
            places |= {place for place in rest if place.channel in theirs.value}
            as_of = min(as_of, theirs.as_of)
        return Sight("one", places, spaces, as_of)

    def observe(self, event: Json) -> bool:
        """Forget what one of Slack's events outdates, and say whether it changes access."""
        me = self._directory.bot_user
        match event["type"]:
            case "member_joined_channel" | "member_left_channel":
                self._members_of.forget(event["channel"])
                self._unjoined.forget(event["channel"])
                self._channels_of.forget(event["user"])
            case "channel_shared" | "channel_unshared" | "channel_left" | "group_left":
                self._forget_channel(event["channel"])
            case "channel_deleted" | "group_deleted":
                self._forget_channel(event["channel"])
            case "message" if self._contradicts_listing(event):
                self._channels_of.forget(me)
                self._unjoined.forget(event["channel"])
            case "user_change" if self._changes_standing(event["user"]):
                self._people_of.forget_all()
                self._standing_of.forget(event["user"]["id"])
                self._channels_of.forget(event["user"]["id"])
            case _:
                return False
        self.count_change()
        return True

    def _forget_channel(self, channel: str) -> None:
        self._channels_of.forget_all()
        self._unjoined.forget(channel)
        self._members_of.forget(channel)

    def _contradicts_listing(self, message: Json) -> bool:
        """Whether a message shows that its channel is new to the bot, or has turned.

        No other event tells that a channel has turned private or public.
        """
        if self._last_private is None or message.get("channel_type") not in ("channel", "group"):
            return False
        private: bool = message["channel_type"] == "group"
        before = self._last_private.get(message["channel"])
        self._last_private[message["channel"]] = private
        return before != private

    def _changes_standing(self, user: Json) -> bool:
        """Whether a changed profile changes access. Most are a new status or picture."""
        before = self._last_standing.get(user["id"])
        after = self._note_standing(user)
        return after != before if before else after in ("guest", "gone")

    async def _has_outsiders(self, channel: str, now: datetime) -> Fact[bool]:
        """Whether anyone in a channel is a guest, or of another workspace."""
        members = await self._members_of.get(channel, now)
        people = await self._people_of.get(self._directory.team, now)
        as_of = min(members.as_of, people.as_of)
        if any(people.value.get(id) in ("guest", "outsider") for id in members.value):
            return Fact(True, as_of)
        # The listing lacks those who joined after it, and an organisation's own apps.
        unlisted = sorted(id for id in members.value if id not in people.value)
        for id in unlisted[:MAX_UNLISTED]:
            standing = await self._standing_of.get(id, now)
            as_of = min(as_of, standing.as_of)
            if standing.value in ("guest", "outsider"):
                return Fact(True, as_of)
        return Fact(len(unlisted) > MAX_UNLISTED, as_of)

    async def _standing(self, person: str, now: datetime) -> Fact[Standing]:
        people = self._people_of.fresh(self._directory.team, now)
        if people and person in people.value:
            return Fact(people.value[person], people.as_of)
        return await self._standing_of.get(person, now)

    def _note_standing(self, user: Json) -> Standing:
        standing: Standing
        teams = {user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ())}
        if user.get("deleted"):
            standing = "gone"
        elif user.get("is_bot") or user["id"] in SLACKS_OWN:
            standing = "bot"
        elif self._directory.team not in teams or user.get("is_stranger"):
            standing = "outsider"
        elif user.get("is_restricted") or user.get("is_ultra_restricted"):
            standing = "guest"
        else:
            standing = "full"
        self._last_standing[user["id"]] = standing
        return standing

    async def _list_channels(self, person: str) -> dict[str, _Channel]:
        """The channels that someone is in. Slack lists a private one only if the bot is too."""
        is_me = person == self._directory.bot_user
        pages = self._api.pages(
            "users.conversations",
            user=None if is_me else person,
            types="public_channel,private_channel",
            limit=999,
            tolerate=("user_not_found",),
        )
        found = {
            raw["id"]: _Channel.of(raw) async for page in pages for raw in page.get("channels", ())
        }
        if is_me:
            self._last_private = {id: each.private for id, each in found.items()}
        return found

    async def _look_up_channel(self, id: str) -> _Channel | None:
        """A channel that the bot is not in, where a slash command still reaches it."""
        info = await self._api.call(
            "conversations.info", channel=id, tolerate=("channel_not_found",)
        )
        return _Channel.of(info["channel"]) if info else None

    async def _list_members(self, channel: str) -> frozenset[str]:
        pages = self._api.pages("conversations.members", channel=channel, limit=1000)
        return frozenset([id async for page in pages for id in page["members"]])

    async def _list_people(self, _team: str) -> dict[str, Standing]:
        pages = self._api.pages("users.list", limit=999)
        return {
            user["id"]: self._note_standing(user)
            async for page in pages
            for user in page["members"]
        }

    async def _look_up_person(self, id: str) -> Standing:
        hidden = ("user_not_found", "user_not_visible")
        info = await self._api.call("users.info", user=id, tolerate=hidden)
        return self._note_standing(info["user"]) if info else "outsider"


def _public(among: Collection[Place], channels: Mapping[str, _Channel]) -> frozenset[Place]:
    return frozenset(
        place for place in among if (each := channels.get(place.channel)) and not each.private
    )
