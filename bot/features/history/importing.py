"""Reads each new channel back, a page at a time, so that it can go on after a restart.

The top level comes first, newest first, and then the threads that its pages have named.
"""

import asyncio
import logging
from collections import Counter
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.base.lanes import back_off
from bot.inbox.backfill import Backfill
from bot.kernel.roost import Roost
from platforms.errors import Denied, PlatformError, Rejected
from platforms.events import HistoryPage, Place
from platforms.ids import ChannelId
from platforms.protocol import HistoryReader
from platforms.registry import spec_of
from store import conversations, joined
from store.engine.transaction import Transaction
from store.features import history
from store.features.history import HistoryImport

log = logging.getLogger(__name__)

PART = "reading history"
LONGEST_WAIT_SECONDS = 120
TOP_LEVEL = ""


async def import_history(roost: Roost) -> None:
    changed = asyncio.Event()
    begun: set[ChannelId] = set()
    async with aclosing(roost.lanes(PART, Importer(roost).step)) as lanes:
        with roost.db.listen(joined.CHANGED, lambda _: changed.set()):
            while True:
                wanted = _wanted(roost)
                await roost.db.write(history.plan_imports, wanted)
                for channel in wanted:
                    if channel not in begun and channel.platform in roost.platforms:
                        lanes.wake(channel)
                begun = set(wanted)
                await changed.wait()
                changed.clear()


def _wanted(roost: Roost) -> dict[ChannelId, timedelta]:
    """How far back to read each channel: the longest `history` of the agents that list it."""
    wanted: dict[ChannelId, timedelta] = {}
    for agent in roost.agents:
        config = agent.config
        for channel in agent.listens_in:
            if config.history and spec_of(channel.platform).has_history:
                wanted[channel] = max(config.history, wanted.get(channel, config.history))
    return wanted


class Importer:
    def __init__(self, roost: Roost) -> None:
        self._roost = roost
        self._backfills = {
            name: Backfill(roost, platform, background=True)
            for name, platform in roost.platforms.items()
        }
        self._failures: Counter[ChannelId] = Counter()

    async def step(self, channel: ChannelId) -> datetime | None:
        """Read a channel's next page, and return when to go on."""
        roost = self._roost
        await roost.health.first_connection[channel.platform].wait()
        progress = await roost.db.read(history.find_import, channel)
        reader = roost.platforms[channel.platform].history_reader
        if not progress or progress.is_done or not reader:
            return None
        try:
            if progress.threads and progress.threads[0] != TOP_LEVEL:
                await self._read_thread(reader, channel, progress, progress.threads[0])
            else:
                await self._read_top_level(reader, channel, progress)
        except PlatformError as error:
            if not self._failures[channel]:
                log.warning("Reading the history of %s must wait: %s", channel, error)
            await roost.db.write(_note_problem, channel, str(error))
            wait = back_off(self._failures[channel], LONGEST_WAIT_SECONDS)
            self._failures[channel] += 1
            return roost.clock.now() + max(wait, timedelta(seconds=error.retry_after or 0))
        self._failures.pop(channel, None)
        return roost.clock.now()

    async def _read_top_level(
        self, reader: HistoryReader, channel: ChannelId, progress: HistoryImport
    ) -> None:
        start = progress.next_page if progress.threads else None
        page = await reader.page(Place(channel.native), start, background=True)
        wanted = [message for message in page.messages if message.sent_at >= progress.since]
        tally = await self._backfills[channel.platform].store(wanted)
        latest = {id: at for id, at in (page.threads or {}).items() if at >= progress.since}
        threads = [*(progress.threads or [TOP_LEVEL])]
        threads += sorted(latest, key=latest.__getitem__, reverse=True)
        following = page.next if len(wanted) == len(page.messages) else None
        if not following:
            threads.remove(TOP_LEVEL)
            # An older message may have a new reply, and not every platform's pages name threads.
            if page.next or page.threads is None:
                moved = await reader.moved_threads(channel.native, progress.since, [], page.next)
                threads += [place.thread for place in moved.threads if place.thread]
        threads = list(dict.fromkeys(threads))
        await self._roost.db.write_in_background(
            _advance, channel, tally.stored, following, threads
        )

    async def _read_thread(
        self, reader: HistoryReader, channel: ChannelId, progress: HistoryImport, thread: str
    ) -> None:
        place = Place(channel.native, thread)
        try:
            page = await reader.page(place, progress.next_page, background=True)
        except (Denied, Rejected) as error:
            log.info("A thread in %s cannot be read: %s", channel, error)
            page = HistoryPage([], None)
        # The message that a thread hangs from says what it is about, however old it is.
        wanted = [
            message
            for message in page.messages
            if message.setting == "channel"
            and (message.sent_at >= progress.since or message.id == thread)
        ]
        tally = await self._backfills[channel.platform].store(wanted)
        is_only_page = not progress.next_page and not page.next
        is_whole = is_only_page and not tally.withheld and 0 < len(wanted) == len(page.messages)
        threads = progress.threads or []

        def record(tx: Transaction) -> None:
            _advance(tx, channel, tally.stored, page.next, threads if page.next else threads[1:])
            for each in conversations.at_place(tx, channel.platform, channel.native, thread):
                if is_whole and each.backlog == "unread":
                    each.backlog = "whole"

        await self._roost.db.write_in_background(record)


def _advance(
    tx: Transaction, channel: str, stored: int, next_page: str | None, threads: list[str]
) -> None:
    if progress := history.find_import(tx, channel):
        progress.messages += stored
        progress.next_page = next_page
        progress.threads = threads
        progress.problem = ""


def _note_problem(tx: Transaction, channel: str, problem: str) -> None:
    if progress := history.find_import(tx, channel):
        progress.problem = problem
