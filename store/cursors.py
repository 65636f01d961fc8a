"""How far each channel's history has been read."""

from collections.abc import Collection
from datetime import datetime

from sqlmodel import col, func, select

from store.engine.transaction import Transaction
from store.tables import Cursor, Message, Part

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


def start(tx: Transaction, platform: str, channel: str, since: datetime) -> None:
    """Begin to watch one more channel, unless it is watched already."""
    if not find(tx, platform, channel):
        tx.add(Cursor(platform=platform, channel=channel, scanned_at=since, answer_from=since))


def get(tx: Transaction, platform: str, channel: str) -> Cursor:
    return tx.get_one(Cursor, (platform, channel))


def first_answered(tx: Transaction, platform: str) -> datetime | None:
    """When the oldest message that was given to a run was sent, by the platform's clock."""
    return tx.exec(
        select(func.min(Message.sent_at))
        .join(Part, col(Part.message_id) == Message.id)
        .where(Part.platform == platform, col(Message.run_id).is_not(None))
    ).one()


def first_heard(tx: Transaction, platform: str, channel: str) -> datetime | None:
    """When the oldest message that Roost heard in a channel, and did not import, was sent."""
    return tx.exec(
        select(func.min(Part.sent_at))
        .join(Message, col(Message.id) == Part.message_id)
        .where(Part.platform == platform, Part.channel == channel, ~col(Message.imported))
    ).one()
