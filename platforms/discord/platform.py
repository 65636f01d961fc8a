"""Implements the `Platform` protocol for Discord."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import count
from typing import Self

from discord.utils import snowflake_time

from platforms.content import Post, Upload
from platforms.discord import attachments, commands
from platforms.discord.api import (
    ARCHIVED,
    THREAD_EXISTS,
    UNKNOWN_MESSAGE,
    Api,
    Json,
    code_of,
)
from platforms.discord.directory import FORUMS, BoundedDict, Directory
from platforms.discord.feed import Feed
from platforms.discord.gateway import Gateway, retry_pause
from platforms.discord.history import MESSAGE, MESSAGES, History, first_id
from platforms.discord.interactions import Interactions
from platforms.discord.outgoing import fits, label, message_body, without_signature
from platforms.discord.spec import API_URL, GATEWAY_URL, LIMITS
from platforms.discord.visibility import DiscordVisibility
from platforms.emoji import qualified
from platforms.errors import Denied, Gone, Misconfigured, PlatformError, Rejected, Uncertain, Unsent
from platforms.events import ChatMessage, Disconnected, File, HistoryPage, Moved, Person, Place
from platforms.markdown import split
from platforms.pacing import Budget
from platforms.protocol import HistoryReader, Receiver

CLOCK_SKEW = timedelta(minutes=2)
BACKGROUND_PAGES_PER_MINUTE = 240
REFUSED = "🚫"


class DiscordPlatform:
    name = "discord"
    documents = None
    transcripts = None
    home_tab = None
    thread_status = None
    limits = LIMITS

    def __init__(self, token: str, api_url: str = API_URL, gateway_url: str = GATEWAY_URL) -> None:
        self._token = token
        self._api_url = api_url
        self._gateway_url = gateway_url
        self._directory_or_none: Directory | None = None
        self.visibility = DiscordVisibility(lambda: self._directory)
        self._background_pages = Budget(BACKGROUND_PAGES_PER_MINUTE, 10)
        self._dms: dict[str, Place] = {}
        self._opening_thread = asyncio.Lock()
        self._nonces: BoundedDict[str, str] = BoundedDict(2000)
        """Each recent post's nonce. Discord shows it when the post is made, never in history."""

    @property
    def _directory(self) -> Directory:
        if self._directory_or_none is None:
            raise Unsent("Discord is not connected yet.")
        return self._directory_or_none

    @property
    def _api(self) -> Api:
        return self._directory.api

    @property
    def _history(self) -> History:
        return History(self._directory)

    @property
    def history_reader(self) -> HistoryReader:
        return self

    async def run(self, receiver: Receiver) -> None:
        self._directory_or_none = await self._log_in(receiver)
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._listen(receiver, tasks)
        except ExceptionGroup as failures:
            # Not `except*`: on Python 3.11.2, what is raised there becomes a group again.
            for failure in failures.exceptions:
                if isinstance(failure, Misconfigured):
                    raise failure from None
            raise
        finally:
            self.visibility.close()
            await self._api.close()

    @asynccontextmanager
    async def without_events(self) -> AsyncIterator[Self]:
        """Make calls work without `run`, so that no session answers for a running bot."""
        self._directory_or_none = await Directory.log_in(self._api_url, self._token)
        try:
            yield self
        finally:
            await self._api.close()

    async def _log_in(self, receiver: Receiver) -> Directory:
        """Log in, and retry until Discord can be reached."""
        failures = 0
        while True:
            try:
                return await Directory.log_in(self._api_url, self._token)
            except Misconfigured:
                raise
            except PlatformError as error:
                if not failures:
                    with suppress(Exception):
                        await receiver.receive(Disconnected(str(error)))
                failures += 1
                await asyncio.sleep(error.retry_after or retry_pause(failures))

    async def _listen(self, receiver: Receiver, tasks: asyncio.TaskGroup) -> None:
        """Run the gateway, and route each event to the part that handles it."""
        api, directory = self._api, self._directory
        feed = Feed(receiver, directory, tasks)
        interactions = Interactions(self, directory, receiver)
        sessions = count()

        def route(name: str, data: Json) -> None:
            if self.visibility.observe(name, data):
                feed.report_access_changed()
            if name == "INTERACTION_CREATE":
                tasks.create_task(interactions.serve(data))
            elif name in Feed.EVENTS:
                if "nonce" in data and data["author"]["id"] == directory.me:
                    self._nonces[data["id"]] = data["nonce"]
                feed.enqueue(name, data)
            else:
                directory.observe(name, data)
            if name == "READY" and next(sessions) == 0:
                tasks.create_task(commands.keep_declared(api, data["application"]["id"], receiver))

        events = ("INTERACTION_CREATE", *Feed.EVENTS, *Directory.EVENTS, *DiscordVisibility.EVENTS)
        await Gateway(api, self._gateway_url, events, route, feed.report_state).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, fits)

    def link(self, place: Place, message: str) -> str:
        if self._directory_or_none is None:
            return ""
        # Every server's channels are announced on connecting, so one that is unknown is a DM.
        channel = self._directory.channels.get(place.channel)
        guild = channel.guild if channel and channel.guild else "@me"
        holder = self._directory.channel_holding(place, message)
        return f"https://discord.com/channels/{guild}/{holder}/{message}"

    def sent_at(self, message: str) -> datetime | None:
        return snowflake_time(int(message))

    def takes_posts(self, channel: str) -> bool:
        known = self._directory_or_none and self._directory.channels.get(channel)
        return not (known and known.type in FORUMS)

    async def send(self, place: Place, post: Post, key: str) -> str:
        body = self._body(post)
        made = await self._create(place.thread or place.channel, body, post.file, _nonces(key))
        self._nonces[made["id"]] = key
        if _comparable(made["content"]) != _comparable(body["content"]):
            # The nonce led to an earlier attempt, which carried an older version.
            try:
                await self.edit(place, made["id"], post)
            except PlatformError as error:
                raise Uncertain(str(error)) from error
        return str(made["id"])

    async def _create(
        self, channel: str, body: Json, file: Upload | None, nonces: Sequence[str]
    ) -> Json:
        """Create a post under the first nonce that does not belong to a deleted one."""
        marked = body | {"nonce": nonces[0], "enforce_nonce": True}
        try:
            return dict(await self._api.call("POST", MESSAGES, marked, file, channel_id=channel))
        except Gone as error:
            # For some minutes, the nonce of a deleted post answers "unknown message".
            if code_of(error) != UNKNOWN_MESSAGE or len(nonces) == 1:
                raise
            return await self._create(channel, body, file, nonces[1:])

    def _body(self, post: Post) -> Json:
        if post.file and len(post.file.data) > self.limits.upload_bytes:
            raise Rejected("The file is over Discord's limit of 10 MiB.")
        return message_body(post)

    async def find(
        self, place: Place, post: Post, key: str, since: datetime, claimed: Collection[str]
    ) -> str | None:
        """Look for the post of an uncertain send: by its nonce if known, else by its content."""
        channel = await self._directory.channel(place.thread or place.channel)
        # An upgrade or a reload may have changed the post's signature since it was sent.
        forms = (post, replace(post, signature=None))
        wanted = {_comparable(message_body(form)["content"]) for form in forms}
        has_file = post.file is not None
        nonces = _nonces(key)
        alike = []
        for data in await self._history.raw(channel, since - CLOCK_SKEW):
            id: str = data["id"]
            if data["author"]["id"] != self._directory.me or id in claimed:
                continue
            if id in self._nonces:
                if self._nonces[id] in nonces:
                    return id
            elif bool(data["attachments"]) == has_file:
                readings = (data["content"], without_signature(data["content"]))
                if any(_comparable(reading) in wanted for reading in readings):
                    alike.append(id)
        later = [id for id in alike if int(id) >= first_id(since)]
        if later:
            return later[0]
        return alike[-1] if alike else None

    async def edit(self, place: Place, message: str, post: Post) -> None:
        await self._call_on_message("PATCH", MESSAGE, place, message, self._body(post), post.file)

    async def delete(self, place: Place, message: str) -> None:
        with suppress(Gone):
            await self._call_on_message("DELETE", MESSAGE, place, message)

    async def react(self, place: Place, message: str, emoji: str, active: bool) -> None:
        name = self._directory.emoji.get(emoji.strip(":")) or qualified(emoji)
        if name is None or name.startswith(":"):
            raise Rejected("Discord does not know this emoji.")
        path = MESSAGE + "/reactions/{emoji}/@me"
        await self._call_on_message("PUT" if active else "DELETE", path, place, message, emoji=name)

    async def pin(self, place: Place, message: str) -> None:
        await self._call_on_message("PUT", MESSAGES + "/pins/{message}", place, message)

    async def _call_on_message(
        self,
        method: str,
        path: str,
        place: Place,
        message: str,
        body: Json | None = None,
        file: Upload | None = None,
        **ids: str,
    ) -> None:
        """Call a route on a message. If its thread is archived, reopen that and call again."""
        channel = self._directory.channel_holding(place, message)
        ids |= {"channel_id": channel, "message": message}
        try:
            await self._api.call(method, path, body, file, **ids)
        except Denied as error:
            if code_of(error) != ARCHIVED:
                raise
            reopened = {"archived": False}
            await self._api.call("PATCH", "/channels/{channel_id}", reopened, channel_id=channel)
            await self._api.call(method, path, body, file, **ids)

    async def refuse(self, message: ChatMessage, reason: str) -> None:
        await self.react(message.place, message.id, REFUSED, True)

    async def open_thread(self, place: Place, title: str) -> None:
        if place.thread is None or place.thread in self._directory.channels:
            return
        body = {"name": label(title.strip() or "Thread", 100), "auto_archive_duration": 1440}
        try:
            # One at a time: the SDK logs an error for each call that queues on a long rate limit.
            async with self._opening_thread:
                ids = {"channel_id": place.channel, "message": place.thread}
                thread = await self._api.call("POST", MESSAGE + "/threads", body, None, **ids)
        except (Denied, Rejected) as error:
            if code_of(error) == THREAD_EXISTS:
                return
            # A forum post, or a thread that outlived its root, exists and yet cannot be made.
            try:
                await self._directory.channel(place.thread)
            except Gone:
                raise error from None
        else:
            self._directory.learn(thread)

    async def open_dm(self, person: str) -> Place:
        if person not in self._dms:
            dm = await self._api.call("POST", "/users/@me/channels", {"recipient_id": person})
            self._dms[person] = self._directory.learn(dm).place
        return self._dms[person]

    async def dm_channels(self, people: Sequence[str]) -> list[str]:
        channels = []
        for person in filter(str.isdecimal, dict.fromkeys(people)):
            with suppress(Denied, Rejected):
                channels.append((await self.open_dm(person)).channel)
        return channels

    async def name_of(self, id: str) -> str:
        return await self._directory.name_of(id)

    async def people_named(self, channel: str, name: str) -> list[Person]:
        return await self._directory.people_named(channel, name)

    async def zone_of(self, person: str) -> str | None:
        """Discord tells a bot nobody's time zone."""
        return None

    async def member(self, person: str) -> Person | None:
        return await self._directory.member_of_any(person)

    async def download(self, file: File) -> bytes:
        return await attachments.download(self._api, file)

    async def parent(self, place: Place) -> ChatMessage | None:
        return await self._history.parent(place)

    async def history(self, place: Place, since: datetime) -> list[ChatMessage]:
        return await self._history.messages(place, since)

    async def page(
        self, place: Place, start: str | None = None, *, background: bool = False
    ) -> HistoryPage:
        if background:
            await self._background_pages.wait()
        return await self._history.page(place, start)

    async def message(self, place: Place, id: str) -> ChatMessage | None:
        return await self._history.message(place, id)

    async def moved_threads(
        self, channel: str, since: datetime, known: Sequence[str], start: str | None = None
    ) -> Moved:
        return Moved(await self._history.moved_threads(channel, since))


def _nonces(key: str) -> list[str]:
    """The key, and spares that are the same on every attempt."""
    return [key, *(hashlib.sha256(f"{n} {key}".encode()).hexdigest()[:25] for n in range(3))]


def _comparable(content: str) -> str:
    """A post's content without what Discord may drop: white space and invisible characters."""
    return "".join(filter(str.isprintable, re.sub(r"[\s\ufe0f]", "", content)))
