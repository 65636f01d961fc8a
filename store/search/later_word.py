"""Finds what was said on a hit's subject afterwards, since a decision may have been changed."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, bindparam, tuple_
from sqlmodel import SQLModel, col, func, select

from store import conversations, messages
from store.engine.transaction import Transaction
from store.reach import Reach
from store.search.words import terms
from store.tables import Conversation, Message

HITS_FOLLOWED = 3
LOOKED_THROUGH = 500
"""How many of the messages that follow a hit, in its channel, are read."""
WALKED = 3_000
"""They are sought among this many of the agent's next messages."""
READ_OF_EACH = 600
SHARED_TERMS = 2
COMMON_SHARE = 0.05
MOST_EACH = 2

TAKES_BACK = (
    *(f"{verb} that" for verb in ("scrap", "scratch", "forget", "ignore", "disregard", "cancel")),
    *("take that back", "take it back", "change of plan", "changed my mind", "changed our mind"),
    *("second thought", "never mind", "correction", "after all", "no longer", "instead"),
)
"""English ways to overrule what was said. In other languages, shared words and threads find it."""


class _Later(NamedTuple):
    id: int
    conversation_id: str
    text: str
    """Its start, in lower case."""


def after(
    tx: Transaction, reach: Reach, hits: Sequence[Message], *, other_than: str | None = None
) -> dict[int, list[Message]]:
    """For the first few hits, the later messages in their channel that take them up.

    Those are one that takes something back, one that shares its telling words, and the end of its
    thread. The messages of the run `other_than` are left out.
    """
    found = {}
    for hit in hits[:HITS_FOLLOWED]:
        place = conversations.get(tx, hit.conversation_id)
        rows = tx.connection().execute(
            _following(),
            {
                "agent": hit.agent_id,
                "audience": place.audience,
                "at": hit.sent_at,
                "id": hit.id,
                "run": other_than or "",
            },
        )
        following = [_Later(id, where, text.lower()) for id, where, text in rows]
        if ids := _taking_up(tx, hit, place, following):
            within = (messages.find_within(tx, reach, id) for id in ids)
            found[hit.id] = list(filter(None, within))
    return found


@cache
def _following() -> Executable:
    """People's next messages in an audience. In a quiet one, it does not walk all of history."""
    sent_at = SQLModel.metadata.tables["message"].c.sent_at
    at = bindparam("at", type_=sent_at.type)
    next_of_agent = (
        select(Message.id)
        .where(Message.agent_id == bindparam("agent"), sent_at >= at)
        .order_by(sent_at)
        .limit(WALKED)
        .add_columns(sent_at, col(Message.conversation_id))
        .subquery()
    )
    id, when, where = next_of_agent.c
    there = select(Conversation.id).where(Conversation.audience == bindparam("audience"))
    return (
        select(id, where, func.substr(Message.text, 1, READ_OF_EACH))
        .join(Message, col(Message.id) == id)
        .where(there.where(Conversation.id == where).exists(), Message.role == "person")
        .where(tuple_(when, id) > tuple_(at, bindparam("id")))
        .where(col(Message.run_id).is_distinct_from(bindparam("run")))
        .order_by(when)
        .limit(LOOKED_THROUGH)
    )


def _taking_up(
    tx: Transaction, hit: Message, place: Conversation, following: Sequence[_Later]
) -> list[int]:
    threads = {each.id for each in conversations.under(tx, hit.id)}
    if place.parent_id:
        threads.add(place.id)
    everything = "\n".join(each.text for each in following)
    # A stem may differ from its word in the last letter.
    words = {term[: max(len(term) - 1, 3)] for term in terms(hit.text) if len(term) > 2}
    most = max(3, COMMON_SHARE * len(following))
    telling = [word for word in words if 0 < everything.count(word) <= most]
    phrases = [phrase for phrase in TAKES_BACK if phrase in everything]
    ranks = {}
    for order, (id, where, text) in enumerate(following):
        shared = sum(map(text.__contains__, telling))
        is_near = where in threads or where == place.id
        if (shared or is_near) and any(map(text.__contains__, phrases)):
            ranks[order, id] = 3 + min(shared, 2) + (where in threads)
        elif shared >= SHARED_TERMS or where in threads:
            ranks[order, id] = 2 if shared >= SHARED_TERMS else 1
    best = sorted(ranks, key=lambda key: (ranks[key], key), reverse=True)[:MOST_EACH]
    return [id for _, id in sorted(best)]
