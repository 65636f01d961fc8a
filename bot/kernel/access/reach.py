"""Who sees what: a place may be read only if everyone who can see the output can see that place.

`reach_of` is that rule, and every read goes through the `Reach` that it gives. The platform decides
who can see a place, and `watching.py` keeps its answers. `home`, `guest` and `reads` only say which
channels there are to read.
"""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, NamedTuple

from bot.kernel.agents import Agent
from platforms.ids import PersonId
from platforms.registry import spec_of
from store import conversations, sights
from store.engine.transaction import Transaction
from store.reach import INSIDE, NOTE, POOLED, Reach, channel_audience, channel_of, relayed
from store.tables import Conversation

if TYPE_CHECKING:
    from bot.kernel.roost import Roost

Output = Conversation | PersonId
"""Where something will show: in a conversation, or to one person alone and outside any DM."""

PATIENCE = timedelta(seconds=5)
"""How long a platform may take to answer before what it has not confirmed is withheld."""
BEFORE_AN_ACK = timedelta(seconds=1)
WITHHELD = "Some channels were left out, since {platform} did not say who may read them. Ask again."


class Outputs(NamedTuple):
    """Everywhere that a run's work will show."""

    places: tuple[Output, ...]
    confirmed: tuple[str, ...] = ()
    """Audiences that it reads all the same, since their people know where the result goes."""
    checked: tuple[Output, ...] = ()
    """Those about whom the platform is asked before the run starts, but who narrow nothing."""

    @property
    def viewers(self) -> list[str | None]:
        return [viewer_of(place) for place in (*self.places, *self.checked)]

    def reach(self, tx: Transaction, agent: Agent) -> Reach:
        return reach_of(tx, agent, *self.places).including(*self.confirmed)


def reach_of(tx: Transaction, agent: Agent, *outputs: Output) -> Reach:
    """What may be read for something that will show at all of these outputs.

    Await `refresh` first. What the platform has not confirmed within the last minute is withheld.
    """
    return reduce(and_, (_reach_at(tx, agent, output) for output in outputs))


def _reach_at(tx: Transaction, agent: Agent, output: Output) -> Reach:
    own = {output.audience} if isinstance(output, Conversation) else set()
    if not (viewer := viewer_of(output)):
        # Whoever has the terminal has the data anyway.
        local = channel_audience(output.platform, agent.key)
        return Reach(agent.id, agent.audiences | own | {local, INSIDE, NOTE, POOLED})
    if isinstance(output, Conversation) and output.person and not agent.config.home:
        own.add(agent.main_audience)  # With no home, main is the terminal, which its DMs share.
    sight = sights.find(tx, viewer)
    threads = sight.threads if sight else {}
    belongs_to = conversations.note_belongs_to(tx, agent.id)

    def granted(visible: Collection[str]) -> frozenset[str]:
        found = {
            source
            for source in (viewer, *visible)
            if source == INSIDE or threads.get(source, source) in agent.audiences
        }
        # A person has what is published to any channel that they can read.
        receiving = {viewer} if channel_of(viewer) else found
        found |= own | {source for source, to in agent.published.items() if to & receiving}
        has_note = NOTE in found or found.issuperset(belongs_to)
        if agent.config.delegates:
            found.update(map(relayed, (viewer, *visible)))
        return frozenset(found | {NOTE, POOLED} if has_note else found)

    known = [*sight.sources, *sight.withheld] if sight else [*agent.audiences, INSIDE]
    if not sight or not sight.is_current(tx.now, sights.GRACE):
        sources = granted(())
        return Reach(agent.id, sources, granted(known) - sources, tx.now)
    sources = granted(sight.sources)
    withheld = granted(known) - sources if sight.withheld else frozenset()
    return Reach(agent.id, sources, withheld, sight.holds_until)


def viewer_of(output: Output) -> str | None:
    """Whom to ask the platform about: a person, or a channel's viewers. None in the terminal.

    A private thread counts as its parent channel, which may read no more than it may.
    """
    if spec_of(output.platform).is_local:
        return None
    if isinstance(output, PersonId):
        return output
    return output.person or channel_audience(output.platform, output.channel)


def readers_of(tx: Transaction, output: Output) -> str:
    """Who can read an output, as the platform's `Readers`. Empty if it has not said."""
    if not (viewer := viewer_of(output)):
        return "one"
    sight = sights.find(tx, viewer)
    return sight.readers if sight else ""


def is_wider(tx: Transaction, agent: Agent, to: Conversation, *, than: Conversation) -> bool:
    """Whether text from one conversation would reach someone new in another.

    Never from the terminal, whose user holds all the data anyway.
    """
    return bool(viewer_of(than)) and not reach_of(tx, agent, to).covers(than)


def unanswered(tx: Transaction, viewers: Iterable[str | None]) -> list[str]:
    """Those of these viewers about whom the platform must be asked."""
    stored = ((viewer, sights.find(tx, viewer)) for viewer in viewers if viewer)
    return [viewer for viewer, sight in stored if not (sight and sight.is_current(tx.now))]


def ask(tx: Transaction, viewers: Iterable[str]) -> None:
    """Have the platform asked about these viewers. Each answer wakes the queues."""
    for viewer in viewers:
        tx.notify(sights.WANTED, viewer)


async def refresh(roost: Roost, *outputs: Output, patience: timedelta = 2 * PATIENCE) -> None:
    """Wait, in any process, until what is known of these outputs is current, or time is up."""
    await refresh_viewers(roost, [viewer_of(output) for output in outputs], patience)


async def refresh_viewers(
    roost: Roost, viewers: Collection[str | None], patience: timedelta
) -> None:
    """Likewise for viewers, of which a place that has no conversation yet is one."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience.total_seconds()):
            if wanted := await roost.db.read(unanswered, viewers):
                await roost.db.write_event(ask, wanted)
                await roost.db.until(lambda tx: not unanswered(tx, wanted))


async def current_reach(roost: Roost, agent: Agent, *outputs: Output) -> Reach:
    await refresh(roost, *outputs)
    return await roost.db.read(reach_of, agent, *outputs)
