"""The channels that `guest = "all"` has brought in, which the config does not name."""

from collections.abc import Collection
from datetime import datetime

from sqlmodel import Field, col, delete, select

from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import declare, impersonal

CHANGED = "joined-channels"
"""The topic for platforms on which a channel has joined or left."""
_LAST_CHECK = ""


class JoinedChannel(Stored, table=True):
    """The row with an empty channel says when the platform's channels were last checked."""

    __tablename__ = "joined_channel"

    platform: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    space: str = ""
    """The workspace or server that it is in."""
    at: datetime


declare(
    JoinedChannel, impersonal("platform channel space", "It says which channels the bot is in.")
)


def channels(tx: Transaction) -> tuple[tuple[str, str], ...]:
    """The platform and ID of each."""
    found = select(JoinedChannel.platform, JoinedChannel.channel)
    return tuple(sorted((where, id) for where, id in tx.exec(found) if id != _LAST_CHECK))


def spaces(tx: Transaction, platform: str) -> dict[str, str]:
    """The workspace or server of each of a platform's channels."""
    found = select(JoinedChannel.channel, JoinedChannel.space)
    rows = tx.exec(found.where(JoinedChannel.platform == platform))
    return {id: space for id, space in rows if id != _LAST_CHECK}


def add(tx: Transaction, platform: str, channel: str, space: str) -> None:
    tx.add(JoinedChannel(platform=platform, channel=channel, space=space, at=tx.now))


def remove(tx: Transaction, platform: str, ids: Collection[str]) -> None:
    there = col(JoinedChannel.platform) == platform
    tx.exec(delete(JoinedChannel).where(col(JoinedChannel.channel).in_(ids), there))


def clear(tx: Transaction, platform: str) -> None:
    tx.exec(delete(JoinedChannel).where(col(JoinedChannel.platform) == platform))


def mark_checked(tx: Transaction, platform: str) -> datetime | None:
    """Note that the platform's channels have been checked, and return when they last were."""
    last = tx.get(JoinedChannel, (platform, _LAST_CHECK))
    before = last.at if last else None
    tx.merge(JoinedChannel(platform=platform, channel=_LAST_CHECK, at=tx.now))
    return before
