"""Looks up the bot, and the people and channels of its Slack workspace."""

import time

from platforms.errors import Denied, Misconfigured
from platforms.events import Person, Place, Setting
from platforms.pacing import Budget
from platforms.slack.api import BOT_TOKEN_FIX, Api, Json

NAME_SECONDS = 3600


def setting_of(channel: str) -> Setting:
    return "dm" if channel.startswith("D") else "channel"


def display_name(user: Json) -> str:
    profile = user.get("profile", user)
    return str(profile.get("display_name") or profile.get("real_name") or user.get("name", ""))


class Directory:
    """Looks up names and memberships. Names are remembered for an hour."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._names: dict[str, tuple[str, float]] = {}
        self._teams: set[str] = set()
        self._listings = Budget(per_minute=18, burst=15)
        self.bot_user = self.bot_id = self.bot_name = self.name = self.url = ""

    async def identify(self) -> None:
        """Learn who the bot is. This also checks its token."""
        auth = await self._api.call("auth.test")
        if not auth.get("bot_id"):
            raise Misconfigured(f"The Slack token is not a bot's. {BOT_TOKEN_FIX}")
        self.bot_user = auth["user_id"]
        self.bot_id = auth["bot_id"]
        self.bot_name = auth.get("user", "")
        self.name = auth.get("team", "")
        self.url = auth.get("url", "").rstrip("/")
        self._teams = {auth[key] for key in ("team_id", "enterprise_id") if auth.get(key)}

    def is_own(self, message: Json) -> bool:
        return message.get("user") == self.bot_user or message.get("bot_id") == self.bot_id

    def person(self, id: str, team: str | None = None) -> Person:
        return Person(id, self.known_name(id), external=bool(team) and team not in self._teams)

    def known_name(self, id: str) -> str:
        """The name of an ID if it is known without a call, or else an empty string."""
        if id == self.bot_user:
            return self.bot_name
        name, expiry = self._names.get(id, ("", 0))
        return name if time.monotonic() < expiry else ""

    async def name_of(self, id: str) -> str:
        if name := self.known_name(id):
            return name
        try:
            if id.startswith(("U", "W")):
                name = display_name((await self._api.call("users.info", user=id))["user"])
            elif id.startswith(("C", "G")):
                name = (await self.channel(id)).get("name", "")
        except Denied:
            return id
        self._names[id] = (name, time.monotonic() + NAME_SECONDS)
        return name or id

    async def channel(self, id: str) -> Json:
        return dict((await self._api.call("conversations.info", channel=id))["channel"])

    async def can_see(self, channel: str, person: str) -> bool:
        """Whether a person can read a channel or a DM."""
        try:
            info = await self.channel(channel)
        except Denied:
            return False
        if info.get("is_im"):
            return info.get("user") == person
        if not info.get("is_private") and await self._is_full_member(person):
            return True
        async for page in self._api.pages("conversations.members", channel=channel, limit=1000):
            if person in page["members"]:
                return True
        return False

    async def open_dm(self, person: str) -> Place:
        return Place((await self._api.call("conversations.open", users=person))["channel"]["id"])

    async def conversations(self, types: str) -> list[Json]:
        """List the unarchived conversations of these comma-separated types."""
        pages = self._api.pages(
            "conversations.list",
            budget=self._listings,
            types=types,
            exclude_archived=True,
            limit=999,
        )
        return [channel async for page in pages for channel in page["channels"]]

    async def _is_full_member(self, person: str) -> bool:
        """Whether a person may read public channels that they are not in.

        Guests and people from other organisations may not.
        """
        found = await self._api.call("users.info", user=person, tolerate=("user_not_found",))
        user = found.get("user", {})
        return user.get("team_id") in self._teams and not (
            user.get("is_restricted") or user.get("deleted")
        )
