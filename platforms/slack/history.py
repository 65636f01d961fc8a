"""Reads back what was said in Slack, within its rate limits."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from platforms.content import Post
from platforms.errors import Denied, Gone, Rejected
from platforms.events import ChatMessage, HistoryPage, Moved, Place
from platforms.pacing import Budget, Window
from platforms.slack.api import ROOT_DELETED, Api, Json
from platforms.slack.directory import Directory
from platforms.slack.incoming import message_of, place_of, reactions_of, time_of

PAGE = 200
ROOT_PAGES = 5
MOST_PAGES = 10_000
"""More than the busiest channel fills in the time that is read. It ends a listing that loops."""
NAMED_ONE_BY_ONE = 20
"""Once background pages have named more unknown people, the whole workspace is listed."""
CLOCK_SKEW = timedelta(minutes=5)
METADATA_TYPE = "roost_post"  # With a dot in this name, Slack would silently drop the metadata.


def metadata_for(key: str) -> Json:
    """The metadata by which `History.find` knows a post again."""
    return {"event_type": METADATA_TYPE, "event_payload": {"key": key}}


class History:
    """Reads channels and threads, pacing each of Slack's two methods."""

    def __init__(self, api: Api, directory: Directory) -> None:
        self._api = api
        self._directory = directory
        # Each method allows 50 a minute. The rest is for reads that never queue, such as `find`.
        self._roots = Window(per_minute=45)
        self._replies = Window(per_minute=45)
        self._background_roots = Window(per_minute=25)
        self._background_replies = Window(per_minute=25)
        self._unknown: set[str] = set()

    async def messages(self, place: Place, since: datetime) -> list[ChatMessage]:
        """Read one place's messages and their reactions. Raise `Gone` for a deleted thread."""
        found = await self._read(place, since, self._replies if place.thread else self._roots)
        if any(raw["ts"] == place.thread and _is_tombstone(raw) for raw in found):
            raise Gone(ROOT_DELETED)
        return await self._with_reactions(place, since, found)

    async def _with_reactions(
        self, place: Place, since: datetime, found: Sequence[Json]
    ) -> list[ChatMessage]:
        messages = []
        for raw in found:
            if place_of(place.channel, raw) != place or time_of(raw["ts"]) < since:
                continue
            if message := await message_of(place.channel, raw, self._directory):
                reactions = await reactions_of(raw, self._directory)
                messages.append(replace(message, reactions=reactions))
        return messages

    async def find(
        self, place: Place, post: Post, key: str, since: datetime, claimed: Collection[str]
    ) -> str | None:
        """Look for the post of an uncertain send: by its metadata, or a file by its name."""
        # Newest first: an upload carries no metadata, and an older one may have the same name.
        for raw in reversed(await self._read(place, since - CLOCK_SKEW, None)):
            if not self._directory.is_own(raw) or place_of(place.channel, raw) != place:
                continue
            if post.file is None:
                found = raw.get("metadata", {}).get("event_payload", {}).get("key") == key
            else:
                found = raw["ts"] not in claimed and any(
                    post.file.name in (file.get("title"), file.get("name"))
                    and file["id"] not in claimed
                    for file in raw.get("files", ())
                )
            if found:
                return str(raw["ts"])
        return None

    async def page(self, place: Place, start: str | None, background: bool) -> HistoryPage:
        """Read one page. `start` is a message's ID, since Slack's cursors expire."""
        if background:
            await (self._background_replies if place.thread else self._background_roots).wait()
            await (self._replies if place.thread else self._roots).wait()
        window: Json = {"ts": place.thread, "oldest": start} if place.thread else {"latest": start}
        method = "conversations.replies" if place.thread else "conversations.history"
        page = await self._api.call(method, channel=place.channel, limit=PAGE, **window)
        found: list[Json] = page["messages"]
        if any(raw["ts"] == place.thread and _is_tombstone(raw) for raw in found):
            raise Gone(ROOT_DELETED)
        if background:
            await self._learn_names(found)
        messages = []
        for raw in found:
            is_parent = raw["ts"] == place.thread and start is None
            is_wanted = is_parent or place_of(place.channel, raw) == place
            if is_wanted and (message := await message_of(place.channel, raw, self._directory)):
                messages.append(message)
        following = found[-1]["ts"] if page.get("has_more") and found else None
        return HistoryPage(messages, following, _last_replies(place.channel, found))

    async def _learn_names(self, found: Sequence[Json]) -> None:
        """List everyone when many are unknown: one call names a thousand people, or else one."""
        for raw in found:
            named = [raw.get("user"), *re.findall(r"<@([UW]\w+)", raw.get("text") or "")]
            self._unknown.update(id for id in named if id and not self._directory.known_name(id))
        if len(self._unknown) > NAMED_ONE_BY_ONE:
            with suppress(Denied, Rejected):
                await self._directory.everyone()
            self._unknown.clear()

    async def message(self, channel: str, id: str) -> ChatMessage | None:
        """Read one message, whether it is at the top level or in a thread."""
        if not re.fullmatch(r"\d+\.\d{6}", id):
            return None
        page = await self._api.call(
            "conversations.replies",
            channel=channel,
            ts=id,
            oldest=id,
            latest=id,
            inclusive=True,
            limit=1,
            tolerate=("thread_not_found",),
        )
        found = [raw for raw in page.get("messages", ()) if raw["ts"] == id]
        return await message_of(channel, found[0], self._directory) if found else None

    async def moved_threads(
        self, channel: str, since: datetime, known: Sequence[str], start: str | None = None
    ) -> Moved:
        """List the threads with a reply since then, liveliest first.

        Slack tells of a reply only on its thread's root. So this reads the newest roots, and adds
        the `known` threads that are older than those.
        """
        roots: list[Json] = []
        unread: list[str] = []
        pages = 0
        async for page in self._api.pages(
            "conversations.history",
            budget=self._roots,
            most=MOST_PAGES,
            channel=channel,
            latest=start,
            limit=PAGE,
        ):
            roots += page["messages"]
            pages += 1
            oldest = time_of(roots[-1]["ts"]) if roots else since
            if pages >= ROOT_PAGES and oldest < since and page.get("has_more"):
                unread = [thread for thread in known if time_of(thread) < oldest]
                break
        latest = {id: at for id, at in _last_replies(channel, roots).items() if at >= since}
        liveliest = sorted(latest, key=latest.__getitem__, reverse=True)
        threads = [Place(channel, thread) for thread in dict.fromkeys([*liveliest, *unread])]
        if start:
            return Moved(threads)
        return Moved(threads, await self._with_reactions(Place(channel), since, _in_order(roots)))

    async def _read(self, place: Place, since: datetime, budget: Budget | None) -> list[Json]:
        """Read a place's raw messages, oldest first, and each only once.

        Slack repeats a thread's root on every page, however old it is.
        """
        pages = self._api.pages(
            "conversations.replies" if place.thread else "conversations.history",
            budget=budget,
            most=MOST_PAGES,
            channel=place.channel,
            oldest=f"{max(since.timestamp(), 0):.6f}",
            inclusive=True,
            include_all_metadata=True,
            limit=PAGE,
            **({"ts": place.thread} if place.thread else {}),
        )
        return _in_order([raw async for page in pages for raw in page["messages"]])


def _in_order(found: Sequence[Json]) -> list[Json]:
    by_id = {raw["ts"]: raw for raw in found}
    return [by_id[ts] for ts in sorted(by_id, key=time_of)]


def _last_replies(channel: str, roots: Sequence[Json]) -> dict[str, datetime]:
    """When each thread that these top-level messages tell of last had a reply."""
    latest: dict[str, datetime] = {}
    for raw in roots:
        # A reply that was also sent to the channel names its thread, however old that is.
        thread = place_of(channel, raw).thread
        moved = raw["ts"] if thread else raw.get("latest_reply")
        if moved and not _is_tombstone(raw):
            thread = thread or raw["ts"]
            latest[thread] = max(time_of(moved), latest.get(thread, time_of(moved)))
    return latest


def _is_tombstone(raw: Json) -> bool:
    """Whether this is what Slack leaves of a deleted message that has replies."""
    return raw.get("subtype") == "tombstone"
