"""Which old rows can be erased while Roost runs."""

from datetime import datetime

from sqlmodel import col, select

from store import erasure, purges, runs
from store.engine.transaction import Transaction
from store.erasure import Selection
from store.tables import Message, Run, Session


def select_older(tx: Transaction, moment: datetime) -> tuple[Selection, bool]:
    """Select what has grown old since the last purge, and say whether nothing had to be left out.

    The messages and details of a run that is queued or active are left out.
    """
    old = erasure.older_than(tx, moment)
    if last := tx.get(purges.Purge, purges.EVERYONE):
        old.runs.difference_update(tx.exec(select(Run.id).where(Run.queued_at < last.before)))
    # An old note revision would take every later session with it, day after day.
    revisions, old.revisions = old.revisions, set()
    erasure.add_sessions_and_runs(tx, old)
    old.revisions = revisions

    is_open = col(Run.state).in_(runs.OPEN)
    open_runs = set(tx.exec(select(Run.id).where(is_open)))
    asking = select(Message.id).where(col(Message.run_id).in_(select(Run.id).where(is_open)))
    in_use = {*tx.exec(asking), *filter(None, tx.exec(select(Run.reply_id).where(is_open)))}
    is_whole = old.runs.isdisjoint(open_runs) and old.messages.isdisjoint(in_use)
    old.runs -= open_runs
    old.messages -= in_use
    return old, is_whole


def is_in_use(tx: Transaction, session: Session) -> bool:
    """Whether a run is under way in the session, or in its conversation and so may take it."""
    is_under_way = col(Run.slot).is_not(None) | (col(Run.state) == "parked")
    active = select(Run.session_id).where(
        Run.conversation_id == session.conversation_id, is_under_way
    )
    return any(id == session.id or not session.archived_at for id in tx.exec(active))
