"""Finding messages: the best for a query, or all of some stretch in order of time.

Messages are ordered by when they were sent, since history is imported newest first.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    Index,
    SQLColumnExpression,
    String,
    cast,
    false,
    or_,
    tuple_,
)
from sqlalchemy.orm import aliased
from sqlmodel import col, func, select
from sqlmodel.sql.expression import SelectOfScalar

from store import conversations, messages
from store.engine.transaction import Transaction
from store.reach import Reach
from store.search import context, indexes, inflections
from store.search.scores import Scorer
from store.search.words import terms
from store.tables import Conversation, Message

AGENTS = "agent"
"""Among the authors of `Bounds`, it stands for the agents."""
CANDIDATES = 100
"""How many matches are scored."""
WITH_NEIGHBOURS = 30
"""The best of them are scored again, each with the messages around it."""
MANY = 50_000
"""This many matches take too long to sort."""
LEADING = 20
"""This many of the best matches are read, to learn which of the query's words are names."""
ANSWERED = 6
ADDRESSED_SHARE = 1.0
"""What a message's words count for in one that addresses its author."""

Index(None, col(Message.conversation_id), col(Message.sent_at))
Index(None, col(Message.agent_id), col(Message.sent_at))


@dataclass(frozen=True)
class Bounds:
    """Where to look: within a reach, and narrowed by each field that is set."""

    reach: Reach
    conversation: Conversation | None = None
    """A thread comes with the message that it hangs from."""
    channels: Collection[tuple[str, str]] | None = None
    """Platforms and channels, with their threads."""
    authors: Collection[str] | None = None
    """People's IDs, and `AGENTS`."""
    since: datetime | None = None
    until: datetime | None = None
    mentioning: str | None = None
    """A person's native ID."""
    asking_run: str | None = None
    """A run whose own messages are left out, so that a question does not find itself."""

    @property
    def is_narrowed(self) -> bool:
        fields = (self.conversation, self.channels, self.authors, self.since, self.until)
        return any(field is not None for field in fields)

    def select(self) -> SelectOfScalar[Message]:
        statement = messages.within(self.reach)
        if self.conversation:
            inside = col(Message.conversation_id) == self.conversation.id
            root = self.conversation.parent_message_id
            statement = statement.where(or_(inside, col(Message.id) == root) if root else inside)
        if self.channels is not None:
            place = tuple_(col(Conversation.platform), col(Conversation.channel))
            statement = statement.where(place.in_(self.channels))
        if self.authors is not None:
            by_agent = col(Message.role) == "agent" if AGENTS in self.authors else false()
            # The author of a reminder or the like is whoever asked the agent to post it.
            by_them = col(Message.author).in_(self.authors) & (col(Message.role) != "agent")
            statement = statement.where(or_(by_them, by_agent))
        if self.since:
            statement = statement.where(Message.sent_at >= self.since)
        if self.until:
            statement = statement.where(Message.sent_at <= self.until)
        if self.mentioning:
            mentioned = cast(col(Message.mentioned), String)
            statement = statement.where(mentioned.contains(f'"{self.mentioning}"', autoescape=True))
        if self.asking_run:
            statement = statement.where(col(Message.run_id).is_distinct_from(self.asking_run))
        return statement


class Hit(NamedTuple):
    message: Message
    has_words: bool
    """False for a message that is found only for being next to one with the query's words."""


class Ranking(NamedTuple):
    hits: list[Hit]
    is_partial: bool = False
    """Some word is so common that only its latest uses were ranked."""


def best(tx: Transaction, bounds: Bounds, query: str, limit: int) -> Ranking:
    """Rank the messages that have any of the query's words, and those next to them.

    No text is copied between neighbours, so what is deleted can lend nothing to another message.
    """
    if not (wanted := terms(query)):
        return Ranking([])
    agent_ids = conversations.agents_within(tx, bounds.reach)
    readable = Bounds(bounds.reach, asking_run=bounds.asking_run)
    key, inflected = col(Message.id), inflections.to_inflect(query, wanted)
    lookup = indexes.Lookup(
        tx, indexes.MESSAGES, agent_ids, wanted, readable.select(), key, inflected
    )
    matches = lookup.candidates(bounds.select(), key, max(CANDIDATES, limit))
    entries = indexes.MESSAGES.entries(tx, matches)
    first = Scorer(lookup.weights, entries.values(), inflected)
    best_first = sorted(entries, key=lambda id: (first.score(entries[id]), id), reverse=True)
    said = context.said(tx, best_first[:LEADING])
    weights = context.favouring_names(lookup.weights, query, said)

    neighbours = context.neighbours(tx, best_first[:WITH_NEIGHBOURS])
    for answer, question in context.answers_to(tx, said[:ANSWERED]):
        neighbours[answer][question] = ADDRESSED_SHARE
    times = _times(tx, readable, matches.union(neighbours, *neighbours.values()))
    entries |= indexes.MESSAGES.entries(tx, times.keys() - entries.keys())
    entries = {id: entry for id, entry in entries.items() if id in times}
    scorer = Scorer(weights, entries.values(), inflected)
    if bounds.is_narrowed:
        times = _times(tx, bounds, entries)
    scores = {}
    for id in times.keys() & entries.keys():
        shares = neighbours[id].items()
        around = [(entries[other], share) for other, share in shares if other in entries]
        scores[id] = scorer.score(entries[id], around)
    scoring = [id for id, score in scores.items() if score.points]
    ranked = sorted(scoring, key=lambda id: (scores[id], times[id], id), reverse=True)[:limit]
    loaded = {each.id: each for each in tx.exec(select(Message).where(key.in_(ranked)))}
    hits = [Hit(loaded[id], scores[id].has_any_term) for id in ranked]
    return Ranking(hits, lookup.is_partial)


def _times(tx: Transaction, bounds: Bounds, ids: Collection[int]) -> dict[int, datetime]:
    """When each of these messages was sent, for those that are in the bounds."""
    listed = aliased(Message)
    in_scope = bounds.select().where(Message.id == listed.id).exists()
    found = select(listed.id, listed.sent_at).where(col(listed.id).in_(ids), in_scope)
    return dict(tx.exec(found).all())


def in_order(
    tx: Transaction,
    bounds: Bounds,
    limit: int,
    *,
    query: str | None = None,
    after: int | None = None,
    before: int | None = None,
    newest: bool = False,
) -> Sequence[Message]:
    """List messages between two others, oldest or `newest` first, with every word of `query`."""
    agent_ids = conversations.agents_within(tx, bounds.reach)
    statement = bounds.select()
    if query is not None:
        if not (wanted := terms(query)):
            return []
        id: SQLColumnExpression[int] = col(Message.id)
        lookup = indexes.Lookup(tx, indexes.MESSAGES, agent_ids, wanted, statement, id)
        if min(lookup.matches.values()) > MANY:
            # Adding 0 makes the database walk the messages in order, and not sort every match.
            id = id + 0
        statement = statement.where(id.in_(indexes.MESSAGES.having(tx, agent_ids, wanted)))
    if not bounds.conversation:
        statement = statement.where(col(Message.agent_id).in_(agent_ids))
    if after is not None:
        position, mark = _position(tx, bounds.reach, after)
        statement = statement.where(position > mark)
    if before is not None:
        position, mark = _position(tx, bounds.reach, before)
        statement = statement.where(position < mark)
    return tx.exec(
        statement.order_by(*context.by_time(Message, newest_first=newest)).limit(limit)
    ).all()


def _position(tx: Transaction, reach: Reach, id: int) -> tuple[Any, Any]:
    """Return what to compare, and with what, to page from a message.

    One that is unknown or out of reach is compared by its ID, which tells nothing about it.
    """
    message = tx.exec(select(Message).where(Message.id == id)).first()
    if message and reach.covers(conversations.get(tx, message.conversation_id)):
        return tuple_(col(Message.sent_at), col(Message.id)), (message.sent_at, message.id)
    return col(Message.id), id


def threads_under(tx: Transaction, reach: Reach, message_ids: Collection[int]) -> dict[int, str]:
    """The thread that hangs from each of these messages, for those that have one within reach."""
    under = select(Conversation).where(col(Conversation.parent_message_id).in_(message_ids))
    return {
        thread.parent_message_id: thread.id
        for thread in tx.exec(under)
        if thread.parent_message_id and reach.covers(thread) and not thread.deleted_at
    }


def channels(tx: Transaction, reach: Reach) -> set[tuple[str, str]]:
    """The platform and ID of each channel that has anything within reach."""
    own = select(Conversation.platform, Conversation.channel).where(reach.covering())
    return {*reach.channels, *((platform, id) for platform, id in tx.exec(own.distinct()))}


def author_names(tx: Transaction) -> dict[str, str]:
    """The latest name of everyone who has spoken, by their ID."""
    latest = select(func.max(Message.id)).where(Message.author != "").group_by(col(Message.author))
    named = select(Message.author, Message.author_name).where(col(Message.id).in_(latest))
    return dict(tx.exec(named).all())
