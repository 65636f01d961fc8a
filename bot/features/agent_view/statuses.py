"""Works out which threads should show that the agent is at work, and tells one platform.

Nothing is stored. The runs say what should show, and a status lapses by itself within an hour.
"""

import asyncio
import logging
from contextlib import ExitStack
from datetime import timedelta
from typing import NamedTuple

from bot.kernel.roost import Roost
from bot.runs import quiet
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.events import Place
from platforms.protocol import ThreadStatus, WorkStatus
from store import conversations, outbox, runs
from store.engine.transaction import Transaction
from store.tables import Run

log = logging.getLogger(__name__)

LAPSES_AFTER = timedelta(hours=1)
CHECK_EVERY = timedelta(minutes=5)
RENEW_SECONDS = 45 * 60
RETRY_SECONDS = 5


class Shown(NamedTuple):
    status: WorkStatus
    at: float


class Statuses:
    def __init__(self, roost: Roost, platform: str, surface: ThreadStatus) -> None:
        self._roost = roost
        self._platform = platform
        self._surface = surface
        self._shown: dict[Place, Shown] = {}
        """The threads that may show a status. "idle" means that it is not known which."""
        self._last_refusal = ""

    async def keep(self) -> None:
        """Run until cancelled. Whatever the platform refuses here affects nothing else."""
        db, clock = self._roost.db, self._roost.clock
        await self._roost.health.first_connection[self._platform].wait()
        for thread in await db.read(self._cut_short):
            self._shown[thread] = Shown("idle", 0)
        changed = asyncio.Event()

        with ExitStack() as listening:
            for topic in (outbox.OUTBOX, runs.QUEUE, runs.CONTROL):
                listening.enter_context(db.listen(topic, lambda _: changed.set()))
            while True:
                changed.clear()
                try:
                    await self._bring_up_to_date()
                except (Unsent, Uncertain) as error:
                    await clock.sleep(error.retry_after or RETRY_SECONDS)
                else:
                    await clock.wait(changed, clock.now() + CHECK_EVERY if self._shown else None)

    async def _bring_up_to_date(self) -> None:
        wanted = await self._roost.db.read(self._wanted)
        for thread in self._shown.keys() - wanted.keys():
            await self._show(thread, "idle", "")
            del self._shown[thread]
        now = self._roost.clock.monotonic()
        for thread, (status, title) in wanted.items():
            shown = self._shown.get(thread)
            if not shown or shown.status != status or now - shown.at > RENEW_SECONDS:
                # Record the thread first, so that its status is cleared even if the call raises.
                self._shown[thread] = Shown("idle", now)
                await self._show(thread, status, self._roost.redact(title))
                self._shown[thread] = Shown(status, now)

    async def _show(self, thread: Place, status: WorkStatus, title: str) -> None:
        try:
            await self._surface.show(thread, status, title)
        except (Unsent, Uncertain):
            raise
        except PlatformError as error:
            if str(error) != self._last_refusal:
                log.warning("A thread's status was not shown: %s", error)
            self._last_refusal = str(error)

    def _wanted(self, tx: Transaction) -> dict[Place, tuple[WorkStatus, str]]:
        """The status and title of each thread that has a run under way."""
        wanted: dict[Place, tuple[WorkStatus, str]] = {}
        for run in runs.all_under_way(tx):
            if (thread := self._thread_of(tx, run)) and quiet.is_in_sight(tx, run):
                asked = next((message.text for message in runs.messages(tx, run.id)), "")
                title = conversations.get(tx, run.conversation_id).title or asked
                waits = run.state == "waiting" or run.not_before
                wanted[thread] = ("waiting" if waits else "working", title[:1000])
        return wanted

    def _cut_short(self, tx: Transaction) -> list[Place]:
        """The threads whose status an earlier process may have left showing."""
        ended = (
            run
            for agent in self._roost.agents
            for run in runs.ended_since(tx, agent.id, tx.now - LAPSES_AFTER)
            if run.state == "interrupted"
        )
        return [thread for run in ended if (thread := self._thread_of(tx, run))]

    def _thread_of(self, tx: Transaction, run: Run) -> Place | None:
        here = conversations.get(tx, run.conversation_id)
        is_thread = here.platform == self._platform and here.thread
        return Place(here.channel, here.thread) if is_thread else None
