"""Does what `purge --before` does, in writes small enough that nobody waits for them.

What a run is using is left for a later pass. Rows that lead to others are erased last, so a pass
that is cut short loses track of nothing.
"""

import asyncio
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from bot.base import derived
from bot.base.wording import counted
from bot.kernel import own_backups
from bot.kernel.choices import CODING_RUNTIMES
from bot.kernel.roost import Roost
from bot.runs import session_files
from store import erasure, expiry, messages, purges, session_homes, sessions, summaries
from store.engine.transaction import Transaction
from store.erasure import batches
from store.fates import Occasion

log = logging.getLogger(__name__)

DAILY = timedelta(days=1)
AGAIN = timedelta(hours=1)
"""How soon a pass follows one that had to leave something."""
QUIET = timedelta(minutes=10)
"""A coding runtime's idle process has left its folder this long after its last run."""
ROWS_AT_ONCE = 20


async def keep_expiring(roost: Roost) -> None:
    while age := roost.config.retention:
        is_done = await expire(roost, roost.clock.now() - age)
        await roost.clock.sleep((DAILY if is_done else AGAIN).total_seconds())


async def expire(roost: Roost, moment: datetime) -> bool:
    """Erase all that is older than a moment. Returns False if some of it was in use."""
    db, data_dir = roost.db, roost.config.data_dir
    old, is_whole = await db.read_long(expiry.select_older, moment)
    for run_ids in batches(old.runs):
        await _in_steps(roost, "run", run_ids)
    for id in old.sessions:
        if await db.write(_close_session, data_dir, id):
            await asyncio.to_thread(session_files.remove_discarded, data_dir)
            await _in_steps(roost, "session", [id])
        else:
            is_whole = False
    for ids in batches(old.messages, ROWS_AT_ONCE):
        for path in await db.read(messages.stored_paths, ids):
            await asyncio.to_thread(derived.remove_with, data_dir / path)
        await db.write(erasure.erase_messages, ids)
    for agent_id, number in old.revisions:
        await db.write(erasure.erase_revision, agent_id, number)
    await _in_steps(roost, "before", moment)
    for backup in await asyncio.to_thread(own_backups.made_before, data_dir, moment):
        await asyncio.to_thread(own_backups.remove, backup)
    if is_whole:
        await db.write(purges.record, None, moment)
    if old.sessions:
        await db.write(lambda tx: tx.notify(summaries.WANTED, summaries.ANY))
    if old.messages:
        log.info("Retention erased %s.", counted(len(old.messages), "message"))
    return is_whole


async def _in_steps(roost: Roost, occasion: Occasion, value: Sequence[str] | datetime) -> None:
    for change in erasure.changes(occasion, value):
        for keys in batches(await roost.db.read_long(change.keys), ROWS_AT_ONCE):
            await roost.db.write(change.apply, keys)


def _close_session(tx: Transaction, data_dir: Path, id: str) -> bool:
    """Archive a session and set its files aside. Returns False if a run may be using them."""
    session = sessions.get(tx, id)
    if expiry.is_in_use(tx, session):
        return False
    if session_files.may_exist(session) and (home := session_homes.of(tx, session)):
        if home.runtime in CODING_RUNTIMES and session_homes.ran_since(tx, home, tx.now - QUIET):
            return False
        session_files.set_aside(tx, data_dir, session)
    sessions.archive(tx, session)
    return True
