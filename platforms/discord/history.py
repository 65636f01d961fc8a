"""Reads back what was said in Discord."""

from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import datetime

from discord.utils import time_snowflake

from platforms.discord.api import Json
from platforms.discord.directory import CHAT_CHANNELS, FORUMS, TEXT, Channel, Directory
from platforms.discord.feed import BURST
from platforms.discord.incoming import emoji_of, is_chat_message, message_of
from platforms.errors import Denied, Gone, Rejected
from platforms.events import ChatMessage, HistoryPage, Place, Reaction

MESSAGES = "/channels/{channel_id}/messages"
MESSAGE = MESSAGES + "/{message}"
PUBLIC_ARCHIVE = "/channels/{channel_id}/threads/archived/public"
PRIVATE_ARCHIVE = "/channels/{channel_id}/users/@me/threads/archived/private"
PAGE = 100
NORMAL_REACTION, SUPER_REACTION = 0, 1


def first_id(moment: datetime) -> int:
    """The lowest ID that Discord can give from this moment on."""
    return max(1, time_snowflake(moment))


class History:
    """Reads channels and threads, page by page."""

    def __init__(self, directory: Directory) -> None:
        self._api = directory.api
        self._directory = directory

    async def messages(self, place: Place, since: datetime) -> list[ChatMessage]:
        channel = await self._directory.channel(place.thread or place.channel)
        messages = []
        for data in await self.raw(channel, since):
            message = await message_of(data, channel, self._directory)
            reactions = [each async for each in self._reactions(channel, data)]
            messages.append(replace(message, reactions=tuple(reactions)))
        return messages

    async def page(self, place: Place, before: str | None) -> HistoryPage:
        """Read the messages just before this one, or the latest, newest first."""
        channel = await self._directory.channel(place.thread or place.channel)
        if channel.type in FORUMS:
            return HistoryPage([], None)
        query = {"limit": PAGE, **({"before": before} if before else {})}
        page = await self._api.get(MESSAGES, query, channel_id=channel.id)
        if not page:
            await self._check_readable(channel)
        page.sort(key=lambda data: int(data["id"]), reverse=True)
        messages = [
            await message_of(data, channel, self._directory)
            for data in page
            if is_chat_message(data)
        ]
        if before is None and place.thread and (parent := await self.parent(place)):
            messages.append(parent)
        return HistoryPage(messages, page[-1]["id"] if len(page) == PAGE else None)

    async def message(self, place: Place, id: str) -> ChatMessage | None:
        try:
            await self._directory.channel(place.channel)  # Tells whether it is a forum.
            channel = await self._directory.channel(self._directory.channel_holding(place, id))
            data = await self._api.get(MESSAGE, channel_id=channel.id, message=id)
        except (Gone, Rejected):
            return None
        return await message_of(data, channel, self._directory) if is_chat_message(data) else None

    async def raw(self, channel: Channel, since: datetime) -> list[Json]:
        """Read a channel's messages since then as Discord gives them, oldest first."""
        if channel.type in FORUMS:
            return []
        found: list[Json] = []
        after = first_id(since) - 1
        while True:
            query = {"after": after, "limit": PAGE}
            page = await self._api.get(MESSAGES, query, channel_id=channel.id)
            if not page:
                await self._check_readable(channel)
            found += sorted(page, key=lambda data: int(data["id"]))
            if len(page) < PAGE:
                return [data for data in found if is_chat_message(data)]
            after = int(found[-1]["id"])

    async def _check_readable(self, channel: Channel) -> None:
        """Raise `Denied` if the bot may not read history here.

        Discord then answers with an empty page, which would look as if all had been deleted.
        """
        if not channel.guild or await self._api.get(MESSAGES, {"limit": 1}, channel_id=channel.id):
            return
        permissions = await self._directory.permissions(channel, self._directory.me)
        if not permissions.read_message_history:
            raise Denied("The bot cannot read this channel. Give it Read Message History there.")

    async def _reactions(self, channel: Channel, message: Json) -> AsyncIterator[Reaction]:
        """Yield a message's reactions. It gives only counts, so each emoji takes a call."""
        for tally in message.get("reactions", ()):
            emoji = tally["emoji"]
            name = f"{emoji['name'] or '_'}:{emoji['id']}" if emoji.get("id") else emoji["name"]
            bursts = tally.get("count_details", {}).get("burst", 0)
            own = 1 if tally["me"] else 0
            counts = {NORMAL_REACTION: tally["count"] - bursts - own, SUPER_REACTION: bursts}
            for kind, count in counts.items():
                if not count:
                    continue
                async for user in self._reactors(channel.id, message["id"], name, kind):
                    if user["id"] != self._directory.me:
                        person = await self._directory.person(user, channel.guild)
                        variant = BURST if kind == SUPER_REACTION else ""
                        yield Reaction(emoji_of(emoji), person, variant)

    async def _reactors(
        self, channel: str, message: str, emoji: str, kind: int
    ) -> AsyncIterator[Json]:
        query = {"type": kind, "limit": PAGE}
        while True:
            try:
                page = await self._api.get(
                    MESSAGE + "/reactions/{emoji}",
                    query,
                    channel_id=channel,
                    message=message,
                    emoji=emoji,
                )
            except Gone:
                return
            for user in page:
                yield user
            if len(page) < PAGE:
                return
            query["after"] = page[-1]["id"]

    async def parent(self, place: Place) -> ChatMessage | None:
        channel = await self._directory.channel(place.channel)
        if place.thread is None or channel.type in FORUMS:
            return None
        return await self.message(place, place.thread)

    async def moved_threads(self, channel_id: str, since: datetime) -> list[Place]:
        """List the threads with a message since then, liveliest first.

        Such a thread is either still active, or was archived after that time.
        """
        channel = await self._directory.channel(channel_id)
        if not channel.guild or channel.type not in CHAT_CHANNELS:
            return []
        # Read in this order, a thread that is archived meanwhile shows twice rather than never.
        active = await self._api.get("/guilds/{guild_id}/threads/active", guild_id=channel.guild)
        threads = [thread for thread in active["threads"] if thread["parent_id"] == channel.id]
        threads += await self._archived(channel.id, since, private=False)
        if channel.type == TEXT:
            threads += await self._archived(channel.id, since, private=True)
        latest = {
            self._directory.learn({**thread, "guild_id": channel.guild}).place: last
            for thread in threads
            if (last := int(thread.get("last_message_id") or 0)) >= first_id(since)
        }
        return sorted(latest, key=latest.__getitem__, reverse=True)

    async def _archived(self, channel: str, since: datetime, *, private: bool) -> list[Json]:
        """List archived threads. Public ones are paged by time, and private ones by ID."""
        path = PRIVATE_ARCHIVE if private else PUBLIC_ARCHIVE
        threads: list[Json] = []
        query: Json = {"limit": PAGE}
        while True:
            page = await self._api.get(path, query, channel_id=channel)
            threads += page["threads"]
            if not (page["has_more"] and page["threads"]):
                return threads
            archived = threads[-1]["thread_metadata"]["archive_timestamp"]
            if not private and datetime.fromisoformat(archived) < since:
                return threads
            query["before"] = threads[-1]["id"] if private else archived
