"""How far each channel's history has been read."""

from collections.abc import Collection
from datetime import datetime

from sqlmodel import func, select

from store.database import Transaction
from store.tables import Cursor, Part

DMS = ""
"""The channel of the cursor that all of a platform's DMs share."""


def find(tx: Transaction, platform: str, channel: str) -> Cursor | None:
    return tx.get(Cursor, (platform, channel))


def watch(tx: Transaction, platform: str, channels: Collection[str]) -> None:
    """Keep cursors for just these channels and the DMs. A new one starts now."""
    wanted = {*channels, DMS}
    for cursor in tx.exec(select(Cursor).where(Cursor.platform == platform)).all():
        if cursor.channel in wanted:
            wanted.remove(cursor.channel)
        else:
            tx.delete(cursor)
    for channel in wanted:
        tx.add(Cursor(platform=platform, channel=channel, scanned_at=tx.now, answer_from=tx.now))


def first_heard(tx: Transaction, platform: str, channel: str) -> datetime | None:
    """When the channel's oldest stored post was sent."""
    return tx.exec(
        select(func.min(Part.sent_at)).where(Part.platform == platform, Part.channel == channel)
    ).one()
