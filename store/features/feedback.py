"""What people think of an agent's answers: their 👍 and 👎, and what they say was wrong."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, false
from sqlalchemy.orm import aliased
from sqlmodel import Field, and_, col, func, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from store import messages
from store.engine.columns import Prose
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Pages, declare
from store.reach import Reach
from store.reactions import AGENT
from store.run_kinds import REFLECTION
from store.tables import Conversation, Message, Part, Reaction, Run

UP = "👍"
DOWN = "👎"
MOST_UNHEARD = 5


class Comment(Stored, table=True):
    """One person's answer to "What was wrong?". The row is made when they are asked."""

    __tablename__ = "feedback_comment"

    answer_id: int = Field(foreign_key="message.id", primary_key=True)
    person: str = Field(primary_key=True)
    person_name: str = Field(default="", sa_type=Prose)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    text: str = Field(default="", sa_type=Prose)
    question_id: int | None = None
    exchange: str = Field(default="", sa_type=Prose)
    """The question and the answer, exactly as shown to the person who may share them."""
    shared: bool = False
    """Its author has agreed that it may be read, with the exchange, wherever main may be."""
    in_place: bool = False
    """It may be read wherever its answer may, as its author was told before they wrote it."""
    changed_at: datetime


declare(
    Comment,
    Fate(
        people="person:person_name",
        words="text exchange",
        user=Delete("person"),
        message=[Delete("answer_id"), Delete("question_id")],
        export=Pages("feedback"),
    ),
)


class Vote(NamedTuple):
    answered_at: datetime
    is_up: bool


def comment(tx: Transaction, answer_id: int, person: str) -> Comment | None:
    return tx.get(Comment, (answer_id, person))


def add_comment(tx: Transaction, comment: Comment) -> Comment:
    return tx.insert(comment)


def readable_comments(
    tx: Transaction, reach: Reach, limit: int, since: datetime | None = None
) -> Sequence[Comment]:
    """The comments within a reach, newest first. Deleting either message takes one back."""
    beside = messages.within(reach).where(Message.id == Comment.answer_id).correlate(Comment)
    is_readable = or_(
        col(Comment.shared) if reach.has_note else false(), col(Comment.in_place) & beside.exists()
    )
    quoted = aliased(Message)
    withdrawn = select(quoted).where(
        or_(quoted.id == Comment.answer_id, quoted.id == Comment.question_id), quoted.text == ""
    )
    found = select(Comment).where(
        Comment.agent_id == reach.agent_id, is_readable, ~withdrawn.exists()
    )
    if since:
        found = found.where(Comment.changed_at > since)
    return tx.exec(found.order_by(col(Comment.changed_at).desc()).limit(limit)).all()


_UNHEARD = Prepared(
    select(Comment)
    .join(Message, col(Message.id) == Comment.answer_id)
    .join(Conversation, col(Conversation.id) == Message.conversation_id)
    .where(
        Comment.agent_id == bindparam("agent"),
        Comment.text != "",
        Comment.changed_at > bindparam("since"),
        Conversation.audience == bindparam("audience"),
        or_(col(Comment.in_place), Comment.person == Conversation.person),
    )
    .order_by(col(Comment.changed_at).desc())
    .limit(MOST_UNHEARD)
)
_LATEST = Prepared(
    select(func.max(Comment.changed_at)).where(Comment.agent_id == bindparam("agent"))
)


def unheard_comments(tx: Transaction, here: Conversation, since: datetime) -> Sequence[Comment]:
    """The newest few comments on answers in a conversation's channel or DM, oldest first."""
    if (_LATEST.first(tx, agent=here.agent_id) or since) <= since:
        return ()
    return _UNHEARD.all(tx, agent=here.agent_id, audience=here.audience, since=since)[::-1]


def reactor_name(tx: Transaction, person: str) -> str:
    """A person's name, which may have been looked up only after their reaction was stored."""
    named = select(Reaction.actor_name).where(Reaction.actor == person, Reaction.actor_name != "")
    return tx.exec(named.limit(1)).first() or ""


def question_of(tx: Transaction, answer: Message, person: str) -> Message | None:
    """This person's last message among those that an answer was given to."""
    run = select(Run.id).where(
        Run.conversation_id == answer.conversation_id, Run.reply_id == answer.id
    )
    asked = select(Message).where(
        col(Message.run_id).in_(run), Message.author == person, Message.text != ""
    )
    return tx.exec(asked.order_by(col(Message.id).desc()).limit(1)).first()


def is_answer(tx: Transaction, message: Message) -> bool:
    """Whether a message is one of those that `answer_times` counts, or will once it is whole."""
    found = _replies(message.agent_id).where(Message.id == message.id)
    return tx.exec(found).first() is not None


def answer_times(
    tx: Transaction, agent_id: str, audiences: Collection[str] | None, since: datetime
) -> Sequence[datetime]:
    """When each answer was given. With `audiences` None, it counts every audience."""
    return tx.exec(_answers(agent_id, audiences).where(Message.sent_at >= since)).all()


def votes(
    tx: Transaction, agent_id: str, audiences: Collection[str] | None, since: datetime
) -> list[Vote]:
    """The standing thumbs on those answers: one of each kind for a person, whatever its tone."""
    thumb = func.substr(Reaction.emoji, 1, 1)
    same_post = and_(
        Part.platform == Reaction.platform,
        Part.channel == Reaction.channel,
        Part.native_id == Reaction.native_id,
    )
    found = (
        _answers(agent_id, audiences)
        .add_columns(thumb, col(Message.id), col(Reaction.actor))
        .join(Part, col(Part.message_id) == Message.id)
        .join(Reaction, same_post)
        .where(col(Message.sent_at) >= since, col(Reaction.active), col(Reaction.actor) != AGENT)
        .where(thumb.in_((UP, DOWN)))
        .distinct()
    )
    return [Vote(at, emoji == UP) for at, emoji, _, _ in tx.connection().execute(found)]


def _replies(agent_id: str) -> SelectOfScalar[datetime]:
    """Select the time of each reply that still stands, apart from reflections'."""
    return (
        select(Message.sent_at)
        .join(Run, col(Run.reply_id) == Message.id)
        .where(Run.agent_id == agent_id, Run.kind != REFLECTION, Message.text != "")
    )


def _answers(agent_id: str, audiences: Collection[str] | None) -> SelectOfScalar[datetime]:
    """Select the time of each such reply whose run has ended."""
    replies = _replies(agent_id).where(col(Run.ended_at).is_not(None))
    if audiences is None:
        return replies
    joined = replies.join(Conversation, col(Conversation.id) == Message.conversation_id)
    return joined.where(col(Conversation.audience).in_(audiences))
