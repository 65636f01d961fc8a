"""Taking a deleted message or file out of every row that holds a copy, while Roost runs.

Rows are erased in the transaction of the deletion. What cannot be, such as a file on disk or the
records of a run that has yet to stop, is noted there as a `Leftover`, so that no crash forgets it.
"""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from hashlib import blake2b

from sqlalchemy import ColumnElement
from sqlmodel import col, delete, insert, select, update
from sqlmodel.sql.expression import SelectOfScalar

from store import erasure, messages, receipts, runs, sessions, summaries
from store.engine.transaction import Transaction
from store.fates import Blank
from store.features.skills import SkillUpload
from store.features.tasks import Task
from store.overflow import OverflowMessage
from store.tables import (
    Attachment,
    Card,
    Conversation,
    Delivery,
    Leftover,
    LeftoverKind,
    Message,
    Part,
    Run,
    Session,
    Sighting,
)

LEFTOVERS = "leftovers"
"""The topic for new leftovers."""
STOPPED_BY = "the deletion of something that it had read"


def end_sessions(tx: Transaction, ids: Iterable[str]) -> None:
    """End and erase sessions that have read something which is now deleted.

    Every kind of deletion comes through here. Whatever is derived from a session goes with it, by
    declaring a fate for the occasion `session`.
    """
    for batch in erasure.batches(list(ids)):
        tx.exec(update(Session).where(col(Session.id).in_(batch)).values(lost=True))
        leave(tx, "session", *batch)
        for run in tx.exec(_runs_of(batch).where(col(Run.state).in_(runs.OPEN))):
            # One that has not started will find its session lost, and queue again.
            if run.is_under_way and run.started_at:
                runs.request_stop(tx, run, STOPPED_BY)
        erase_sessions(tx, batch)
        tx.notify(summaries.WANTED, summaries.ANY)


def erase_sessions(tx: Transaction, session_ids: Sequence[str]) -> None:
    """Erase sessions, and those of their runs that are over."""
    over = tx.scalars(_runs_of(session_ids).where(_is_over()).with_only_columns(col(Run.id)))
    erasure.erase_sessions(tx, session_ids)
    for ids in erasure.batches(over):
        for change in erasure.changes("run", ids):
            # What a run was asked to do is not something that it read, and Retry needs it.
            if not (isinstance(change.rule, Blank) and change.rule.columns == "task"):
                change.apply(tx)


def is_at_rest(tx: Transaction, session_id: str) -> bool:
    """Whether `erase_sessions` would leave nothing of a session for later."""
    return not tx.exec(_runs_of([session_id]).where(Run.state != "queued", ~_is_over()).limit(1))


def _runs_of(session_ids: Sequence[str]) -> SelectOfScalar[Run]:
    # Runs are indexed by their conversation, and not by their session.
    there = select(Session.conversation_id).where(col(Session.id).in_(session_ids))
    return select(Run).where(
        col(Run.conversation_id).in_(there), col(Run.session_id).in_(session_ids)
    )


def _is_over() -> ColumnElement[bool]:
    """Whether a run has ended, and no card of its is about to lose its buttons in the chat."""
    closing = select(Delivery.subject_id).where(Delivery.state == "due", Delivery.failures == 0)
    their_runs = select(Card.run_id).where(col(Card.id).in_(closing))
    return col(Run.state).not_in(runs.OPEN) & col(Run.id).not_in(their_runs)


def erase_message(tx: Transaction, message: Message) -> list[Run]:
    """Erase all that is kept beside a withdrawn message. Returns the queued runs that copy it."""
    _end_readers(tx, [message.id])
    for file in tx.exec(select(Attachment).where(Attachment.message_id == message.id)).all():
        leave_files_of(tx, file)
    for change in erasure.changes("message", [message.id]):
        # Its author stays, since a run that held the message keeps no more than their rights.
        # The overflow counts its own rows, so `overflow.blank` leaves them in place.
        if change.model not in (Message, OverflowMessage):
            change.apply(tx)
    tasks = select(Task.id).where(Task.post_id == message.id)
    delegated = tx.exec(select(Run).where(col(Run.source).in_(tasks))).all()
    for run in delegated:
        run.task = ""
        run.retried = True
    return [run for run in delegated if run.state == "queued"]


def erase_files(tx: Transaction, message: Message, files: Sequence[Attachment]) -> None:
    """Erase some of a message's files. A session that read the message may have read them."""
    _end_readers(tx, [message.id])
    for file in files:
        leave_files_of(tx, file)
        tx.exec(delete(SkillUpload).where(col(SkillUpload.attachment_id) == file.id))
        tx.delete(file)


def fence_thread(tx: Transaction, conversation_id: str) -> None:
    """End the sessions that read anything in a deleted thread. Its messages are kept."""
    said = select(Message.id).where(Message.conversation_id == conversation_id)
    _end_readers(tx, tx.exec(said).all())


def _end_readers(tx: Transaction, message_ids: Collection[int]) -> None:
    selection = erasure.Selection(messages=set(message_ids))
    for ids in erasure.batches(message_ids):
        tx.exec(update(Message).where(col(Message.id).in_(ids)).values(taken_back_at=tx.now))
        # Each turn names its thread's title, which may repeat the message.
        titled = select(Conversation.id).where(
            col(Conversation.parent_message_id).in_(ids), Conversation.title != ""
        )
        selection.sessions.update(
            tx.exec(select(Session.id).where(col(Session.conversation_id).in_(titled)))
        )
    erasure.add_sessions_and_runs(tx, selection)
    for batch in erasure.batches(selection.sessions):
        alive = select(Session.id).where(col(Session.id).in_(batch), ~col(Session.lost))
        end_sessions(tx, tx.exec(alive))


def record_reading(
    tx: Transaction, session_id: str, message_ids: Collection[int], since: datetime
) -> bool:
    """Record that a session has read messages, which were fetched no earlier than `since`.

    One may have been edited or deleted meanwhile. Returns False if the session is lost.
    """
    sessions.record_sightings(tx, session_id, message_ids)
    read = messages.standing(tx, message_ids)
    if any(each.taken_back_at and each.taken_back_at >= since for each in read):
        end_sessions(tx, [session_id])
    else:
        for message in read:
            if message.corrected_at and message.corrected_at >= since:
                tx.get_one(Sighting, (message.id, session_id)).outdated = True
    return not sessions.get(tx, session_id).lost


def retire_title(tx: Transaction, thread: Conversation) -> None:
    """Note that a thread's title is out of date, though its platform may go on giving it."""
    receipts.first_time(tx, _title_receipt(thread, thread.title))


def adopt_title(tx: Transaction, thread: Conversation, title: str) -> None:
    """Take a thread's title from its platform, unless it may repeat what has been taken back."""
    if title and title != thread.title:
        root = tx.get(Message, thread.parent_message_id) if thread.parent_message_id else None
        if not ((root and root.deleted_at) or receipts.exists(tx, _title_receipt(thread, title))):
            thread.title = title


def _title_receipt(thread: Conversation, title: str) -> str:
    digest = blake2b(f"{thread.id}{title}".encode(errors="replace"), digest_size=16)
    return f"old-title:{digest.hexdigest()}"


def standing_parts(tx: Transaction, platform: str, channel: str, limit: int) -> Sequence[Part]:
    """Some of a channel's posts that are not known to be deleted."""
    standing = select(Part).filter_by(platform=platform, channel=channel, deleted=False)
    return tx.exec(standing.limit(limit)).all()


def leave_files_of(tx: Transaction, file: Attachment) -> None:
    """Have an attachment, and what was made from it, removed from the disk."""
    for path in filter(None, [file.path, *(each["path"] for each in file.replacements)]):
        leave(tx, "file", path)


def leave(tx: Transaction, kind: LeftoverKind, *names: str) -> None:
    known = select(Leftover.name).where(Leftover.kind == kind, col(Leftover.name).in_(names))
    if new := set(names).difference(tx.exec(known)):
        tx.exec(insert(Leftover), [{"kind": kind, "name": name} for name in sorted(new)])
    tx.notify(LEFTOVERS, kind)


def leftovers(tx: Transaction, kind: LeftoverKind) -> Sequence[str]:
    return tx.exec(select(Leftover.name).where(Leftover.kind == kind)).all()


def cleared(tx: Transaction, kind: LeftoverKind, names: Collection[str]) -> None:
    for batch in erasure.batches(names):
        tx.exec(delete(Leftover).where(col(Leftover.kind) == kind, col(Leftover.name).in_(batch)))
