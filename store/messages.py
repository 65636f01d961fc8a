"""Messages, the posts that they are made of, and their attachments."""

from collections.abc import Collection, Sequence
from datetime import datetime
from heapq import merge
from typing import NamedTuple

from sqlalchemy import BindParameter, bindparam
from sqlmodel import col, func, or_, select
from sqlmodel.sql.expression import SelectOfScalar

from store import summaries
from store.engine.prepared import Prepared, PreparedColumns
from store.engine.transaction import Transaction
from store.reach import OUTSIDE, Reach, covering
from store.search import indexes
from store.tables import Attachment, Conversation, Message, Part, Sighting

DOWNLOADED = "downloaded"
"""The topic for attachments whose download has ended."""


class PostKey(NamedTuple):
    platform: str
    channel: str
    native_id: str


def get(tx: Transaction, id: int) -> Message:
    return tx.get_one(Message, id)


def add(tx: Transaction, conversation: Conversation, message: Message) -> Message:
    message.agent_id = conversation.agent_id
    message.conversation_id = conversation.id
    if not message.imported:
        conversation.active_at = tx.now
    tx.insert(message)
    indexes.index(tx, message)
    return message


def rewrite(tx: Transaction, message: Message, text: str) -> None:
    """Change a message's text, in search too."""
    message.text = text
    indexes.unindex(tx, message.id)
    indexes.index(tx, message)


def correct(tx: Transaction, message: Message, text: str) -> None:
    """Rewrite an edited message, and have the sessions that read it told."""
    rewrite(tx, message, text)
    message.corrected_at = tx.now
    for sighting in tx.exec(select(Sighting).where(Sighting.message_id == message.id)):
        sighting.outdated = True
    summaries.note_edit(tx, message.id)


def withdraw(tx: Transaction, message: Message) -> None:
    """Take a message out of search and later sessions. `taking_back` erases its copies."""
    message.deleted_at = tx.now
    message.text = ""
    indexes.unindex(tx, message.id)


def part(tx: Transaction, key: PostKey) -> Part | None:
    return tx.get(Part, key)


_KNOWN_POSTS = Prepared(
    select(Part.native_id).where(
        Part.platform == bindparam("platform"),
        Part.channel == bindparam("channel"),
        col(Part.native_id).in_(bindparam("ids", expanding=True)),
    )
)


def known_posts(tx: Transaction, platform: str, channel: str, native_ids: list[str]) -> set[str]:
    """Those of a channel's posts that have a part."""
    return set(_KNOWN_POSTS.all(tx, platform=platform, channel=channel, ids=native_ids))


def add_part(tx: Transaction, key: PostKey, thread: str, sent_at: datetime) -> Part:
    tx.add(part := Part(**key._asdict(), thread=thread, sent_at=sent_at))
    return part


def reload_part(tx: Transaction, part: Part) -> Part:
    """This transaction's row for a part that an earlier one read."""
    return tx.get_one(Part, (part.platform, part.channel, part.native_id))


_FIRST_PART = Prepared(
    select(Part)
    .where(Part.message_id == bindparam("id"), col(Part.deleted).is_(False))
    .order_by(col(Part.position))
)


def first_part(tx: Transaction, message_id: int) -> Part | None:
    return _FIRST_PART.first(tx, id=message_id)


def behind(tx: Transaction, key: PostKey) -> Message | None:
    """The message that a post is a part of."""
    found = part(tx, key)
    return get(tx, found.message_id) if found and found.message_id else None


def parts_since(
    tx: Transaction, platform: str, channel: str, thread: str, since: datetime
) -> Sequence[Part]:
    return tx.exec(
        select(Part).where(
            Part.platform == platform,
            Part.channel == channel,
            Part.thread == thread,
            Part.sent_at >= since,
        )
    ).all()


def posts_by_thread(
    tx: Transaction, platform: str, channel: str, since: datetime, before: datetime
) -> dict[str, list[str]]:
    """The native IDs of a channel's standing messages in a period, newest thread first."""
    posts = (
        select(Part.thread, Part.native_id)
        .filter_by(platform=platform, channel=channel, deleted=False, is_file=False)
        .join(Message, col(Message.id) == Part.message_id)
        .join(Conversation, col(Conversation.id) == Message.conversation_id)
        .where(Part.sent_at >= since, Part.sent_at < before, Message.text != "")
        .where(col(Conversation.deleted_at).is_(None))
    )
    found: dict[str, list[str]] = {}
    for thread, native_id in tx.exec(posts.order_by(col(Part.sent_at).desc())):
        found.setdefault(thread, []).append(native_id)
    return found


def visible(agent_id: str, audiences: Collection[str]) -> SelectOfScalar[Message]:
    """Select an agent's own messages in these audiences."""
    return (
        select(Message)
        .join(Conversation, col(Conversation.id) == Message.conversation_id)
        .where(
            Conversation.agent_id == agent_id,
            col(Conversation.audience).in_(audiences),
            col(Conversation.deleted_at).is_(None),
            Message.text != "",
            ~col(Message.queued),
        )
    )


def within(reach: Reach) -> SelectOfScalar[Message]:
    """Select every message within a reach, joined to its conversation."""
    return _within(reach.agent_id, reach.sources)


def _within(
    agent_id: str | BindParameter[str], sources: Collection[str] | BindParameter[str]
) -> SelectOfScalar[Message]:
    # Of another agent's conversation, only what has been posted is there for all to see.
    posted_there = select(Part).where(
        Part.message_id == Message.id,
        Part.platform == Conversation.platform,
        Part.channel == Conversation.channel,
    )
    is_posted = posted_there.correlate(Message, Conversation).exists()
    return (
        select(Message)
        .join(Conversation, col(Conversation.id) == Message.conversation_id)
        .where(
            covering(agent_id, sources),
            or_(Conversation.agent_id == agent_id, is_posted),
            col(Conversation.deleted_at).is_(None),
            Message.text != "",
            ~col(Message.queued),
        )
    )


_FIND_WITHIN = Prepared(
    _within(bindparam("agent"), bindparam("sources", expanding=True)).where(
        Message.id == bindparam("id")
    )
)


def find_within(tx: Transaction, reach: Reach, id: int) -> Message | None:
    return _FIND_WITHIN.first(tx, agent=reach.agent_id, sources=list(reach.sources), id=id)


def links_within(tx: Transaction, reach: Reach, ids: Collection[int]) -> dict[int, str]:
    """The link of each of these messages that is within a reach and has one."""
    found = tx.exec(within(reach).where(col(Message.id).in_(ids), Message.link != ""))
    return {message.id: message.link for message in found}


class Standing(NamedTuple):
    """Where a message was said, and what has become of it."""

    id: int
    audience: str
    role: str
    corrected_at: datetime | None
    taken_back_at: datetime | None


_STANDING = PreparedColumns(
    select(Message.id, Conversation.audience, Message.role)
    .add_columns(col(Message.corrected_at), col(Message.taken_back_at))
    .join(Conversation, col(Message.conversation_id) == Conversation.id)
    .where(col(Message.id).in_(bindparam("ids", expanding=True)))
)


def standing(tx: Transaction, ids: Collection[int]) -> list[Standing]:
    return [Standing(*row) for row in _STANDING.all(tx, ids=sorted(ids))] if ids else []


def sources_of(tx: Transaction, ids: Collection[int]) -> set[str]:
    """Where these messages were said, and `OUTSIDE` if another bot said any."""
    said = standing(tx, ids)
    return {each.audience for each in said} | {OUTSIDE for each in said if each.role == "bot"}


def page(
    tx: Transaction,
    agent_id: str,
    audiences: Collection[str],
    *,
    limit: int,
    conversation_id: str | None = None,
    after: int | None = None,
    before: int | None = None,
    newest: bool = False,
) -> Sequence[Message]:
    """Messages in order of ID, or with `newest` in reverse."""
    statement = visible(agent_id, audiences)
    order = col(Message.id)
    if conversation_id:
        statement = statement.where(Message.conversation_id == conversation_id)
    else:
        statement = statement.where(Message.agent_id == agent_id)
    if after is not None:
        statement = statement.where(order > after)
    if before is not None:
        statement = statement.where(order < before)
    return tx.exec(statement.order_by(order.desc() if newest else order).limit(limit)).all()


_SEEN = select(Sighting).where(
    Sighting.message_id == Message.id, Sighting.session_id == bindparam("session")
)
_NEWEST = Prepared(
    select(Message)
    .where(
        Message.conversation_id == bindparam("conversation"),
        Message.id > bindparam("after"),
        Message.text != "",
        ~col(Message.queued),
        ~col(Message.imported),
        ~_SEEN.exists(),
    )
    .order_by(col(Message.id).desc())
    .limit(bindparam("limit"))
)
_NEWEST_IMPORTED = Prepared(
    select(Message)
    .where(
        Message.conversation_id == bindparam("conversation"),
        Message.text != "",
        ~col(Message.queued),
        col(Message.imported),
    )
    .order_by(col(Message.sent_at).desc(), col(Message.id).desc())
    .limit(bindparam("limit"))
)


def newest(
    tx: Transaction,
    conversation_id: str,
    limit: int,
    *,
    after: int = 0,
    unseen_by: str = "",
) -> Sequence[Message]:
    """A conversation's newest messages that wait for no run, newest first.

    `after` and `unseen_by` ask for news, so with either, imported messages are left out.
    """
    heard = _NEWEST.all(
        tx, conversation=conversation_id, after=after, session=unseen_by, limit=limit
    )
    if after or unseen_by:
        return heard
    imported = _NEWEST_IMPORTED.all(tx, conversation=conversation_id, limit=limit)
    # What Roost heard stays in the order of its IDs, which holds even if its clock is off.
    return list(merge(heard, imported, key=lambda each: each.sent_at, reverse=True))[:limit]


def oldest(tx: Transaction, conversation_id: str, limit: int) -> Sequence[Message]:
    """A conversation's oldest messages that wait for no run, oldest first."""
    in_order = _shown_in(conversation_id).order_by(col(Message.sent_at), col(Message.id))
    return tx.exec(in_order.limit(limit)).all()


def count_unseen(tx: Transaction, conversation_id: str, after: int, session_id: str) -> int:
    """How many messages `newest` would give with these arguments and no limit."""
    seen = select(Sighting).where(
        Sighting.message_id == Message.id, Sighting.session_id == session_id
    )
    unseen = _shown_in(conversation_id).where(
        Message.id > after, ~col(Message.imported), ~seen.exists()
    )
    return tx.exec(select(func.count()).select_from(unseen.subquery())).one()


def count_other_than(tx: Transaction, conversation_id: str, ids: Collection[int]) -> int:
    """How many of a conversation's messages wait for no run, and are none of these."""
    others = _shown_in(conversation_id).where(col(Message.id).not_in(ids))
    return tx.exec(select(func.count()).select_from(others.subquery())).one()


def _shown_in(conversation_id: str) -> SelectOfScalar[Message]:
    return select(Message).where(
        Message.conversation_id == conversation_id, Message.text != "", ~col(Message.queued)
    )


def newest_id(tx: Transaction, conversation_id: str) -> int:
    highest = select(func.max(Message.id)).where(Message.conversation_id == conversation_id)
    return tx.exec(highest).one() or 0


def name_of(tx: Transaction, person: str) -> str:
    """The name on a person's newest message, if they have ever spoken."""
    newest_first = select(Message.author_name).order_by(col(Message.id).desc())
    return tx.exec(newest_first.where(Message.author == person).limit(1)).first() or ""


def keys_of(tx: Transaction, person: str) -> list[str]:
    """A person's ID and roles, as of their newest message. Empty if they have never spoken."""
    newest_first = select(Message).where(Message.author == person).order_by(col(Message.id).desc())
    newest = tx.exec(newest_first.limit(1)).first()
    return newest.author_keys if newest else []


def authors(tx: Transaction, conversation_id: str) -> set[str]:
    spoken = select(Message.author).where(Message.conversation_id == conversation_id)
    return set(tx.exec(spoken.distinct()))


def count(tx: Transaction, conversation_id: str) -> int:
    return tx.exec(
        select(func.count()).where(Message.conversation_id == conversation_id, Message.text != "")
    ).one()


_PENDING = Prepared(
    select(Message).where(col(Message.pending), Message.conversation_id == bindparam("id"))
)


def pending(tx: Transaction, conversation_id: str) -> Sequence[Message]:
    """The messages that still wait for a name or a file."""
    return _PENDING.all(tx, id=conversation_id)


_ATTACHMENTS = Prepared(
    select(Attachment)
    .where(col(Attachment.message_id).in_(bindparam("ids", expanding=True)))
    .order_by(col(Attachment.message_id), col(Attachment.position))
)


def attachments(tx: Transaction, message_ids: Collection[int]) -> Sequence[Attachment]:
    return _ATTACHMENTS.all(tx, ids=list(message_ids)) if message_ids else []


def attachment(tx: Transaction, id: str) -> Attachment:
    return tx.get_one(Attachment, id)


def find_attachment(tx: Transaction, id: str) -> Attachment | None:
    return tx.get(Attachment, id)


def copies_of_file(tx: Transaction, native_id: str) -> Sequence[Attachment]:
    """The attachments that are one file on a platform, which several messages may share."""
    return tx.exec(select(Attachment).where(Attachment.native_id == native_id)).all()


def add_attachment(tx: Transaction, attachment: Attachment) -> None:
    tx.add(attachment)


def finish_download(tx: Transaction, attachment: Attachment) -> None:
    """Store what came of an attachment's download, which was filled in outside a transaction."""
    tx.merge(attachment).handle = None
    tx.notify(DOWNLOADED, attachment.id)


def stored_paths(tx: Transaction, message_ids: Collection[int] | None = None) -> set[str]:
    """The path of every attachment on disk, and of every file that was made from one.

    With `message_ids`, only those of these messages.
    """
    paths = set()
    stored = select(Attachment.path, Attachment.replacements)
    if message_ids is not None:
        stored = stored.where(col(Attachment.message_id).in_(message_ids))
    for path, replacements in tx.exec(stored):
        if path:
            paths.add(path)
        paths.update(each["path"] for each in replacements)
    return paths
