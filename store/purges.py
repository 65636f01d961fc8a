"""What has been purged, so that reading a platform's history never brings it back."""

from collections.abc import Collection
from datetime import datetime

from sqlmodel import Field, SQLModel, col, select

from store.engine.database import Transaction

EVERYONE = ""


class Purge(SQLModel, table=True):
    """All that a person, or everyone, sent before a moment has been erased."""

    person: str = Field(primary_key=True)
    before: datetime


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


def covers(tx: Transaction, people: Collection[str], sent_at: datetime) -> bool:
    """Whether a purge of everyone, or of one of these people, took in this moment."""
    found = select(Purge.person).where(
        col(Purge.person).in_([EVERYONE, *people]), Purge.before > sent_at
    )
    return tx.exec(found.limit(1)).first() is not None
