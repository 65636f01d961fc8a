"""A schedule: its due times, its description and its stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cached_property
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from bot.base.times.cron import Cron
from bot.base.times.recurrence import Recurrence
from bot.base.times.timing import DAY, HOUR, UNITS, WEEK, ScheduleError
from bot.base.times.wall_clock import from_wall, to_wall
from bot.base.wording import listed


@dataclass(frozen=True)
class Schedule:
    """Once `at` a moment, `every` so long counted from `at`, by `cron`, or by a `rule`."""

    zone: ZoneInfo
    at: datetime | None = None
    every: timedelta | None = None
    cron: str | None = None
    day_of_month: str | None = None
    """Narrows a daily `cron` to one day that cron cannot name. See `Cron`."""
    rule: str | None = None
    """An RRULE, counted from `starts`."""
    starts: datetime | None = None
    until: datetime | None = None
    """It is never due before the one, or after the other."""
    skipped: tuple[str, ...] = ()
    """Local days, or local days and times, on which it is not due."""

    def __post_init__(self) -> None:
        if self.cron:
            Cron(self.cron)  # Refuses a malformed line now, not when it is first used.

    @property
    def kind(self) -> Literal["once", "interval", "cron", "rule"]:
        if self.rule:
            return "rule"
        return "cron" if self.cron else "interval" if self.every else "once"

    @property
    def is_frequent(self) -> bool:
        """Whether it is due in every hour, so that its pace matters more than its exact times."""
        if self._recurrence:
            return self._recurrence.is_within_a_day and "BYHOUR" not in self._recurrence.parts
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

    @cached_property
    def _recurrence(self) -> Recurrence | None:
        if not self.rule or not self.starts:
            return None
        return Recurrence(self.rule, to_wall(self.starts, self.zone).replace(tzinfo=None))

    def if_ever_due(self, typed: str, now: datetime) -> Self:
        if not self.next_after(now):
            raise ScheduleError(
                f'"{typed.strip()}" ends before it is next due. Choose a later end.'
            )
        return self

    def next_after(self, moment: datetime) -> datetime | None:
        """The first due time strictly after the moment, in UTC. None when there is no more."""
        moment = moment.astimezone(UTC)
        if self.starts:
            moment = max(moment, self.starts - timedelta(seconds=1))
        due = self._unbounded_after(moment)
        return None if due and self.until and due > self.until else due

    def _unbounded_after(self, moment: datetime) -> datetime | None:
        if self._recurrence:
            # An hour's margin, since a time that a clock change skips is due an hour later.
            walls = self._recurrence.after(to_wall(moment, self.zone).replace(tzinfo=None) - HOUR)
            kept = (wall for wall in walls if not f"{wall:%F %H:%M}".startswith(self.skipped))
            return next((due for w in kept if (due := from_wall(w, self.zone)) > moment), None)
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
        words = [self._describe_times()]
        if self.starts:
            words.append(f"from {self.starts.astimezone(self.zone):%A %F}")
        if self.until:
            end = self.until.astimezone(self.zone)
            words.append(f"until {end:%A %F}" + (f" at {end:%H:%M}" if end.second != 59 else ""))
        if self.skipped:
            words.append(f"except {listed(list(self.skipped))}")
        return ", ".join(words)

    def _describe_times(self) -> str:
        if self._recurrence:
            return f"{self._recurrence.describe()} ({self.zone.key})"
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
            "rule": self.rule,
            "starts": self.starts and self.starts.isoformat(),
            "until": self.until and self.until.isoformat(),
            "skipped": list(self.skipped),
        }
        return {key: value for key, value in stored.items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        def moment(key: str) -> datetime | None:
            return datetime.fromisoformat(stored[key]) if key in stored else None

        return cls(
            ZoneInfo(stored["zone"]),
            at=moment("at"),
            rule=stored.get("rule"),
            starts=moment("starts"),
            until=moment("until"),
            skipped=tuple(stored.get("skipped", ())),
            every=timedelta(seconds=stored["seconds"]) if "seconds" in stored else None,
            cron=stored.get("cron"),
            day_of_month=stored.get("day_of_month"),
        )
