"""Finds what was said on a hit's subject afterwards, since a decision may have been changed."""

import re
from collections.abc import Sequence

from sqlalchemy import tuple_
from sqlmodel import col, func

from store import conversations, messages
from store.engine.database import Transaction
from store.reach import Reach
from store.search.words import terms
from store.tables import Conversation, Message

HITS_FOLLOWED = 3
LOOKED_THROUGH = 1_500
"""How many of the messages that follow the hits, in their channels, are read."""
READ_OF_EACH = 600
SHARED_TERMS = 2
COMMON_SHARE = 0.05
MOST_EACH = 2

_TAKES_BACK = re.compile(
    r"\b(?:(?:scrap|scratch|forget|ignore|disregard|cancel|undo) (?:that|this|what)"
    r"|take (?:that|it) back|change of plans?|changed (?:my|our) minds?|on second thoughts?"
    r"|never ?mind|correction|after all|no longer|instead)\b",
    re.IGNORECASE,
)


def after(
    tx: Transaction, reach: Reach, hits: Sequence[Message], *, other_than: str | None = None
) -> dict[int, list[Message]]:
    """For the first few hits, the newest later messages in their channel that take them up.

    Those are one that shares its telling words, one that takes something back, and the end of its
    thread. The messages of the run `other_than` are left out.
    """
    found = {}
    read: dict[str, list[tuple[int, str, str, bool]]] = {}
    for hit in sorted(hits[:HITS_FOLLOWED], key=lambda each: each.sent_at):
        place = tx.get_one(Conversation, hit.conversation_id)
        if place.audience not in read:
            read[place.audience] = _following(tx, reach, place, hit, other_than)
        following = read[place.audience]
        start = next((n + 1 for n, row in enumerate(following) if row[0] == hit.id), 0)
        if ids := _taking_up(tx, hit, place, following[start:]):
            found[hit.id] = [messages.get(tx, id) for id in ids]
    return found


def _following(
    tx: Transaction, reach: Reach, place: Conversation, hit: Message, other_than: str | None
) -> list[tuple[int, str, str, bool]]:
    """The ID, conversation and start of people's later messages, and whether each takes back."""
    later = messages.within(reach).where(
        Message.agent_id == hit.agent_id,
        Conversation.audience == place.audience,
        Message.role == "person",
        Message.sent_at >= hit.sent_at,
        tuple_(col(Message.sent_at), col(Message.id)) > (hit.sent_at, hit.id),
    )
    if other_than:
        later = later.where(col(Message.run_id).is_distinct_from(other_than))
    start = func.substr(Message.text, 1, READ_OF_EACH)
    columns = later.with_only_columns(col(Message.id), col(Message.conversation_id), start)
    rows = tx.connection().execute(
        columns.order_by(col(Message.sent_at), col(Message.id)).limit(LOOKED_THROUGH)
    )
    return [
        (id, where, text.casefold(), bool(_TAKES_BACK.search(text))) for id, where, text in rows
    ]


def _taking_up(
    tx: Transaction,
    hit: Message,
    place: Conversation,
    following: Sequence[tuple[int, str, str, bool]],
) -> list[int]:
    threads = {each.id for each in conversations.under(tx, hit.id)}
    if place.parent_id:
        threads.add(place.id)
    # A stem may differ from its word in the last letter.
    words = {term[: max(len(term) - 1, 3)] for term in terms(hit.text) if len(term) > 2}
    having = [{id for id, _, text, _ in following if word in text} for word in words]
    telling = [ids for ids in having if len(ids) <= max(3, COMMON_SHARE * len(following))]
    ranks = {}
    for id, where, _, takes_back in following:
        shared = sum(id in ids for ids in telling)
        is_near = where in threads or where == place.id
        if takes_back and (shared or is_near):
            ranks[id] = 2 + min(shared, 2) + (where in threads)
        elif shared >= SHARED_TERMS or where in threads:
            ranks[id] = 2 if shared >= SHARED_TERMS else 1
    order = {row[0]: number for number, row in enumerate(following)}
    best = sorted(ranks, key=lambda id: (ranks[id], order[id]), reverse=True)[:MOST_EACH]
    return sorted(best, key=order.__getitem__)
