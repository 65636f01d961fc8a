"""Counts of what has lately happened to a person, such as being refused for one reason."""

from datetime import datetime

from sqlmodel import Field, select

from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Omit, declare


class Tally(Stored, table=True):
    person: str = Field(primary_key=True)
    subject: str = Field(primary_key=True)
    times: int
    ends_at: datetime
    """From this moment it counts from zero again."""


declare(
    Tally,
    Fate(
        people="person",
        plain="subject",
        user=Delete("person"),
        before=Delete("ends_at"),
        export=Omit("It is a count against a limit."),
    ),
)


def times(tx: Transaction, person: str, subject: str) -> int:
    tally = tx.get(Tally, (person, subject))
    return tally.times if tally and tx.now < tally.ends_at else 0


def count(
    tx: Transaction, person: str, subject: str, until: datetime, *, extend: bool = False
) -> int:
    """Count one more, and return the total. A count under way keeps its end, unless `extend`."""
    tally = tx.get(Tally, (person, subject))
    tally = tally or tx.insert(Tally(person=person, subject=subject, times=0, ends_at=until))
    if tx.now >= tally.ends_at:
        tally.times = 0
    if extend or not tally.times:
        tally.ends_at = until
    tally.times += 1
    return tally.times


def erase_person(tx: Transaction, person: str) -> None:
    for tally in tx.exec(select(Tally).where(Tally.person == person)).all():
        tx.delete(tally)
