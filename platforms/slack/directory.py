"""Looks up the bot, and the people and channels of its Slack workspace."""

import asyncio
import time
from contextlib import suppress
from typing import Generic, TypeVar

from platforms.errors import Denied, Misconfigured
from platforms.events import Person, Place, Setting
from platforms.pacing import Budget
from platforms.slack.api import BOT_TOKEN_FIX, Api, Json

REMEMBER_SECONDS = 3600
LIST_SECONDS = 300
SLACKS_OWN = ("USLACKBOT", "USLACK")
"""The users as whom Slack itself writes. Their profiles do not say that they are bots."""

T = TypeVar("T")


def setting_of(channel: str) -> Setting:
    return "dm" if channel.startswith("D") else "channel"


def display_name(user: Json) -> str:
    profile = user.get("profile", user)
    return str(profile.get("display_name") or profile.get("real_name") or user.get("name", ""))


def names_of(user: Json) -> list[str]:
    """Every name that a person goes by, in lower case."""
    real_name = user.get("profile", {}).get("real_name", "")
    return [name.casefold() for name in (display_name(user), real_name, user.get("name", ""))]


def _is_person(user: Json) -> bool:
    return not (user.get("deleted") or user.get("is_bot") or user["id"] in SLACKS_OWN)


class _Remembered(Generic[T]):
    """Values by ID, each good for some seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._values: dict[str, tuple[T, float]] = {}

    def get(self, id: str) -> T | None:
        value, expiry = self._values.get(id, (None, 0))
        return value if time.monotonic() < expiry else None

    def set(self, id: str, value: T) -> None:
        self._values[id] = (value, time.monotonic() + self._seconds)


class Directory:
    """Looks up names and people. Names and profiles are remembered for an hour."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._names: _Remembered[str] = _Remembered(REMEMBER_SECONDS)
        self._users: _Remembered[Json] = _Remembered(REMEMBER_SECONDS)
        self._being_asked: dict[str, asyncio.Event] = {}
        self._everyone: _Remembered[list[Json]] = _Remembered(LIST_SECONDS)
        self._listing_people = asyncio.Lock()
        self._people_pages = Budget(per_minute=18, burst=15)
        self.team = ""
        self._teams: set[str] = set()
        """The workspace, and its organisation if it has one."""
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
        self.team = auth.get("team_id", "")
        self._teams = {auth[key] for key in ("team_id", "enterprise_id") if auth.get(key)}

    def is_own(self, message: Json) -> bool:
        return message.get("user") == self.bot_user or message.get("bot_id") == self.bot_id

    async def person(self, id: str, team: str | None = None, *, via_app: bool = False) -> Person:
        """Describe who is behind an event. Slack is asked only when the event leaves it open.

        An event may name no team, or a sibling workspace of the same organisation. And a post
        `via_app` may be a bot's or a person's. Whom Slack does not know is no member.
        """
        if id == self.bot_user or id in SLACKS_OWN:
            return Person(id, self.known_name(id), is_bot=True)
        if team in self._teams and not via_app:
            zone = (self._users.get(id) or {}).get("tz") or ""
            return Person(id, self.known_name(id), time_zone=zone)
        user = await self.user(id)
        is_bot = user.get("is_bot", False) if user else via_app
        external = team not in self._teams and not self._is_colleague(user)
        zone = user.get("tz") or ""
        return Person(id, self.known_name(id), is_bot=is_bot, external=external, time_zone=zone)

    async def user(self, id: str, *, fresh: bool = False) -> Json:
        """A person's profile, which is empty if Slack will not give it."""
        # A flood from one sender would otherwise ask once for each message.
        if not fresh and (answered := self._being_asked.get(id)):
            await answered.wait()
        if not fresh and (known := self._users.get(id)) is not None:
            return known
        answered = self._being_asked.setdefault(id, asyncio.Event())
        try:
            user: Json = (await self._api.call("users.info", user=id))["user"]
        except Denied:
            user = {}
        finally:
            self._being_asked.pop(id, None)
            answered.set()
        self._users.set(id, user)
        if user:
            self._names.set(id, display_name(user))
        return user

    def known_name(self, id: str) -> str:
        """The name of an ID if it is known without a call, or else an empty string."""
        return self.bot_name if id == self.bot_user else self._names.get(id) or ""

    async def name_of(self, id: str) -> str:
        if name := self.known_name(id):
            return name
        if id.startswith(("U", "W")):
            await self.user(id)
        elif id.startswith(("C", "G")):
            with suppress(Denied):
                self._names.set(id, (await self.channel(id)).get("name", ""))
        return self.known_name(id) or id

    async def channel(self, id: str) -> Json:
        return dict((await self._api.call("conversations.info", channel=id))["channel"])

    async def member(self, id: str) -> Person | None:
        """A person as they are now. None if they have left."""
        user = await self.user(id, fresh=True)
        return await self.person(id) if user and not user.get("deleted") else None

    async def everyone(self) -> list[Json]:
        """The profiles of the workspace's people. Slack cannot search them, so they are listed."""
        async with self._listing_people:
            if (people := self._everyone.get("")) is None:
                pages = self._api.pages("users.list", budget=self._people_pages, limit=999)
                people = [user async for page in pages for user in page["members"]]
                self._everyone.set("", people)
                for user in people:
                    self._users.set(user["id"], user)
                    self._names.set(user["id"], display_name(user))
        return list(filter(_is_person, people))

    async def people_named(self, name: str) -> list[Person]:
        """Find people with a name, or a word of one, that starts so. Exact matches come first."""
        wanted = name.strip().casefold()
        if not wanted:
            return []
        found = [
            user
            for user in await self.everyone()
            if any(f" {wanted}" in f" {each}" for each in names_of(user))
        ]
        found.sort(key=lambda user: wanted not in names_of(user))
        return [
            Person(
                user["id"],
                display_name(user),
                external=not self._is_colleague(user),
                time_zone=user.get("tz") or "",
            )
            for user in found
        ]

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

    def _is_colleague(self, user: Json) -> bool:
        """Whether a profile is of this workspace, or of its Enterprise Grid organisation."""
        teams = {user.get("team_id"), user.get("enterprise_user", {}).get("enterprise_id")}
        return not teams.isdisjoint(self._teams)
