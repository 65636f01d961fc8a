"""Each conversation's running summary, and what it was made from.

A summary is written in a session of its own, which records what it has read as any other does. So
whatever erases a session erases a summary too, and `with_dependents` follows the copies.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import String
from sqlmodel import Field, col, func, or_, select

from store import sessions
from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Fate, Omit, declare
from store.run_kinds import CHAT, FOLLOW_UP, HANDOFF, WATCH
from store.tables import Conversation, Message, Run, Session, Sighting

WANTED = "summary-wanted"
"""The topic for conversations whose summary needs work. `ANY` asks for a look at all."""
ANY = "any"


class Summary(Stored, table=True):
    conversation_id: str = Field(foreign_key="conversation.id", primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    session_id: str | None = Field(default=None, foreign_key="session.id", index=True)
    """The session in which it is written."""
    text: str = Field(default="", sa_type=Prose)
    covers_until: int = 0
    """The ID of the newest message that it has taken in."""
    starts_at: int = Field(default=0, sa_column_kwargs={"server_default": "0"})
    """The ID of a message before which it has skipped some, as too many. 0 if it has not."""
    limit_tokens: int
    """How large a request of its conversation may be."""
    state: Literal["wanted", "ready", "failed", "erased"] = Field(default="wanted", sa_type=String)


declare(
    Summary,
    Fate(
        words="text",
        plain="state",
        session=Blank(
            "session_id", "session_id text covers_until starts_at", lambda tx: {"state": "erased"}
        ),
        export=Omit("It is made from the messages."),
    ),
)


def find(tx: Transaction, conversation_id: str) -> Summary | None:
    return tx.get(Summary, conversation_id)


def want(tx: Transaction, conversation: Conversation, limit_tokens: int) -> None:
    """Have the conversation's summary brought up to date, in the background."""
    if summary := find(tx, conversation.id):
        summary.state, summary.limit_tokens = "wanted", limit_tokens
    else:
        id, agent_id = conversation.id, conversation.agent_id
        tx.insert(Summary(conversation_id=id, agent_id=agent_id, limit_tokens=limit_tokens))
    tx.notify(WANTED, conversation.id)


def discard(summary: Summary) -> None:
    """Empty a summary. Its session stays, so that a later deletion still finds the copies."""
    summary.session_id, summary.text = None, ""
    summary.covers_until = summary.starts_at = 0


def due(tx: Transaction, active_since: datetime) -> Sequence[str]:
    """The conversations whose summary is wanted, or was erased while they are in use."""
    in_use = (col(Summary.state) == "erased") & (col(Conversation.active_at) >= active_since)
    found = select(Summary.conversation_id).join(Conversation)
    return tx.exec(found.where(or_(col(Summary.state) == "wanted", in_use))).all()


def with_dependents(tx: Transaction, session_ids: Collection[str]) -> set[str]:
    """These sessions, the summaries that drew on them, the sessions given those, and so on."""
    found = set(session_ids)
    unvisited = list(found)
    while unvisited:
        ids, unvisited = unvisited[:500], unvisited[500:]
        drew_on = select(Session.summarised_in).where(col(Session.id).in_(ids))
        given = select(Session.id).where(col(Session.summary_from).in_(ids))
        news = {*filter(None, tx.exec(drew_on)), *tx.exec(given)} - found
        found |= news
        unvisited += news
    return found


def draw_on(tx: Transaction, writing: Session, source: Session) -> None:
    """Record that a summary takes in what another session's tools gave."""
    writing.has_read = sorted({*writing.has_read, *source.has_read})
    if source.summarised_in != writing.id:
        source.summarised_in = writing.id
        seen = select(Message.id).join(Sighting).where(Sighting.session_id == source.id)
        for id in tx.exec(seen.where(col(Message.corrected_at).is_not(None))).all():
            _outdate(tx, writing.id, id)


def note_edit(tx: Transaction, message_id: int) -> None:
    """Have each summary that may hold a message corrected, and the sessions given it told."""
    readers = select(func.coalesce(Session.summarised_in, Session.id)).join(Sighting)
    readers = readers.where(Sighting.message_id == message_id)
    for summary in tx.exec(select(Summary).where(col(Summary.session_id).in_(readers))).all():
        assert summary.session_id
        _outdate(tx, summary.session_id, message_id)
        live = sessions.live(tx, summary.conversation_id)
        if live and live.summary_from == summary.session_id:
            _outdate(tx, live.id, message_id)
        summary.state = "wanted"
        tx.notify(WANTED, summary.conversation_id)


def note_late_reply(tx: Transaction, conversation_id: str, reply_id: int) -> None:
    """Have the summary take in an answer that was finished only after later ones."""
    summary = find(tx, conversation_id)
    if not (summary and summary.session_id):
        return
    if summary.state == "wanted" or summary.covers_until >= reply_id:
        _outdate(tx, summary.session_id, reply_id)
        summary.state = "wanted"
        tx.notify(WANTED, conversation_id)


def _outdate(tx: Transaction, session_id: str, message_id: int) -> None:
    sessions.record_sightings(tx, session_id, [message_id])
    tx.get_one(Sighting, (message_id, session_id)).outdated = True


def uncovered(
    tx: Transaction,
    conversation: Conversation,
    after: int,
    *,
    since: datetime | None,
    among_newest: int,
    limit: int,
) -> tuple[Sequence[Message], bool]:
    """The next messages to take in, oldest first, and whether any before them were passed over.

    They end before any that awaits its answer, unless its run is parked, which may last for days.
    """
    here = (Message.conversation_id == conversation.id, Message.id > after)
    is_open = (
        col(Run.conversation_id) == conversation.id,
        col(Run.state).in_(("queued", "running", "waiting")),
    )
    unanswered = or_(
        col(Message.run_id).in_(select(Run.id).where(*is_open)),
        col(Message.id).in_(select(Run.reply_id).where(*is_open)),
    )
    ids = select(Message.id).where(*here, col(Message.deleted_at).is_(None))
    if first_open := tx.exec(select(func.min(Message.id)).where(*here, unanswered)).one():
        ids = ids.where(Message.id < first_open)
    if since:
        ids = ids.where(Message.sent_at >= since)
    if not conversation.parent_id:
        ids = ids.where(~col(Message.imported))
    newest = ids.order_by(col(Message.id).desc()).limit(among_newest)
    found = select(Message).where(col(Message.id).in_(newest))
    news = tx.exec(found.order_by(col(Message.id)).limit(limit)).all()
    return news, bool(news and tx.exec(ids.where(Message.id < news[0].id).limit(1)).first())


def runs_behind(
    tx: Transaction, conversation_id: str, reply_ids: Collection[int]
) -> dict[int, Run]:
    """The runs in the conversation's sessions that wrote these messages, by the message's ID."""
    here = select(Run).filter_by(conversation_id=conversation_id)
    in_session = here.where(col(Run.kind).in_((CHAT, FOLLOW_UP, HANDOFF, WATCH)))
    found = tx.exec(in_session.where(col(Run.reply_id).in_(reply_ids)))
    return {run.reply_id: run for run in found if run.reply_id}


def answering_deleted(tx: Transaction, run_ids: Collection[str]) -> set[str | None]:
    """Those of these runs that answered a message which has since been deleted."""
    deleted = select(Message.run_id).where(col(Message.deleted_at).is_not(None))
    return set(tx.exec(deleted.where(col(Message.run_id).in_(run_ids))))
