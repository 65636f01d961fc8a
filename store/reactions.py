"""Reactions, with one row for each post, emoji and person. The newest event wins."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import and_, col, func, or_, select
from sqlmodel.sql.expression import Select

from store.engine.prepared import Prepared, PreparedColumns
from store.engine.transaction import Transaction
from store.messages import PostKey, name_of
from store.tables import Conversation, Message, Part, Reaction

AGENT = ""
"""The actor of the agent's own reactions."""


def set_reaction(
    tx: Transaction,
    post: PostKey,
    emoji: str,
    actor: str,
    *,
    active: bool,
    actor_name: str = "",
    variant: str = "",
    at: datetime | None = None,
) -> Reaction | None:
    """Add or remove a reaction, unless an event later than `at` has been stored already.

    Returns the reaction if this has added it.
    """
    row = tx.get(Reaction, (*post, emoji, actor, variant)) or Reaction(
        **post._asdict(),
        emoji=emoji,
        actor=actor,
        variant=variant,
        happened_at=at or tx.now,
        added_at=tx.now,
        changed_at=tx.now,
    )
    tx.add(row)
    if at and at < row.happened_at:
        return None
    row.happened_at = at or row.happened_at
    row.actor_name = actor_name or row.actor_name or (actor and name_of(tx, actor))
    if row.active != active:
        set_active(tx, row, active)
        if active:
            row.added_at = tx.now
            return row
    return None


def set_active(tx: Transaction, reaction: Reaction, active: bool) -> None:
    reaction.active = active
    reaction.changed_at = tx.now


def is_in_use(tx: Transaction, platform: str, emoji: str) -> bool:
    """Whether a person has ever reacted with it, which shows that a custom emoji exists."""
    used = select(Reaction.emoji).filter_by(platform=platform, emoji=emoji)
    return tx.exec(used.where(Reaction.actor != AGENT).limit(1)).first() is not None


def name_actor(tx: Transaction, post: PostKey, actor: str, name: str) -> None:
    """Put a name, which was looked up afterwards, on a person's reactions to a post."""
    for row in on_posts(tx, post.platform, post.channel, [post.native_id]):
        if row.actor == actor:
            row.actor_name = name or row.actor_name


def on_posts(
    tx: Transaction, platform: str, channel: str, native_ids: Collection[str]
) -> Sequence[Reaction]:
    """People's reactions, removed ones included."""
    return tx.exec(
        select(Reaction).where(
            Reaction.platform == platform,
            Reaction.channel == channel,
            col(Reaction.native_id).in_(native_ids),
            Reaction.actor != AGENT,
        )
    ).all()


_SAME_POST = and_(
    Part.platform == Reaction.platform,
    Part.channel == Reaction.channel,
    Part.native_id == Reaction.native_id,
)
_REACTED_TO = PreparedColumns(
    select(Part.message_id)
    .join(Reaction, _SAME_POST)
    .where(col(Part.message_id).in_(bindparam("ids", expanding=True)), col(Reaction.active))
    .limit(1)
)


def _with_messages() -> Select[Reaction, Message]:
    return (
        select(Reaction, Message)
        .join(Part, _SAME_POST)
        .join(Message, col(Message.id) == Part.message_id)
        .where(Message.text != "")
    )


def on_messages(tx: Transaction, message_ids: Collection[int]) -> dict[int, list[Reaction]]:
    """The standing reactions on each of these messages, oldest first."""
    found: dict[int, list[Reaction]] = {}
    if message_ids and _REACTED_TO.all(tx, ids=list(message_ids)):
        statement = _with_messages().where(col(Message.id).in_(message_ids), col(Reaction.active))
        for reaction, message in tx.exec(statement.order_by(col(Reaction.added_at))):
            found.setdefault(message.id, []).append(reaction)
    return found


_LATEST = Prepared(select(func.max(Reaction.changed_at)))


def unheard(
    tx: Transaction, conversation: Conversation, limit: int
) -> Sequence[tuple[Reaction, Message]]:
    """What people have added or taken back since the conversation's last turn, newest first."""
    since = conversation.heard_at
    if (_LATEST.first(tx) or since) <= since:
        return []
    return tx.exec(
        _with_messages()
        .where(
            Reaction.changed_at > since,
            Reaction.actor != AGENT,
            or_(col(Reaction.active), Reaction.added_at <= since),
            or_(
                Message.conversation_id == conversation.id,
                Message.id == conversation.parent_message_id,
            ),
        )
        .order_by(col(Reaction.changed_at).desc())
        .limit(limit)
    ).all()


def feedback(
    tx: Transaction,
    agent_id: str,
    audiences: Collection[str],
    limit: int,
    since: datetime | None = None,
) -> Sequence[tuple[Reaction, Message]]:
    """People's standing reactions, newest first."""
    # With a join, SQLite would go through every message of the agent, not just the reactions.
    readable = select(Conversation).where(
        Conversation.id == Message.conversation_id,
        Conversation.agent_id == agent_id,
        col(Conversation.audience).in_(audiences),
        col(Conversation.deleted_at).is_(None),
    )
    statement = _with_messages().where(
        readable.exists(), col(Reaction.active), Reaction.actor != AGENT
    )
    if since:
        statement = statement.where(Reaction.changed_at > since)
    return tx.exec(statement.order_by(col(Reaction.changed_at).desc()).limit(limit)).all()
