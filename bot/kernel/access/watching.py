"""Asks the platforms who can see what, and stores their answers for `reach.py`."""

import asyncio
import logging
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.kernel.access.reach import PATIENCE
from bot.kernel.roost import Roost
from platforms.errors import PlatformError, traceback_without_message
from platforms.events import Place
from platforms.ids import ChannelId, PersonId
from store import conversations, runs, sights
from store.engine.transaction import Transaction
from store.features import automations, history
from store.reach import INSIDE, channel_audience, channel_of
from store.sights import StoredSight
from store.tables import Conversation

log = logging.getLogger(__name__)

PART = "checking who can see which channel"
KEPT_CURRENT_FOR = timedelta(minutes=10)
"""After a viewer was last wanted, so that a conversation's next message need not wait."""
AHEAD = timedelta(seconds=4)
"""How long before a sight runs out it is asked for again. Its oldest fact is stale by then."""
RETRY_AFTER = timedelta(seconds=10)
GIVE_UP_SECONDS = 120
PRIVATE_THREADS = 25
"""A person is asked about in only this many, their own first, since each costs a call."""


class Watch:
    """Runs in the process that holds the chat connections, with a lane for each viewer."""

    def __init__(self, roost: Roost) -> None:
        self._roost = roost
        self._wanted_at: dict[str, datetime] = {}
        self._names: dict[str, str] = {}

    async def run(self) -> None:
        db = self._roost.db
        lanes = self._roost.lanes(PART, self._step)

        def on_wanted(viewer: str) -> None:
            self._wanted_at[viewer] = self._roost.clock.now()
            lanes.wake(viewer)

        def on_expired(platform: str) -> None:
            for viewer in self._wanted_at:
                if _platform_of(viewer) == platform:
                    lanes.wake(viewer)

        async with aclosing(lanes):
            with db.listen(sights.WANTED, on_wanted), db.listen(sights.EXPIRED, on_expired):
                await db.write(self._wake_queues)
                await asyncio.Future()

    async def _step(self, viewer: str) -> datetime | None:
        roost = self._roost
        now = roost.clock.now()
        if abs(now - self._wanted_at.get(viewer, now)) > KEPT_CURRENT_FOR:
            del self._wanted_at[viewer]
            return None
        known = await roost.db.read(sights.find, viewer)
        if known and known.is_current(now + AHEAD):
            return known.holds_until - AHEAD
        asking = asyncio.create_task(self._ask(viewer))
        try:
            await asyncio.wait([asking], timeout=PATIENCE.total_seconds())
            if not asking.done():
                await roost.db.write_event(self._withhold, viewer)
            await asking
        except (PlatformError, TimeoutError) as error:
            log.warning("Cannot tell what %s may read: %s", viewer, str(error) or "no answer")
        except Exception as error:
            log.error("Cannot tell what %s may read: %s", viewer, traceback_without_message(error))
        else:
            return roost.clock.now()
        finally:
            asking.cancel()
        await roost.db.write_event(self._withhold, viewer)
        return roost.clock.now() + RETRY_AFTER

    async def _ask(self, viewer: str) -> None:
        """Store the platform's answer, unless an event has outdated it on its way."""
        roost, name = self._roost, _platform_of(viewer)
        if name not in roost.platforms:
            raise PlatformError("Roost is not connected to its platform.")
        if not (visibility := roost.platforms[name].visibility):
            await roost.db.write_event(self._record_nothing, viewer)
            return
        async with asyncio.timeout(GIVE_UP_SECONDS):
            await roost.health.first_connection[name].wait()
            roster, changes, now = roost.agents, visibility.changes, roost.clock.now()
            joined = roster.joined
            among = {Place(id): channel_audience(name, id) for id in roster.channels(name)}
            threads: dict[str, str] = {}
            if channel := channel_of(viewer):
                seen = await visibility.of_channel(channel[1], among, now)
            else:
                for each in await roost.db.read(_threads_to_ask_about, PersonId(viewer)):
                    among[Place(each.channel, each.thread)] = each.audience
                    threads[each.audience] = channel_audience(name, each.channel)
                seen = await visibility.of_person(PersonId(viewer).native, among, now)
            channels = await visibility.channels(now)
        configured = roster.trusted_spaces(name, channels)
        sources = [audience for place, audience in among.items() if place in seen.places]
        names: dict[str, str] = {
            ChannelId.of(name, id): channels[id].name
            for id in roster.channels(name)
            if id in channels and self._names.get(ChannelId.of(name, id)) != channels[id].name
        }
        holds_until = seen.as_of + sights.HOLDS_FOR
        sight = StoredSight(
            viewer=viewer,
            platform=name,
            readers=seen.readers,
            sources=[*sources, INSIDE] if configured & seen.spaces else sources,
            withheld=[audience for place, audience in among.items() if place in seen.unknown],
            threads=threads,
            holds_until=min(holds_until, now + RETRY_AFTER) if seen.unknown else holds_until,
        )

        def record(tx: Transaction) -> None:
            for id, channel_name in names.items():
                history.set_name(tx, id, channel_name, is_channel=True)
            has_same_channels = roost.agents is roster and roster.joined is joined
            if visibility.changes == changes and has_same_channels:
                sights.record(tx, sight)
                if seen.roles is not None:
                    keys = {viewer, *(PersonId.of_role(name, role) for role in seen.roles)}
                    automations.limit_author(tx, viewer, keys)
                self._wake_queues(tx)

        await roost.db.write_event(record)
        self._names.update(names)

    def _record_nothing(self, tx: Transaction, viewer: str) -> None:
        """On a platform that cannot say who sees what, each place reads only itself."""
        holds_until = tx.now + sights.HOLDS_FOR
        platform = _platform_of(viewer)
        sights.record(tx, StoredSight(viewer=viewer, platform=platform, holds_until=holds_until))
        self._wake_queues(tx)

    def _withhold(self, tx: Transaction, viewer: str) -> None:
        """Let whoever waits go on for a while, with nothing that is in doubt."""
        name = _platform_of(viewer)
        sight = StoredSight(viewer=viewer, platform=name, holds_until=tx.now + RETRY_AFTER)
        if known := sights.find(tx, viewer):
            if known.sources and known.is_current(tx.now):
                return
            sight.withheld = [*known.sources, *known.withheld]
            sight.readers, sight.threads = known.readers, known.threads
        else:
            channels = self._roost.agents.channels(name)
            sight.withheld = [INSIDE, *(channel_audience(name, id) for id in channels)]
        sights.record(tx, sight)
        self._wake_queues(tx)

    def _wake_queues(self, tx: Transaction) -> None:
        for agent in self._roost.agents:
            if runs.has_queued(tx, agent.id):
                tx.notify(runs.QUEUE, agent.id)


def _threads_to_ask_about(tx: Transaction, person: PersonId) -> list[Conversation]:
    """With those of their own automations, which must pause once they have left."""
    liveliest = conversations.private_threads(tx, person.platform, person, PRIVATE_THREADS)
    return [*liveliest, *automations.private_threads_of(tx, person)]


def _platform_of(viewer: str) -> str:
    channel = channel_of(viewer)
    return channel[0] if channel else PersonId(viewer).platform
