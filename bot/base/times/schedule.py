"""A schedule: its due times, its description and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from bot.base.times.cron import Cron
from bot.base.times.timing import DAY, HOUR, UNITS, WEEK
from bot.base.times.wall_clock import from_wall, to_wall


@dataclass(frozen=True)
class Schedule:
    """Once `at` a moment, `every` so long counted from `at`, or by `cron`."""

    zone: ZoneInfo
    at: datetime | None = None
    every: timedelta | None = None
    cron: str | None = None
    day_of_month: str | None = None
    """Narrows a daily `cron` to one day that cron cannot name. See `Cron`."""

    def __post_init__(self) -> None:
        if self.cron:
            Cron(self.cron)  # Refuses a malformed line now, not when it is first used.

    @property
    def kind(self) -> Literal["once", "interval", "cron"]:
        return "cron" if self.cron else "interval" if self.every else "once"

    @property
    def is_frequent(self) -> bool:
        """Whether it is due in every hour, so that its pace matters more than its exact times."""
        if self._cron:
            return len(self._cron.hours) == 24
        return self.every is not None and self.every <= HOUR

    @classmethod
    def daily(cls, at: time, zone: ZoneInfo, weekdays: str = "*") -> Self:
        return cls(zone, cron=f"{at.minute} {at.hour} * * {weekdays}")

    @classmethod
    def interval(cls, every: timedelta, zone: ZoneInfo, anchor: datetime) -> Self:
        """An interval that is first due one interval after the anchor."""
        return cls(zone, at=anchor.astimezone(UTC).replace(microsecond=0), every=every)

    @cached_property
    def _cron(self) -> Cron | None:
        return Cron(self.cron, self.day_of_month) if self.cron else None

    def next_after(self, moment: datetime) -> datetime | None:
        """The first due time strictly after the moment, in UTC. None when there is no more."""
        moment = moment.astimezone(UTC)
        if self._cron:
            return self._cron.next_after(moment, self.zone)
        assert self.at
        if not self.every:
            return self.at if self.at > moment else None
        count = (moment - self.at) // self.every
        if not self.is_frequent:
            # Repeat no earlier time after the clock was set back. A frequent one keeps its pace.
            count = max(0, count)
        if self.every % DAY:
            return self.at + (count + 1) * self.every
        # Whole days keep their time of day across clock changes.
        wall = to_wall(self.at, self.zone) + max(1, count - 1) * self.every
        while (due := from_wall(wall, self.zone)) <= moment:
            wall += self.every
        return due

    def upcoming(self, now: datetime, count: int) -> list[datetime]:
        times: list[datetime] = []
        while len(times) < count and (due := self.next_after(times[-1] if times else now)):
            times.append(due)
        return times

    def describe(self) -> str:
        """The schedule in words, such as `every weekday at 09:00 (Europe/Berlin)`."""
        if self._cron:
            return f"{self._cron.describe() or f'cron `{self.cron}`'} ({self.zone.key})"
        assert self.at
        local = self.at.astimezone(self.zone)
        if not self.every:
            return f"once on {local:%A %Y-%m-%d at %H:%M} ({self.zone.key})"
        parts, left = [], int(self.every.total_seconds())
        for unit, (seconds, _) in UNITS.items():
            count, left = divmod(left, seconds)
            if count:
                parts.append(f"{count} {unit}{'s' if count > 1 else ''}")
        words = f"every {parts[0].removeprefix('1 ') if len(parts) == 1 else ' '.join(parts)}"
        if not self.every % WEEK:
            words += f" on {local:%A}"
        return words if self.every % DAY else f"{words} at {local:%H:%M} ({self.zone.key})"

    def to_json(self) -> dict[str, Any]:
        stored = {
            "kind": self.kind,
            "zone": self.zone.key,
            "at": self.at and self.at.isoformat(),
            "seconds": self.every and int(self.every.total_seconds()),
            "cron": self.cron,
            "day_of_month": self.day_of_month,
        }
        return {key: value for key, value in stored.items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            ZoneInfo(stored["zone"]),
            at=datetime.fromisoformat(stored["at"]) if "at" in stored else None,
            every=timedelta(seconds=stored["seconds"]) if "seconds" in stored else None,
            cron=stored.get("cron"),
            day_of_month=stored.get("day_of_month"),
        )
