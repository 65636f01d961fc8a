"""Converts between moments and what a zone's clocks show."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def to_wall(moment: datetime, zone: ZoneInfo) -> datetime:
    """What the zone's clocks show, labelled UTC so that arithmetic ignores clock changes."""
    return moment.astimezone(zone).replace(tzinfo=UTC, fold=0)


def from_wall(wall: datetime, zone: ZoneInfo, fold: int = 0) -> datetime:
    """The moment at which the zone's clocks show `wall`.

    By default a repeated time is its first pass, and a skipped 02:30 is 03:30.
    """
    return wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
