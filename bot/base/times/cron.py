"""Five-field cron: what a line means, and when it is next due."""

import calendar
import re
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from bot.base.times.timing import DAY, MINUTE, ScheduleError
from bot.base.times.wall_clock import from_wall, to_wall
from bot.base.wording import listed

WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
ORDINALS = {"1st": "first", "2nd": "second", "3rd": "third", "4th": "fourth", "last": "last"}


class CronField(NamedTuple):
    """One of the five fields: its range, and the names that may stand for its numbers."""

    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def expand(self, text: str) -> set[int]:
        """The values that a field's text stands for, such as `1-5`, `*/10` or `mon,fri`."""
        values: set[int] = set()
        for part in text.split(","):
            match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", part)
            if not match:
                raise self._refuse(part)
            first, last, step = match.groups()
            low = self._number(first) if first else self.low
            if last:
                high = self._number(last)
            elif first and not step:
                high = low
            else:
                # An open range runs to the field's end. Sunday counts once, as 0.
                high = max(low, 6 if self.names is WEEKDAYS else self.high)
            if self.names is WEEKDAYS and high == 0 < low:
                high = 7
            if low > high:
                raise ScheduleError(
                    f'The {self.name} range "{part}" runs backwards. '
                    f'Write it in two parts: "{low}-{self.high},{self.low}-{high}".'
                )
            if step and not 1 <= int(step) <= self.high + 1 - self.low:
                raise ScheduleError(
                    f'The step in "{part}" does not fit the {self.name} field. '
                    'Use a smaller one from 1 up, or an interval such as "every 90m".'
                )
            values.update(range(low, high + 1, int(step or 1)))
        return values

    def _number(self, word: str) -> int:
        for number, name in enumerate(self.names, self.low):
            if len(word) >= 3 and name.startswith(word):
                return number
        if word.isdecimal() and self.low <= int(word) <= self.high:
            return int(word)
        raise self._refuse(word)

    def _refuse(self, word: str) -> ScheduleError:
        return ScheduleError(
            f'"{word}" is not valid in cron\'s {self.name} field. '
            f"Use {self.low} to {self.high}, a range, a list or *."
        )


CRON_FIELDS = (
    CronField("minute", 0, 59),
    CronField("hour", 0, 23),
    CronField("day", 1, 31),
    CronField("month", 1, 12, MONTHS),
    CronField("weekday", 0, 7, WEEKDAYS),
)


class Cron:
    """Five fields, matched against wall-clock values that know nothing of clock changes.

    `day_of_month` stands in for both day fields, in APScheduler's words: "1st mon" or "last".
    """

    def __init__(self, text: str, day_of_month: str | None = None) -> None:
        self.day_of_month = day_of_month
        fields = text.split()
        if len(fields) != len(CRON_FIELDS):
            raise ScheduleError(
                f'Cron has five fields, and "{text}" has {len(fields)}. '
                'Write minute, hour, day, month and weekday, such as "0 9 * * 1-5".'
            )
        self.minutes, self.hours, self.days, self.months, weekdays = (
            field.expand(part) for field, part in zip(CRON_FIELDS, fields, strict=True)
        )
        self.weekdays = {day % 7 for day in weekdays}
        # Cron takes a day that matches either field, unless one of them starts with a star.
        self.either = not (fields[2].startswith("*") or fields[4].startswith("*"))
        longest_month = max(calendar.monthrange(2000, month)[1] for month in self.months)
        self.has_dates = min(self.days) <= longest_month
        if not (self.has_dates or self.either):
            raise ScheduleError(
                f'"{text}" never fires: none of its months has a day {min(self.days)}. '
                "Change the day or the month."
            )

    @cached_property
    def _triggers(self) -> list[Any]:
        from apscheduler.triggers.cron import CronTrigger

        # APScheduler counts weekdays from Monday, needs both day fields to match, and skips or
        # doubles jobs at clock changes. So it gets day names, and wall-clock values as UTC.
        dates = {"day": ",".join(map(str, self.days))}
        weekdays = {"day_of_week": ",".join(WEEKDAYS[day][:3] for day in self.weekdays)}
        choices = [{"day": self.day_of_month} if self.day_of_month else dates | weekdays]
        if self.either:
            choices = [dates, weekdays] if self.has_dates else [weekdays]
        shared = {"minute": self.minutes, "hour": self.hours, "month": self.months}
        times = {name: ",".join(map(str, values)) for name, values in shared.items()}
        return [CronTrigger(**times, **days, timezone=UTC) for days in choices]

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime:
        """The first due time strictly after the moment, in UTC."""
        # Start from the lowest offset nearby: near a clock change, an earlier wall-clock value
        # can still lie ahead.
        offset = min(to_wall(near, zone) - near for near in (moment - DAY, moment, moment + DAY))
        wall, found = moment + offset, []
        while True:
            start = wall.replace(second=0, microsecond=0) + MINUTE
            wall = min(trigger.get_next_fire_time(None, start) for trigger in self._triggers)
            first, second = from_wall(wall, zone), from_wall(wall, zone, fold=1)
            found.append(first)
            # Only a job for every hour also runs in the hour that autumn repeats.
            if second > first and len(self.hours) == 24:
                found.append(second)
            if moment < first <= second:
                return min(due for due in found if due > moment)

    def describe(self) -> str | None:
        """Words for a daily, weekly, monthly or yearly job. Anything else reads best as cron."""
        times = [f"{h:02}:{m:02}" for h in sorted(self.hours) for m in sorted(self.minutes)]
        if self.either or len(times) > 3:
            return None
        days = self._describe_days()
        return days and f"{days} at {listed(times)}"

    def _describe_days(self) -> str | None:
        if len(self.months) < 12:
            if (len(self.months), len(self.days), len(self.weekdays)) != (1, 1, 7):
                return None
            return f"every year on {MONTHS[min(self.months) - 1].title()} {min(self.days)}"
        if self.day_of_month:
            ordinal, _, short = self.day_of_month.partition(" ")
            name = (
                next(day.title() for day in WEEKDAYS if day.startswith(short)) if short else "day"
            )
            return f"on the {ORDINALS[ordinal]} {name} of every month"
        if len(self.days) <= 2 and len(self.weekdays) == 7:
            return f"on day {' and day '.join(map(str, sorted(self.days)))} of every month"
        if len(self.days) < 31:
            return None
        names = [WEEKDAYS[day % 7].title() for day in range(1, 8) if day % 7 in self.weekdays]
        days = "weekday" if self.weekdays == {1, 2, 3, 4, 5} else listed(names)
        return f"every {'day' if len(names) == 7 else days}"
