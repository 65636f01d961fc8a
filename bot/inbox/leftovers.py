"""Finishes what a deletion left for later: files, runs that had to stop, and whole channels."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from datetime import datetime
from typing import cast, get_args

from bot.base import derived
from bot.inbox import changes
from bot.kernel.choices import CODING_RUNTIMES
from bot.kernel.roost import Roost
from bot.runs import session_files
from platforms.ids import ChannelId
from store import conversations, messages, runs, session_homes, sessions, taking_back
from store.engine.database import briefly
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.session_homes import Home
from store.tables import LeftoverKind

PART = "erasing what was deleted"
AT_ONCE = 50


class Sweeper:
    """Clears each kind of leftover in a lane of its own."""

    def __init__(self, roost: Roost) -> None:
        self._roost = roost
        self._db = roost.db

    async def run(self) -> None:
        async with aclosing(self._roost.lanes(PART, self._step)) as lanes:
            with self._db.listen(taking_back.LEFTOVERS, lanes.wake):
                for kind in get_args(LeftoverKind):
                    lanes.wake(kind)
                await asyncio.Future()

    async def _step(self, key: str) -> datetime | None:
        kind = cast(LeftoverKind, key)
        names = (await self._db.read(taking_back.leftovers, kind))[:AT_ONCE]
        if not names:
            return None
        match kind:
            case "file":
                for path in names:
                    derived.remove_with(self._roost.config.data_dir / path)
                await self._db.write(taking_back.cleared, kind, names)
            case "message":
                await self._db.write(_erase_messages, names)
            case "channel":
                await self._db.write(_empty_channel, ChannelId(names[0]))
            case "session":
                ready = await self._db.until(_ready_sessions)
                for home in set(ready.values()):
                    if home and home.runtime in CODING_RUNTIMES:
                        key = await self._db.read(conversations.agent_key, home.agent_id)
                        await self._roost.runtimes.close_idle(key, home.runtime)
                erased = await self._db.write(self._erase_sessions, ready)
                await asyncio.to_thread(session_files.remove_discarded, self._roost.config.data_dir)
                await self._db.write(taking_back.cleared, kind, erased)
        return self._roost.clock.now()

    def _erase_sessions(self, tx: Transaction, ready: dict[str, Home | None]) -> list[str]:
        """Move the files inside the write, so that no run can begin to use them meanwhile."""
        erased = []
        for id in briefly(ready):
            if _is_ready(tx, id):
                session_files.set_aside(tx, self._roost.config.data_dir, sessions.get(tx, id))
                erased.append(id)
        taking_back.erase_sessions(tx, erased)
        return erased


def _ready_sessions(tx: Transaction) -> dict[str, Home | None]:
    ready = [id for id in taking_back.leftovers(tx, "session") if _is_ready(tx, id)]
    return {id: session_homes.of(tx, sessions.get(tx, id)) for id in ready[:AT_ONCE]}


def _is_ready(tx: Transaction, session_id: str) -> bool:
    """Whether a session's runs are over, and no other run is using its folder."""
    home = session_homes.of(tx, sessions.get(tx, session_id))
    if home and home.runtime in CODING_RUNTIMES:
        for run in runs.open_runs(tx, home.agent_id):
            used = sessions.get(tx, run.session_id) if run.is_active and run.session_id else None
            if used and session_homes.of(tx, used) == home:
                return False
    return taking_back.is_at_rest(tx, session_id)


def _erase_messages(tx: Transaction, ids: Sequence[str]) -> None:
    for id in briefly(ids):
        changes.take_back(tx, messages.get(tx, int(id)))
        taking_back.cleared(tx, "message", [id])


def _empty_channel(tx: Transaction, channel: ChannelId) -> None:
    """Take back a few of a deleted channel's messages, so that other writes need not wait."""
    parts = taking_back.standing_parts(tx, channel.platform, channel.native, AT_ONCE)
    for part in briefly(parts):
        changes.delete(tx, PostKey(part.platform, part.channel, part.native_id), for_good=True)
    if not parts:
        taking_back.cleared(tx, "channel", [channel])
