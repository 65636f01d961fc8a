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
from sqlmodel.sql.expression import SelectOfScalar

from store import outbox, tallies
from store.engine.database import Transaction
from store.features import automations, blocks, history, mcp, notes, reminders, triggers
from store.features.automations import Automation
from store.features.feedback import Comment
from store.features.memories import Memory
from store.features.notes import NoteContent, NoteDraft, NoteRevision, NoteView
from store.features.reminders import Reminder
from store.features.skills import SkillChange
from store.features.souls import SoulChange
from store.features.tasks import Task
from store.features.todos import Todo
from store.features.tokens import PersonalToken
from store.overflow import OverflowMessage
from store.search import indexes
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

T = TypeVar("T")
BATCH = 500
_IN_BULK = {"synchronize_session": False}
"""Rows that the transaction has already loaded keep their old values."""


@dataclass
class Selection:
    """What one purge will erase."""

    messages: set[int] = field(default_factory=set)
    revisions: set[tuple[str, int]] = field(default_factory=set)
    """Note revisions, each as its agent's ID and its number."""
    sessions: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    person: str | None = None
    before: datetime | None = None


def batches(items: Collection[T]) -> list[list[T]]:
    """Split items into lists that are short enough to be a query's parameters."""
    listed = list(items)
    return [listed[start : start + BATCH] for start in range(0, len(listed), BATCH)]


def message_at(tx: Transaction, native_ids: Collection[str], link: str) -> set[int]:
    """Find the messages with this link, or with a post that has one of these IDs."""
    posted = select(Part.message_id).where(col(Part.native_id).in_(native_ids))
    found = select(Message.id).where(or_(col(Message.link) == link, col(Message.id).in_(posted)))
    return set(tx.exec(found))


def of_person(tx: Transaction, person: str) -> Selection:
    """Select what a person wrote anywhere, all of their DMs, and what was run for them."""
    dms = _dms_of(person)
    posted_for = select(Task.post_id).join(Run, col(Run.id) == Task.run_id)
    theirs = or_(
        col(Message.author) == person,
        col(Message.conversation_id).in_(dms),
        col(Message.id).in_(posted_for.where(Run.requester == person)),
    )
    asked = or_(col(Run.requester) == person, col(Run.conversation_id).in_(dms))
    return Selection(
        messages=set(tx.exec(select(Message.id).where(theirs))),
        runs=set(tx.exec(select(Run.id).where(asked))),
        person=person,
    )


def _dms_of(person: str) -> SelectOfScalar[str]:
    return select(Conversation.id).where(Conversation.person == person)


def has_traces(tx: Transaction, person: str) -> bool:
    """Whether a person has left anything besides messages, such as a reaction or a draft."""
    named = (
        Reaction.actor,
        NoteRevision.author,
        NoteDraft.author,
        Automation.author,
        Reminder.author,
        Todo.owner,
        PersonalToken.person,
        OverflowMessage.author,
    )
    return any(tx.exec(select(each).where(each == person).limit(1)).first() for each in named)


def older_than(tx: Transaction, moment: datetime) -> Selection:
    """Select all that is older than a moment, except each note's newest revision."""
    saved = select(NoteRevision.agent_id, NoteRevision.number).where(NoteRevision.saved_at < moment)
    return Selection(
        messages=set(tx.exec(select(Message.id).where(Message.sent_at < moment))),
        revisions={
            (agent_id, number)
            for agent_id, number in tx.exec(saved).all()
            if number != notes.newest_number(tx, agent_id)
        },
        runs=set(tx.exec(select(Run.id).where(Run.queued_at < moment))),
        before=moment,
    )


def add_sessions_and_runs(tx: Transaction, selection: Selection) -> None:
    """Widen a selection to every session that may hold a copy, and to those sessions' runs."""
    for ids in batches(selection.messages):
        seen = select(Sighting.session_id).where(col(Sighting.message_id).in_(ids))
        posted = select(Task.id).where(col(Task.post_id).in_(ids))
        selection.sessions.update(tx.exec(seen), tx.exec(_sessions_told_of_reactions(ids)))
        selection.runs.update(tx.exec(select(Run.id).where(col(Run.source).in_(posted))))
    for agent_id in {agent_id for agent_id, _ in selection.revisions}:
        # Reading the note leaves no record, so any run since then may have read it.
        first = min(number for agent, number in selection.revisions if agent == agent_id)
        since = tx.get_one(NoteRevision, (agent_id, first)).saved_at
        later = select(Run.id).join(Conversation, col(Conversation.id) == Run.conversation_id)
        later = later.where(Run.agent_id == agent_id, Conversation.scope != "guest")
        ran = later.where(col(Run.claimed_at).is_not(None))
        selection.runs.update(tx.exec(ran.where(func.coalesce(Run.ended_at, tx.now) >= since)))
    for run_ids in batches(selection.runs):
        used = tx.exec(select(Run.session_id).where(col(Run.id).in_(run_ids)))
        selection.sessions.update(filter(None, used))
    for session_ids in batches(selection.sessions):
        selection.runs.update(tx.exec(select(Run.id).where(col(Run.session_id).in_(session_ids))))


def _sessions_told_of_reactions(message_ids: Sequence[int]) -> Any:
    """Select the sessions that may have been told of a reaction, which quotes its message."""
    reacted = select(Part.message_id).where(
        col(Part.message_id).in_(message_ids),
        _post_key(Part).in_(select(*_post_key(Reaction).clauses)),
    )
    said_in = select(Message.conversation_id).where(col(Message.id).in_(reacted))
    under = select(Conversation.id).where(col(Conversation.parent_message_id).in_(reacted))
    conversation = col(Session.conversation_id)
    return select(Session.id).where(or_(conversation.in_(said_in), conversation.in_(under)))


def _post_key(model: type[Part | Reaction | OverflowMessage]) -> Any:
    """Return the columns that identify a post, as one value to compare."""
    return tuple_(col(model.platform), col(model.channel), col(model.native_id))


def with_conversations(
    tx: Transaction, session_ids: Collection[str]
) -> Iterator[tuple[Session, Conversation]]:
    for ids in batches(session_ids):
        yield from tx.exec(
            select(Session, Conversation)
            .join(Conversation, col(Conversation.id) == Session.conversation_id)
            .where(col(Session.id).in_(ids))
        )


def erase_messages(tx: Transaction, ids: Sequence[int]) -> None:
    """Blank messages, and remove their attachments, reactions and entries in the search index."""
    blank: dict[str, Any] = {"text": "", "author": "", "author_name": "", "author_keys": []}
    blank |= {"author_zone": "", "mentioned": []}
    gone = func.coalesce(Message.deleted_at, tx.now)
    posts = select(*_post_key(Part).clauses).where(col(Part.message_id).in_(ids))
    _update(
        tx, Message, col(Message.id).in_(ids), **blank, unnamed=[], pending=False, deleted_at=gone
    )
    _update(tx, Conversation, col(Conversation.parent_message_id).in_(ids), title="")
    _close_deliveries(tx, col(Delivery.message_id).in_(ids))
    _delete(tx, Attachment, col(Attachment.message_id).in_(ids))
    _delete(tx, Comment, col(Comment.answer_id).in_(ids) | col(Comment.question_id).in_(ids))
    _delete(tx, Reaction, _post_key(Reaction).in_(posts))
    _delete(tx, OverflowMessage, _post_key(OverflowMessage).in_(posts))
    for id in ids:
        indexes.unindex(tx, id)


def erase_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    """Archive sessions, and remove their transcripts."""
    archived = func.coalesce(Session.archived_at, tx.now)
    blank = dict.fromkeys(("native_id", "instructions", "told_instructions"))
    _update(tx, Session, col(Session.id).in_(ids), archived_at=archived, **blank)
    _delete(tx, TranscriptEntry, col(TranscriptEntry.session_id).in_(ids))
    _delete(tx, Sighting, col(Sighting.session_id).in_(ids))


def erase_runs(tx: Transaction, ids: Sequence[str]) -> None:
    """Blank runs, and remove their cards and tool output. Without its task, none can be retried."""
    cards = select(Card.id).where(col(Card.run_id).in_(ids))
    _update(tx, Run, and_(col(Run.id).in_(ids), col(Run.task) != ""), task="", retried=True)
    _update(tx, Run, col(Run.id).in_(ids), activity="", detail=None, postscripts=[])
    _close_deliveries(tx, col(Delivery.subject_id).in_(cards))
    _delete(tx, Card, col(Card.run_id).in_(ids))
    _delete(tx, ToolUse, col(ToolUse.run_id).in_(ids))


def erase_revision(tx: Transaction, agent_id: str, number: int) -> None:
    """Remove a note revision, and its copy in any draft that was based on it."""
    content = tx.get_one(NoteContent, (agent_id, number))
    _update(tx, NoteDraft, col(NoteDraft.base) == content.blocks, base=None, edited=None)
    tx.delete(content)
    tx.delete(tx.get_one(NoteRevision, (agent_id, number)))


def erase_person(tx: Transaction, person: str) -> None:
    """Remove what a person left besides messages, and take their name off what stays."""
    dms = select(Conversation.audience).where(Conversation.person == person)
    _delete(tx, Memory, col(Memory.audience).in_(dms))
    # A failure names its automation, and a model names a task after what it is about.
    _update(tx, Run, col(Run.conversation_id).in_(_dms_of(person)), cause="")
    _update(tx, Task, col(Task.conversation_id).in_(_dms_of(person)), request_id=Task.id)
    _delete(tx, Reaction, col(Reaction.actor) == person)
    _delete(tx, NoteDraft, col(NoteDraft.author) == person)
    _delete(tx, OverflowMessage, col(OverflowMessage.author) == person)
    history.forget_name(tx, person)
    blocks.erase_name(tx, person)
    tallies.erase_person(tx, person)
    mcp.erase_person(tx, person)
    _delete(tx, Comment, col(Comment.person) == person)
    _delete(tx, PersonalToken, col(PersonalToken.person) == person)
    _update(tx, Todo, col(Todo.owner) == person, owner="", owner_name="")
    _delete(tx, NoteView, col(NoteView.person) == person)
    _update(tx, NoteRevision, col(NoteRevision.author) == person, author="", author_name="")
    _update(tx, SkillChange, col(SkillChange.author) == person, author="", author_name="")
    _update(tx, Run, col(Run.requester) == person, requester="", requester_name="")
    reminders.erase_person(tx, person)
    triggers.erase_person(tx, person)
    automations.erase_mentions(tx, person)
    _update(
        tx,
        Automation,
        col(Automation.author) == person,
        **dict.fromkeys(("name", "prompt", "words", "secret", "author", "author_name"), ""),
        author_keys=[],
        notify=[],
        next_due_at=None,
        deleted_at=tx.now,
    )


def close_posts_to(tx: Transaction, person: str, subject: str) -> None:
    """Drop the posts of this subject that have yet to reach a person's DMs."""
    in_dm = or_(col(Delivery.person) == person, col(Delivery.conversation_id).in_(_dms_of(person)))
    _close_deliveries(tx, and_(in_dm, col(Delivery.subject) == subject))


def erase_older(tx: Transaction, moment: datetime) -> None:
    """Remove old soul changes, forgotten memories, reactions, drafts and deleted automations."""
    other = aliased(SoulChange)
    superseded = select(other).where(
        other.agent_id == SoulChange.agent_id, other.revision > SoulChange.revision
    )
    _delete(tx, SoulChange, and_(col(SoulChange.made_at) < moment, superseded.exists()))
    _delete(tx, Memory, and_(col(Memory.saved_at) < moment, col(Memory.forgotten)))
    later = aliased(SkillChange)
    replaced = select(later).where(
        later.agent_id == SkillChange.agent_id,
        later.name == SkillChange.name,
        later.number > SkillChange.number,
    )
    _delete(tx, SkillChange, and_(col(SkillChange.made_at) < moment, replaced.exists()))
    _delete(tx, Reaction, col(Reaction.changed_at) < moment)
    _delete(tx, NoteDraft, col(NoteDraft.kept_at) < moment)
    _delete(tx, OverflowMessage, col(OverflowMessage.sent_at) < moment)
    _update(tx, Automation, col(Automation.deleted_at) < moment, name="", prompt="", words="")
    triggers.erase_older(tx, moment)


def _close_deliveries(tx: Transaction, which: ColumnElement[bool]) -> None:
    for delivery in tx.exec(select(Delivery).where(which)).all():
        outbox.close(tx, delivery)


def _update(
    tx: Transaction, model: type[SQLModel], which: ColumnElement[bool], **values: Any
) -> None:
    tx.exec(update(model).where(which).values(**values), execution_options=_IN_BULK)


def _delete(tx: Transaction, model: type[SQLModel], which: ColumnElement[bool]) -> None:
    tx.exec(delete(model).where(which), execution_options=_IN_BULK)
