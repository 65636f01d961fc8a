"""What the platforms last said that each channel's viewers, and each person, may read.

It is stored so that a transaction can apply it, and so that workers need no connection to the chat.
"""

from datetime import datetime, timedelta

from sqlalchemy import JSON
from sqlmodel import Field, col, update

from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Omit, declare

WANTED = "sight-wanted"
"""The topic for viewers whose sight someone is waiting for."""
EXPIRED = "sights-expired"
"""The topic for platforms on which someone's access has changed."""
RECORDED = "sight-recorded"
HOLDS_FOR = timedelta(seconds=50)
"""From the oldest fact behind a sight. With `GRACE`, that is a minute."""
GRACE = timedelta(seconds=10)
"""How long a sight that was current when it was checked may still be used."""


class StoredSight(Stored, table=True):
    __tablename__ = "sight"

    viewer: str = Field(primary_key=True)
    """A channel's audience, or a person's ID."""
    platform: str
    readers: str = ""
    """Who they are, as the platform's `Readers`. Empty if it has never said."""
    sources: list[str] = Field(default=[], sa_type=JSON)
    withheld: list[str] = Field(default=[], sa_type=JSON)
    """Sources about which the platform did not answer."""
    threads: dict[str, str] = Field(default={}, sa_type=JSON)
    """The channel of each private thread among those, both as audiences."""
    holds_until: datetime
    is_outdated: bool = False

    def is_current(self, now: datetime, grace: timedelta = timedelta(0)) -> bool:
        """False too for a time that was stored while the clock ran fast."""
        return not self.is_outdated and -grace < self.holds_until - now <= HOLDS_FOR + GRACE


declare(
    StoredSight,
    Fate(
        people="viewer",
        plain="platform readers sources withheld threads",
        user=Delete("viewer"),
        before=Delete("holds_until"),
        export=Omit("The platform has it."),
    ),
)


def find(tx: Transaction, viewer: str) -> StoredSight | None:
    return tx.get(StoredSight, viewer)


def record(tx: Transaction, sight: StoredSight) -> None:
    tx.merge(sight)
    tx.notify(RECORDED, sight.viewer)


def expire(tx: Transaction, platform: str) -> None:
    """Have everything that a platform has said be asked again before it is used."""
    current = (col(StoredSight.platform) == platform, ~col(StoredSight.is_outdated))
    tx.exec(update(StoredSight).where(*current).values(is_outdated=True))
    tx.notify(EXPIRED, platform)
