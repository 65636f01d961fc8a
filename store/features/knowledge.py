"""Documents that search covers, cut into passages: files in `knowledge` folders, and attachments.

All of it is made from files, and is made again if it is missing. An attachment's passages go with
its row, so a purge erases them too.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, false, or_
from sqlmodel import Field, col, delete, func, select, update

from store import conversations, messages
from store.engine.columns import Prose, new_id
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Fate, Keep, Omit, declare
from store.reach import Reach
from store.search import indexes, inflections
from store.search.finding import Bounds
from store.search.scores import Entry, Scorer, rarity
from store.search.words import terms
from store.tables import Attachment, Message

CANDIDATES = 100


class Document(Stored, table=True):
    id: str = Field(default_factory=new_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    name: str = Field(sa_type=Prose)
    """An attachment's name, or a file's path beginning with its `knowledge` folder's name."""
    attachment_id: str | None = Field(
        default=None, foreign_key="attachment.id", ondelete="CASCADE", index=True
    )
    version: str | None = None
    """Tells whether its file has changed. None until all of its passages are stored."""
    problem: str | None = Field(default=None, sa_type=Prose)
    """Why it could not be read."""


declare(
    Document,
    Fate(
        words="name problem",
        plain="version",
        message=Keep("The database deletes it with its attachment."),
        export=Omit("It indexes an attachment, or a file of the operator's."),
    ),
)


class Passage(Stored, table=True):
    id: int = Field(default=None, primary_key=True)
    document_id: str = Field(foreign_key="document.id", ondelete="CASCADE", index=True)
    heading: str = Field(sa_type=Prose)
    start: int
    """How many of the document's characters come before it."""
    text: str = Field(sa_type=Prose)


declare(
    Passage,
    Fate(
        words="heading text",
        message=Keep("The database deletes it with its document."),
        export=Omit("It is a copy of part of a document."),
    ),
)


class Excerpt(NamedTuple):
    """A passage with its source, as a search gives it."""

    name: str
    heading: str
    start: int
    text: str
    message_id: int | None = None
    """The message that it is attached to."""

    @property
    def entry(self) -> Entry:
        return Entry.of(self.text, f"{self.name} {self.heading}")


def files_of(tx: Transaction, agent_id: str) -> Sequence[Document]:
    """The documents from an agent's `knowledge` folders."""
    from_folders = select(Document).where(col(Document.attachment_id).is_(None))
    return tx.exec(from_folders.where(Document.agent_id == agent_id).order_by(Document.name)).all()


def text_of(tx: Transaction, document: Document) -> str:
    passages = select(Passage.text).where(Passage.document_id == document.id)
    return "".join(tx.exec(passages.order_by(col(Passage.start))))


def next_unindexed(tx: Transaction) -> tuple[Attachment, str] | None:
    """A downloaded attachment that search does not cover yet, with its agent's ID."""
    indexed = select(Document).where(
        Document.attachment_id == Attachment.id, col(Document.version).is_not(None)
    )
    return tx.exec(
        select(Attachment, Message.agent_id)
        .join(Message, col(Message.id) == Attachment.message_id)
        .where(col(Attachment.path).is_not(None), ~indexed.exists())
        .limit(1)
    ).first()


def attachments_named(tx: Transaction, reach: Reach, name: str) -> list[tuple[Attachment, Message]]:
    """The attachments with this name within a reach, each with its message, the newest first."""
    return _attachments(tx, reach, col(Attachment.name) == name)


def attachments_ending(
    tx: Transaction, reach: Reach, suffixes: Collection[str]
) -> list[tuple[Attachment, Message]]:
    """Likewise, those that have no problem and whose name has one of these lowercase endings."""
    fits = or_(*(func.lower(Attachment.name).endswith(suffix) for suffix in suffixes))
    return _attachments(tx, reach, and_(fits, col(Attachment.problem).is_(None)))


def _attachments(
    tx: Transaction, reach: Reach, which: ColumnElement[bool]
) -> list[tuple[Attachment, Message]]:
    readable = messages.within(reach).where(Message.id == Attachment.message_id)
    found = tx.exec(select(Attachment).where(which, readable.correlate(Attachment).exists())).all()
    pairs = [(each, messages.get(tx, each.message_id)) for each in found]
    return sorted(pairs, key=lambda pair: (pair[1].sent_at, pair[1].id), reverse=True)


def begin(tx: Transaction, document: Document) -> None:
    """Store a document without its passages, in place of any earlier one of its attachment."""
    if document.attachment_id:
        tx.exec(delete(Document).filter_by(attachment_id=document.attachment_id))
    tx.merge(document)


def add_passages(
    tx: Transaction, document: Document, passages: Sequence[tuple[tuple[str, int, str], Entry]]
) -> None:
    """Store and index passages, each given as its heading, start and text, and its entry."""
    rows = [
        Passage(document_id=document.id, heading=heading, start=start, text=text)
        for (heading, start, text), _ in passages
    ]
    tx.add_all(rows)
    tx.save()
    entries = {row.id: entry for row, (_, entry) in zip(rows, passages, strict=True)}
    indexes.PASSAGES.add(tx, document.agent_id, entries)


def finish(tx: Transaction, document: Document, version: str) -> None:
    tx.get_one(Document, document.id).version = version


def remove(tx: Transaction, document: Document) -> None:
    """Remove a document. The database removes its passages and their entries in the index."""
    tx.exec(delete(Document).filter_by(id=document.id))


def remove_passages(tx: Transaction, document: Document, most: int) -> bool:
    """Remove some passages of a document that is going or stale. False if that was all of them."""
    tx.exec(update(Document).filter_by(id=document.id).values(version=None))
    some = select(Passage.id).where(Passage.document_id == document.id).limit(most)
    return tx.exec(delete(Passage).where(col(Passage.id).in_(some))).rowcount == most


def best(
    tx: Transaction,
    bounds: Bounds,
    folders: Collection[str],
    query: str,
    limit: int,
    others: Collection[Excerpt] = (),
) -> list[Excerpt]:
    """Rank the passages that have any of the query's words, and with them some unindexed `others`.

    It covers the `knowledge` whose names begin with one of `folders`, unless bounds are narrowed.
    """
    if not (wanted := terms(query)):
        return []
    agent_ids = conversations.agents_within(tx, bounds.reach)
    is_knowledge = and_(
        col(Document.attachment_id).is_(None),
        col(Document.agent_id) == bounds.reach.agent_id,
        or_(
            false(),
            *(col(Document.name).startswith(each, autoescape=True) for each in folders),
        ),
    )
    is_attached = bounds.select().where(Message.id == Attachment.message_id).correlate(Attachment)
    passages = (
        select(Passage, Document.name, Attachment.message_id)
        .join(Document, col(Document.id) == Passage.document_id)
        .outerjoin(Attachment, col(Attachment.id) == Document.attachment_id)
    )
    readable = passages.where(
        or_(false() if bounds.is_narrowed else is_knowledge, is_attached.exists())
    )
    inflected = inflections.to_inflect(query, wanted)
    lookup = indexes.Lookup(
        tx, indexes.PASSAGES, agent_ids, wanted, readable, col(Passage.id), inflected
    )
    stored = indexes.PASSAGES.entries(tx, lookup.candidates(readable, col(Passage.id), CANDIDATES))
    entries = {
        Excerpt(name, each.heading, each.start, each.text, message_id): stored[each.id]
        for each, name, message_id in tx.exec(passages.where(col(Passage.id).in_(stored)))
    }
    unindexed = {each: each.entry for each in others}
    weights = {
        term: rarity(
            count + sum(entry.has(term) for entry in unindexed.values()), lookup.total + len(others)
        )
        for term, count in lookup.matches.items()
    }
    entries |= unindexed
    scorer = Scorer(weights, entries.values(), inflected)
    scores = {each: scorer.score(entry) for each, entry in entries.items()}
    found = [each for each, score in scores.items() if score.points]
    return sorted(found, key=lambda each: (scores[each], each.name, -each.start), reverse=True)[
        :limit
    ]
