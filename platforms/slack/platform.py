"""Implements the `Platform` protocol for Slack."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Literal, NoReturn, Self

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier

from platforms import emoji as emojis
from platforms import markdown as markdowns
from platforms.content import Post
from platforms.errors import Gone, Misconfigured, Rejected, ThreadsOnly, Uncertain, Unsent
from platforms.events import ChatMessage, File, HistoryPage, Moved, Person, Place
from platforms.parts import shorten
from platforms.protocol import MAX_PEOPLE_FOUND, Documents, HistoryReader, Receiver
from platforms.slack import files, prose
from platforms.slack.api import APP_TOKEN_FIX, ROOT_DELETED, SIGNING_SECRET_FIX, Api, Json
from platforms.slack.blocks import message_body, with_rich_text
from platforms.slack.canvases import Canvases
from platforms.slack.connection import Connection
from platforms.slack.directory import Directory
from platforms.slack.history import History, metadata_for
from platforms.slack.incoming import time_of
from platforms.slack.listeners import Listeners
from platforms.slack.mrkdwn import escape
from platforms.slack.spec import API_URL, LIMITS
from platforms.slack.surfaces import AgentSessions, AppHome
from platforms.slack.transcripts import SlackTranscripts
from platforms.slack.visibility import SlackVisibility

MAX_REQUEST_BYTES = 1024 * 1024


class SlackPlatform:
    name = "slack"
    limits = LIMITS

    def __init__(
        self,
        *,
        bot_token: str,
        app_token: str | None = None,
        api_url: str = API_URL,
        signing_secret: str | None = None,
        transport: Literal["socket", "http"] = "socket",
        canvases: bool = True,
        two_way_canvases: bool = True,
        agent_view: bool = False,
        ping_seconds: float = 10,
        retry_seconds: float = 0.5,
    ) -> None:
        """Prepare the adapter, without any call yet.

        A socket is given up after one and a half `ping_seconds` of silence. The pause between
        failed connections doubles from `retry_seconds` up to `ping_seconds`.
        """
        self._over_http = transport == "http"
        self._app_token = None if self._over_http else (app_token or "").strip()
        self._signing_secret = (signing_secret or "").strip()
        self._ping_seconds = ping_seconds
        self._retry_seconds = retry_seconds
        self._api = Api(bot_token, api_url)
        self._directory = Directory(self._api)
        self._history = History(self._api, self._directory)
        self._uploads: deque[str] = deque(maxlen=1000)
        self._thread_only: set[str] = set()
        self._listeners: Listeners | None = None
        self.documents: Documents | None = (
            Canvases(self._api, self._directory, two_way=two_way_canvases) if canvases else None
        )
        self.transcripts = SlackTranscripts(self._api)
        self.visibility = SlackVisibility(self._api, self._directory)
        self.home_tab = AppHome(self._api)
        self.thread_status = AgentSessions(self._api) if agent_view else None

    @property
    def history_reader(self) -> HistoryReader:
        return self

    async def run(self, receiver: Receiver) -> None:
        if self._over_http and not self._signing_secret:
            raise Misconfigured(f"Slack's HTTP requests cannot be checked. {SIGNING_SECRET_FIX}")
        if self._app_token == "":
            raise Misconfigured(f"Socket Mode needs an app token. {APP_TOKEN_FIX}")
        async with self._api.opened():
            listeners = Listeners(self._api, self._directory, self.visibility, self, receiver)
            self._listeners = listeners
            connection = Connection(
                self._api,
                self._directory,
                listeners,
                self._app_token,
                self._ping_seconds,
                self._retry_seconds,
            )
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(connection.stay_connected())
                    tasks.create_task(self._api.watch_token())
            except ExceptionGroup as failures:
                # Not `except*`: on Python 3.11.2, what is raised there becomes a group again.
                for failure in failures.exceptions:
                    if isinstance(failure, Misconfigured):
                        raise failure from None
                raise
            finally:
                self._listeners = None
                self.visibility.close()
                await listeners.close()

    @asynccontextmanager
    async def without_events(self) -> AsyncIterator[Self]:
        """Make calls work without `run`, so that no socket takes events from a running bot."""
        async with self._api.opened():
            await self._directory.identify()
            yield self

    async def handle_request(self, request: web.Request) -> web.Response:
        """Take an event, command or interaction that Slack sent over HTTP."""
        if not (self._over_http and self._signing_secret):
            return web.Response(status=404)
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return web.Response(status=413)
        headers = dict(request.headers)
        if not _is_signed(self._signing_secret, bytes(body), headers):
            return web.Response(status=401)
        if self._listeners is None or not self._directory.bot_user:
            return web.Response(status=503)
        signed = AsyncBoltRequest(body=body.decode(), headers={**headers})
        response = await self._listeners.app.async_dispatch(signed)
        # Bolt's 404 is for a kind of request that Roost ignores, which Slack should not retry.
        return web.Response() if response.status == 404 else await to_aiohttp_response(response)

    def split(self, markdown: str) -> list[str]:
        return markdowns.split(markdown, prose.fits)

    def link(self, place: Place, message: str) -> str:
        if not self._directory.url or files.is_file_id(message):
            return ""
        link = f"{self._directory.url}/archives/{place.channel}/p{message.replace('.', '')}"
        if place.thread in (None, message):
            return link
        return f"{link}?thread_ts={place.thread}&cid={place.channel}"

    def sent_at(self, message: str) -> datetime | None:
        return None if files.is_file_id(message) else time_of(message)

    async def send(self, place: Place, post: Post, key: str) -> str:
        try:
            id = await self._post(place, post, key)
        except ThreadsOnly:
            if place.thread:
                raise Gone(ROOT_DELETED) from None  # Slack took it for a post in the channel.
            self._thread_only.add(place.channel)
            raise
        if not place.thread:
            self._thread_only.discard(place.channel)
        return id

    async def _post(self, place: Place, post: Post, key: str) -> str:
        if post.file:
            comment = escape(f"{post.text}\n{post.signed_footer}".strip()) or None
            id = await files.upload(self._api, place, post.file, comment)
            self._uploads.append(id)
            return id
        posted = await self._api.call(
            "chat.postMessage",
            channel=place.channel,
            thread_ts=place.thread,
            metadata=metadata_for(key),
            # Slack would fetch any address that a model wrote, with whatever it put in it.
            unfurl_links=False,
            unfurl_media=False,
            **self._author_of(post),
            **self._body(post),
        )
        if place.thread and "message" in posted and not posted["message"].get("thread_ts"):
            await self._remove_stray(place, posted["ts"])
        return str(posted["ts"])

    def _body(self, post: Post) -> Json:
        """A post's content. Its footer names the agent where Slack cannot show that as author."""
        signed = post if self._author_of(post) else replace(post, footer=post.signed_footer)
        return message_body(signed)

    def _author_of(self, post: Post) -> Json:
        """The arguments that show a post under its agent's name, if the app has the scope."""
        if not post.signature or "chat:write.customize" not in self._api.scopes:
            return {}
        author = {"username": post.signature.name}
        picture = post.signature.picture
        if picture.startswith("https://"):
            author["icon_url"] = picture
        elif picture:
            author["icon_emoji"] = f":{emojis.to_name(picture)}:"
        return author

    async def _remove_stray(self, thread: Place, message: str) -> NoReturn:
        """Take back a reply that Slack put in the channel, as it does once the root is deleted."""
        try:
            await self.delete(thread, message)
        except Unsent as error:
            raise Uncertain(str(error)) from None  # So `find` comes next, and removes it.
        raise Gone(ROOT_DELETED)

    async def find(
        self, place: Place, post: Post, key: str, since: datetime, claimed: Collection[str]
    ) -> str | None:
        try:
            return await self._history.find(place, post, key, since, claimed)
        except Gone:
            # Only a mark can tell a stray for certain, and a file has none.
            if place.thread and not post.file:
                stray = await self._history.find(Place(place.channel), post, key, since, claimed)
                if stray:
                    await self._remove_stray(place, stray)
            raise

    async def edit(self, place: Place, message: str, post: Post) -> None:
        if post.file or files.is_file_id(message) or message in self._uploads:
            raise Rejected("On Slack a file is a post of its own, and cannot be edited.")
        update = partial(self._api.call, "chat.update", channel=place.channel, ts=message)
        # An edit can put the app's own name back, so the footer has to name the agent.
        body = message_body(replace(post, footer=post.signed_footer))
        if not await update(**body, tolerate=("block_mismatch",)):
            await update(**with_rich_text(body))

    async def delete(self, place: Place, message: str) -> None:
        gone = ("channel_not_found", "file_deleted", "file_not_found", "message_not_found")
        if files.is_file_id(message):
            await self._api.call("files.delete", file=message, tolerate=gone)
        else:
            await self._api.call("chat.delete", channel=place.channel, ts=message, tolerate=gone)

    async def react(self, place: Place, message: str, emoji: str, active: bool) -> None:
        await self._api.call(
            "reactions.add" if active else "reactions.remove",
            channel=place.channel,
            timestamp=message,
            name=emojis.to_name(emoji),
            tolerate=("already_reacted", "no_reaction"),
        )

    async def pin(self, place: Place, message: str) -> None:
        await self._api.call(
            "pins.add", channel=place.channel, timestamp=message, tolerate=("already_pinned",)
        )

    async def refuse(self, message: ChatMessage, reason: str) -> None:
        await self._api.call(
            "chat.postEphemeral",
            channel=message.place.channel,
            thread_ts=message.place.thread,
            user=message.author.id,
            **message_body(Post(shorten(reason, 2000))),
        )

    async def open_thread(self, place: Place, title: str) -> None:
        """Do nothing: on Slack the first reply makes the thread, and threads have no titles."""

    async def open_dm(self, person: str) -> Place:
        return await self._directory.open_dm(person)

    async def name_of(self, id: str) -> str:
        return await self._directory.name_of(id)

    async def member(self, person: str) -> Person | None:
        return await self._directory.member(person)

    async def people_named(self, channel: str, name: str) -> list[Person]:
        return (await self._directory.people_named(name))[:MAX_PEOPLE_FOUND]

    async def zone_of(self, person: str) -> str | None:
        return (await self._directory.user(person)).get("tz") or None

    def takes_posts(self, channel: str) -> bool:
        return channel not in self._thread_only

    async def download(self, file: File) -> bytes:
        return await files.download(self._api, self._directory, file)

    async def parent(self, place: Place) -> ChatMessage | None:
        return await self.message(place, place.thread) if place.thread else None

    async def message(self, place: Place, id: str) -> ChatMessage | None:
        return await self._history.message(place.channel, id)

    async def page(
        self, place: Place, start: str | None = None, *, background: bool = False
    ) -> HistoryPage:
        return await self._history.page(place, start, background)

    async def history(self, place: Place, since: datetime) -> list[ChatMessage]:
        return await self._history.messages(place, since)

    async def moved_threads(
        self, channel: str, since: datetime, known: Sequence[str], start: str | None = None
    ) -> Moved:
        return await self._history.moved_threads(channel, since, known, start)

    async def dm_channels(self, people: Sequence[str]) -> list[str]:
        dms = await self._directory.conversations("im")
        return [dm["id"] for dm in dms if not dm.get("is_user_deleted")]


def _is_signed(secret: str, body: bytes, headers: dict[str, str]) -> bool:
    """Check Slack's signature. Bolt would parse the body first, and fail on a malformed header."""
    try:
        return SignatureVerifier(secret).is_valid_request(body, headers)
    except (ValueError, TypeError, OverflowError):
        return False
