"""What lies around a search's matches: their neighbours, their answers, and the names in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Executable,
    ScalarSelect,
    and_,
    bindparam,
    tuple_,
)
from sqlalchemy.orm import aliased
from sqlmodel import SQLModel, col, select

from store.engine.transaction import Transaction
from store.search.words import stems
from store.tables import Conversation, Message

NEIGHBOUR_SHARES = {-2: 0.4, -1: 0.45, 1: 0.3}
"""What the words of the message this many steps away count for. An answer follows its question."""
ROOT_SHARE = 0.45
"""What the words of a thread's first message count for, in the replies that it gives context."""
NAME_WEIGHT = 2
ANSWERED_WITHIN = 40
"""How many messages after a match are looked through for those that address its author."""
READ_OF_EACH = 2_000

_WITHIN_A_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]{2,}")


class Said(NamedTuple):
    id: int
    conversation_id: str
    sent_at: datetime
    author_name: str
    text: str


def said(tx: Transaction, ids: Sequence[int]) -> list[Said]:
    """These messages, in this order."""
    columns = [getattr(Message, name) for name in Said._fields]
    rows = tx.connection().execute(select(*columns).where(col(Message.id).in_(ids)))
    found = {row.id: Said(*row) for row in rows}
    return [found[id] for id in ids if id in found]


def favouring_names(
    weights: Mapping[str, float], query: str, matches: Sequence[Said]
) -> dict[str, float]:
    """Have names count for more: words that people write with a capital, and who spoke.

    The matches decide, so that a query typed in lower case gets the same results.
    """
    capitals: Counter[str] = Counter()
    for text in (query, *(each.text[:READ_OF_EACH] for each in matches)):
        for word in _WITHIN_A_SENTENCE.findall(text):
            capitals.update(dict.fromkeys(stems(word), 1 if word[0].isupper() else -1))
    names = {stem for stem, balance in capitals.items() if balance > 0}
    names.update(stem for each in matches for stem in stems(each.author_name))
    return {
        term: weight * (NAME_WEIGHT if term in names else 1) for term, weight in weights.items()
    }


_FOLLOWING = (
    select(Message.id, Message.author_name, Message.text)
    .where(
        Message.conversation_id == bindparam("conversation"),
        tuple_(col(Message.sent_at), col(Message.id))
        > tuple_(
            bindparam("at", type_=SQLModel.metadata.tables["message"].c.sent_at.type),
            bindparam("id"),
        ),
    )
    .order_by(col(Message.sent_at), col(Message.id))
    .limit(ANSWERED_WITHIN)
)


def answers_to(tx: Transaction, matches: Sequence[Said]) -> Iterator[tuple[int, int]]:
    """Find the messages that address a match's author, each with that match.

    In a busy channel an answer stands far from its question. Each person's first counts.
    """
    for match in matches:
        if not (name := match.author_name.partition(" ")[0]):
            continue
        addresses = re.compile(rf"(^|@){re.escape(name)}(?!\w)", re.IGNORECASE)
        after = {"conversation": match.conversation_id, "at": match.sent_at, "id": match.id}
        has_spoken_again, answered = False, {match.author_name}
        for id, author_name, text in tx.connection().execute(_FOLLOWING, after):
            if author_name == match.author_name:
                has_spoken_again = True
            elif addresses.search(text) and not (has_spoken_again and author_name in answered):
                answered.add(author_name)
                yield id, match.id


def neighbours(tx: Transaction, ids: Collection[int]) -> defaultdict[int, dict[int, float]]:
    """For these messages and those around them, find what gives each its context, and its share.

    Those are the two before it and the one after it. A thread's first message also gives context
    to the first two replies and to the last, which often holds what was decided.
    """
    found: defaultdict[int, dict[int, float]] = defaultdict(dict)
    around, threads = _neighbour_queries()
    for row in tx.connection().execute(around, {"ids": list(ids)}):
        in_order = [id for id in row if id]
        for place, id in enumerate(in_order):
            for steps, share in NEIGHBOUR_SHARES.items():
                if 0 <= place + steps < len(in_order):
                    found[id][in_order[place + steps]] = share
    for root, *replies in tx.connection().execute(threads, {"ids": list(ids)}):
        for reply in replies:
            if root and reply:
                found[reply][root] = ROOT_SHARE
    return found


@cache
def _neighbour_queries() -> tuple[Executable, Executable]:
    """They take longer to build than to run."""
    ids: BindParameter[Any] = bindparam("ids", expanding=True)
    around = [_next(-2), _next(-1), col(Message.id), _next(1), _next(2)]
    threads = select(Conversation.parent_message_id, _reply(1), _reply(2), _reply(-1))
    return (
        select(*around).where(col(Message.id).in_(ids)),
        threads.where(col(Conversation.parent_message_id).in_(ids)),
    )


def _next(steps: int) -> ScalarSelect[Any]:
    """The ID of the message this many steps after the outer query's, or before it if negative."""
    other = aliased(Message)
    theirs = tuple_(col(other.sent_at), col(other.id))
    ours = tuple_(col(Message.sent_at), col(Message.id))
    beside = theirs > ours if steps > 0 else theirs < ours
    return _nth(other, and_(col(other.conversation_id) == Message.conversation_id, beside), steps)


def _reply(number: int) -> ScalarSelect[Any]:
    """The ID of this reply in the outer query's thread, counted from the end if negative."""
    reply = aliased(Message)
    is_reply = col(reply.id) != Conversation.parent_message_id
    return _nth(reply, and_(col(reply.conversation_id) == Conversation.id, is_reply), number)


def _nth(message: type[Message], which: ColumnElement[bool], number: int) -> ScalarSelect[Any]:
    found = select(message.id).where(which, message.text != "")
    order = by_time(message, newest_first=number < 0)
    return found.order_by(*order).limit(1).offset(abs(number) - 1).scalar_subquery()


def by_time(message: type[Message], *, newest_first: bool) -> list[Any]:
    columns = [col(message.sent_at), col(message.id)]
    return [each.desc() if newest_first else each for each in columns]
