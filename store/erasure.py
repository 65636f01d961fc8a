"""Finding what a purge covers, and erasing it.

An erased message, run or session keeps an empty row, so that nothing that names it breaks, and
so that a platform's copy of the message is never taken for a new one.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, and_, or_, tuple_
from sqlalchemy.orm import aliased
from sqlmodel import SQLModel, col, delete, func, select, update

from store import notes, search
from store.automations import Automation
from store.database import Transaction
from store.memories import Memory
from store.notes import NoteContent, NoteDraft, NoteRevision, NoteView
from store.souls import SoulChange
from store.tables import (
    Attachment,
    Card,
    Conversation,
    Delivery,
    Message,
    Part,
    Reaction,
    Run,
    Session,
    Sighting,
    ToolUse,
    TranscriptEntry,
)
from store.tasks import Task

T = TypeVar("T")
BATCH = 500


@dataclass
class Doomed:
    messages: set[int] = field(default_factory=set)
    revisions: set[tuple[str, int]] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    person: str | None = None
    before: datetime | None = None


def batches(items: Collection[T]) -> list[list[T]]:
    listed = list(items)
    return [listed[start : start + BATCH] for start in range(0, len(listed), BATCH)]


def message_at(tx: Transaction, native_ids: Collection[str], link: str) -> set[int]:
    """The messages with this link, or with a post that has one of these IDs."""
    posted = select(Part.message_id).where(col(Part.native_id).in_(native_ids))
    found = select(Message.id).where(or_(col(Message.link) == link, col(Message.id).in_(posted)))
    return set(tx.exec(found))


def of_person(tx: Transaction, person: str) -> Doomed:
    """What they wrote anywhere, all of their DMs, and the tasks and automations run for them."""
    dms = select(Conversation.id).where(Conversation.person == person)
    posted_for = select(Task.post_id).join(Run, col(Run.id) == Task.run_id)
    theirs = or_(
        col(Message.author) == person,
        col(Message.conversation_id).in_(dms),
        col(Message.id).in_(posted_for.where(Run.requester == person)),
    )
    asked = or_(col(Run.requester) == person, col(Run.conversation_id).in_(dms))
    return Doomed(
        messages=set(tx.exec(select(Message.id).where(theirs))),
        runs=set(tx.exec(select(Run.id).where(asked))),
        person=person,
    )


def has_traces(tx: Transaction, person: str) -> bool:
    named = (Reaction.actor, NoteRevision.author, NoteDraft.author, Automation.author)
    return any(tx.exec(select(each).where(each == person).limit(1)).first() for each in named)


def older_than(tx: Transaction, moment: datetime) -> Doomed:
    """All but the note as it stands, however old that is."""
    saved = select(NoteRevision.agent_id, NoteRevision.number).where(NoteRevision.saved_at < moment)
    return Doomed(
        messages=set(tx.exec(select(Message.id).where(Message.sent_at < moment))),
        revisions={(a, n) for a, n in tx.exec(saved).all() if n != notes.newest_number(tx, a)},
        runs=set(tx.exec(select(Run.id).where(Run.queued_at < moment))),
        before=moment,
    )


def add_witnesses(tx: Transaction, doomed: Doomed) -> None:
    """Widen to every session that may hold a copy, and to all that those sessions ran."""
    for ids in batches(doomed.messages):
        seen = select(Sighting.session_id).where(col(Sighting.message_id).in_(ids))
        posted = select(Task.id).where(col(Task.post_id).in_(ids))
        doomed.sessions.update(tx.exec(seen), tx.exec(_told_of_reactions(ids)))
        doomed.runs.update(tx.exec(select(Run.id).where(col(Run.source).in_(posted))))
    for agent_id in {agent_id for agent_id, _ in doomed.revisions}:
        # Reading the note leaves no record, so any run since may have.
        first = min(number for agent, number in doomed.revisions if agent == agent_id)
        since = tx.get_one(NoteRevision, (agent_id, first)).saved_at
        later = select(Run.id).join(Conversation, col(Conversation.id) == Run.conversation_id)
        later = later.where(Run.agent_id == agent_id, Conversation.scope != "guest")
        ran = later.where(col(Run.claimed_at).is_not(None))
        doomed.runs.update(tx.exec(ran.where(func.coalesce(Run.ended_at, tx.now) >= since)))
    for run_ids in batches(doomed.runs):
        used = tx.exec(select(Run.session_id).where(col(Run.id).in_(run_ids)))
        doomed.sessions.update(filter(None, used))
    for session_ids in batches(doomed.sessions):
        doomed.runs.update(tx.exec(select(Run.id).where(col(Run.session_id).in_(session_ids))))


def _told_of_reactions(message_ids: Sequence[int]) -> Any:
    """A reaction reaches a session with the start of its message."""
    reacted = select(Part.message_id).where(
        col(Part.message_id).in_(message_ids), _post(Part).in_(select(*_post(Reaction).clauses))
    )
    said_in = select(Message.conversation_id).where(col(Message.id).in_(reacted))
    under = select(Conversation.id).where(col(Conversation.parent_message_id).in_(reacted))
    place = col(Session.conversation_id)
    return select(Session.id).where(or_(place.in_(said_in), place.in_(under)))


def _post(model: type[Part] | type[Reaction]) -> Any:
    return tuple_(col(model.platform), col(model.channel), col(model.native_id))


def placed(tx: Transaction, session_ids: Collection[str]) -> Iterator[tuple[Session, Conversation]]:
    for ids in batches(session_ids):
        yield from tx.exec(
            select(Session, Conversation)
            .join(Conversation, col(Conversation.id) == Session.conversation_id)
            .where(col(Session.id).in_(ids))
        )


def erase_messages(tx: Transaction, ids: Sequence[int]) -> None:
    blank: dict[str, Any] = {"text": "", "author": "", "author_name": "", "author_keys": []}
    gone = func.coalesce(Message.deleted_at, tx.now)
    posts = select(*_post(Part).clauses).where(col(Part.message_id).in_(ids))
    _set(tx, Message, col(Message.id).in_(ids), **blank, unnamed=[], pending=False, deleted_at=gone)
    _set(tx, Conversation, col(Conversation.parent_message_id).in_(ids), title="")
    _set(tx, Delivery, col(Delivery.message_id).in_(ids), state="closed", payload={}, attempt=None)
    _delete(tx, Attachment, col(Attachment.message_id).in_(ids))
    _delete(tx, Reaction, _post(Reaction).in_(posts))
    for id in ids:
        search.unindex(tx, id)


def erase_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    archived = func.coalesce(Session.archived_at, tx.now)
    _set(tx, Session, col(Session.id).in_(ids), archived_at=archived, native_id=None)
    _delete(tx, TranscriptEntry, col(TranscriptEntry.session_id).in_(ids))
    _delete(tx, Sighting, col(Sighting.session_id).in_(ids))


def erase_runs(tx: Transaction, ids: Sequence[str]) -> None:
    """A run that has lost its task can no longer be retried."""
    cards = select(Card.id).where(col(Card.run_id).in_(ids))
    _set(tx, Run, and_(col(Run.id).in_(ids), col(Run.task) != ""), task="", retried=True)
    _set(tx, Run, col(Run.id).in_(ids), activity="", postscripts=[])
    _set(tx, Delivery, col(Delivery.subject_id).in_(cards), state="closed", attempt=None)
    _delete(tx, Card, col(Card.run_id).in_(ids))
    _delete(tx, ToolUse, col(ToolUse.run_id).in_(ids))


def erase_revision(tx: Transaction, agent_id: str, number: int) -> None:
    content = tx.get_one(NoteContent, (agent_id, number))
    _set(tx, NoteDraft, col(NoteDraft.base) == content.blocks, base=None, edited=None)
    tx.delete(content)
    tx.delete(tx.get_one(NoteRevision, (agent_id, number)))


def erase_person(tx: Transaction, person: str) -> None:
    dms = select(Conversation.audience).where(Conversation.person == person)
    _delete(tx, Memory, col(Memory.audience).in_(dms))
    _delete(tx, Reaction, col(Reaction.actor) == person)
    _delete(tx, NoteDraft, col(NoteDraft.author) == person)
    _delete(tx, NoteView, col(NoteView.person) == person)
    _set(tx, NoteRevision, col(NoteRevision.author) == person, author="", author_name="")
    _set(tx, Run, col(Run.requester) == person, requester="", requester_name="")
    _set(
        tx,
        Automation,
        col(Automation.author) == person,
        **dict.fromkeys(("name", "prompt", "author", "author_name"), ""),
        author_keys=[],
        next_due_at=None,
        deleted_at=tx.now,
    )


def erase_older(tx: Transaction, moment: datetime) -> None:
    other = aliased(SoulChange)
    superseded = select(other).where(
        other.agent_id == SoulChange.agent_id, other.revision > SoulChange.revision
    )
    _delete(tx, SoulChange, and_(col(SoulChange.made_at) < moment, superseded.exists()))
    _delete(tx, Memory, and_(col(Memory.saved_at) < moment, col(Memory.forgotten)))
    _delete(tx, Reaction, col(Reaction.changed_at) < moment)
    _delete(tx, NoteDraft, col(NoteDraft.kept_at) < moment)
    _set(tx, Automation, col(Automation.deleted_at) < moment, name="", prompt="")


def erase_unsent(tx: Transaction, subject: str) -> None:
    """A post that was given up or fenced keeps its text, which may quote anything."""
    given_up = and_(col(Delivery.state) == "failed", col(Delivery.subject) == subject)
    _set(tx, Delivery, given_up, payload={})
    _set(tx, Delivery, col(Delivery.state) == "closed", payload={}, attempt=None)
    _set(tx, Delivery, col(Delivery.state) == "failed", attempt=None)


def kept_files(tx: Transaction) -> set[str]:
    return set(filter(None, tx.exec(select(Attachment.path))))


def _set(tx: Transaction, model: type[SQLModel], which: ColumnElement[bool], **values: Any) -> None:
    tx.connection().execute(update(model).where(which).values(**values))


def _delete(tx: Transaction, model: type[SQLModel], which: ColumnElement[bool]) -> None:
    tx.connection().execute(delete(model).where(which))
