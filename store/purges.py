"""What has been purged, so that neither a platform's history nor a restore brings it back."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import Field, col, func, select

from store import receipts
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Fate, Keep, Omit, declare
from store.features.notes import NoteRevision
from store.tables import Message, Part, Receipt

EVERYONE = ""
_SINGLE = "purged "
"""Starts the receipt for one message or note revision."""


class Purge(Stored, table=True):
    """All that a person, or everyone, sent before a moment has been erased."""

    person: str = Field(primary_key=True)
    before: datetime


declare(
    Purge,
    Fate(
        people="person",
        user=Keep("It keeps what was erased from being read in again."),
        before=Keep("It keeps what was erased from being read in again."),
        export=Omit("It holds only IDs and times."),
    ),
)


@dataclass(frozen=True)
class Recorded:
    """Every purge that a database has had."""

    until: dict[str, datetime]
    """How far each person, or `EVERYONE`, has been erased."""
    singles: frozenset[str]
    """A key for each message and note revision that was erased by itself."""


def recorded(tx: Transaction) -> Recorded:
    singles = select(Receipt.key).where(col(Receipt.key).startswith(_SINGLE))
    return Recorded(
        {each.person: each.before for each in tx.exec(select(Purge))}, frozenset(tx.exec(singles))
    )


def record_singles(
    tx: Transaction, message_ids: Collection[int], revisions: Collection[tuple[str, int]]
) -> None:
    """Record the purge of these messages and note revisions, before they are erased.

    After a restore, IDs and numbers are given out again. So a key holds a time or a post's own ID.
    """
    keys = [_revision_key(tx.get_one(NoteRevision, each)) for each in revisions]
    for id in message_ids:
        parts = tx.exec(select(Part).where(Part.message_id == id))
        keys += [f"{_SINGLE}post {p.platform} {p.channel} {p.native_id}" for p in parts]
        keys.append(_message_key(tx.get_one(Message, id)))
    adopt_singles(tx, keys)


def adopt_singles(tx: Transaction, keys: Collection[str]) -> None:
    for key in keys:
        receipts.first_time(tx, key)


def find_singles(tx: Transaction, keys: Collection[str]) -> tuple[set[int], set[tuple[str, int]]]:
    """Find the messages and note revisions that these keys stand for."""
    message_ids, revisions = set(), set()
    for key in keys:
        match key.split(" ")[1:]:
            case ["post", *post]:
                if (part := tx.get(Part, tuple(post))) and part.message_id:
                    message_ids.add(part.message_id)
            case ["message", id, _]:
                if (message := tx.get(Message, int(id))) and _message_key(message) == key:
                    message_ids.add(message.id)
            case ["revision", agent_id, number, _]:
                revision = tx.get(NoteRevision, (agent_id, int(number)))
                if revision and _revision_key(revision) == key:
                    revisions.add((agent_id, revision.number))
    return message_ids, revisions


def _message_key(message: Message) -> str:
    return f"{_SINGLE}message {message.id} {message.sent_at.timestamp()}"


def _revision_key(saved: NoteRevision) -> str:
    return f"{_SINGLE}revision {saved.agent_id} {saved.number} {saved.saved_at.timestamp()}"


def record(tx: Transaction, person: str | None, before: datetime | None) -> None:
    """Record the purge of a person up to now, or of everyone up to a cutoff."""
    if person is None and before is None:
        return
    # A cutoff in the future must not keep out what is said after the purge.
    moment = min(before or tx.now, tx.now)
    if earlier := tx.get(Purge, person or EVERYONE):
        earlier.before = max(earlier.before, moment)
    else:
        tx.add(Purge(person=person or EVERYONE, before=moment))


_LATEST = Prepared(
    select(func.max(Purge.before)).where(col(Purge.person).in_(bindparam("people", expanding=True)))
)


def covers(tx: Transaction, people: Collection[str], sent_at: datetime) -> bool:
    """Whether a purge of everyone, or of one of these people, took in this moment."""
    return (_LATEST.first(tx, people=[EVERYONE, *people]) or sent_at) > sent_at
