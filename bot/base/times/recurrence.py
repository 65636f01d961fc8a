"""A recurrence rule of RFC 5545, which dateutil expands. Its times are the wall clock's."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

from bot.base.times.timing import DAY, HOUR, MINUTE, WEEK, ScheduleError
from bot.base.wording import listed

if TYPE_CHECKING:
    from dateutil.rrule import rrule

EXAMPLE = "RRULE:FREQ=WEEKLY;BYDAY=MO,TH;BYHOUR=9;UNTIL=20270630"
UNITS = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
PERIODS = {"MINUTELY": MINUTE, "HOURLY": HOUR, "DAILY": DAY, "WEEKLY": WEEK}
RANGES = {
    "INTERVAL": (1, 1_000),
    "COUNT": (1, 1_000),
    "BYSETPOS": (-31, 31),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
    "BYSECOND": (0, 0),
}
DAYS = dict(zip(("MO", "TU", "WE", "TH", "FR", "SA", "SU"), range(7), strict=True))
DAY_NAMES = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
LAST_YEARS = range(9952, 9980)
"""One whole cycle of calendars, shortly before the last year that dateutil looks at."""


@dataclass(frozen=True)
class Recurrence:
    rule: str
    """Such as `FREQ=MONTHLY;BYDAY=-1FR`, with no `UNTIL`."""
    start: datetime
    """With no zone."""

    @cached_property
    def parts(self) -> dict[str, str]:
        return {part.partition("=")[0]: part.partition("=")[2] for part in self.rule.split(";")}

    @property
    def is_within_a_day(self) -> bool:
        return self.parts.get("FREQ") in ("MINUTELY", "HOURLY")

    def check(self) -> None:
        """Raise `ScheduleError` for a rule that is malformed, or that is never due."""
        parts = self.parts
        if unknown := parts.keys() - {"FREQ", "BYDAY", "WKST", *RANGES}:
            raise ScheduleError(f"Roost cannot use {listed(sorted(unknown))} in a rule.")
        if parts.get("FREQ") not in UNITS:
            raise ScheduleError(f"FREQ must be one of {', '.join(UNITS)}. Write {EXAMPLE}.")
        if "BYSETPOS" in parts and parts["FREQ"] not in ("WEEKLY", "MONTHLY", "YEARLY"):
            raise ScheduleError("BYSETPOS needs a FREQ of WEEKLY, MONTHLY or YEARLY.")
        # dateutil takes each of these, and gives other times than the rule seems to name.
        if "BYSETPOS" in parts and "," in parts.get("BYHOUR", "") + parts.get("BYMINUTE", ""):
            raise ScheduleError("BYSETPOS needs a single time of day.")
        if re.search(r"\d", parts.get("BYDAY", "")) and parts["FREQ"] in PERIODS:
            raise ScheduleError("A numbered BYDAY, such as 1MO, needs a FREQ of MONTHLY or YEARLY.")
        try:
            if 0 in self._numbers("BYMONTHDAY"):
                raise ScheduleError("BYMONTHDAY cannot be 0. The last day is -1.")
            for name, (least, most) in RANGES.items():
                if not all(least <= each <= most for each in self._numbers(name)):
                    raise ScheduleError(f"{name} goes from {least} to {most}.")
            # dateutil seeks a first time until the year 9999, so try the same calendar near that.
            year = next(y for y in LAST_YEARS if _calendar(y) == _calendar(self.start.year))
            first = next(iter(self._expanded(self.start.replace(year=year))), None)
            self.describe()
        except ScheduleError:
            raise
        except (ValueError, LookupError):
            raise ScheduleError(f'"{self.rule}" is not a valid rule. Write {EXAMPLE}.') from None
        if not first:
            raise ScheduleError(f'"{self.rule}" is never due. Check its days.')

    def after(self, wall: datetime) -> Iterator[datetime]:
        """Its times from a moment on, without counting through all those before it."""
        start, period = self.start, PERIODS.get(self.parts["FREQ"])
        if period and "COUNT" not in self.parts:
            period *= int(self.parts.get("INTERVAL", 1))
            start += max(0, (wall - start) // period - 1) * period
        return self._expanded(start).xafter(wall, inc=True)

    def describe(self) -> str:
        """Such as "every 2 weeks on Monday and Thursday at 09:00"."""
        parts, start = self.parts, self.start
        frequency, interval = parts["FREQ"], int(parts.get("INTERVAL", 1))
        unit = UNITS[frequency]
        words = [f"every {unit}" if interval == 1 else f"every {interval} {unit}s"]
        weekdays = [_weekday(each) for each in parts.get("BYDAY", "").split(",") if each]
        if weekdays == DAY_NAMES[:5]:
            weekdays = ["weekday" if "BYSETPOS" in parts else "weekdays"]
        numbers, months = self._numbers("BYMONTHDAY"), self._numbers("BYMONTH")
        if not weekdays and not numbers:
            weekdays = [DAY_NAMES[start.weekday()]] if frequency == "WEEKLY" else []
            numbers = [start.day] if frequency in ("MONTHLY", "YEARLY") else []
            months = months or ([start.month] if frequency == "YEARLY" else [])
        days = [listed(weekdays), numbers and f"the {listed([*map(_nth, numbers)])} day"]
        named = " that is ".join(str(each) for each in days if each)
        if positions := self._numbers("BYSETPOS"):
            which = listed([*map(_nth, positions)])
            named = f"the {which} {named}" if named == "weekday" else f"the {which} of {named}"
        words += [named and f"on {named}"]
        words += [f"in {listed([calendar.month_name[n] for n in months])}"] if months else []
        words += [self._times_of_day()]
        words += [f"({parts['COUNT']} times)"] if "COUNT" in parts else []
        return " ".join(filter(None, words))

    def _times_of_day(self) -> str:
        hours, minutes = self._numbers("BYHOUR"), self._numbers("BYMINUTE")
        if not self.is_within_a_day:
            hours, minutes = hours or [self.start.hour], minutes or [self.start.minute]
            return f"at {listed([f'{h:02}:{m:02}' for h in hours for m in minutes])}"
        if self.parts["FREQ"] == "HOURLY":
            minutes = minutes or [self.start.minute]
        past = f"at {listed([f':{m:02}' for m in minutes])}" if minutes else ""
        if not hours:
            return past
        if hours == list(range(hours[0], hours[-1] + 1)):
            return f"{past} in the hours from {hours[0]} to {hours[-1]}".strip()
        return f"{past} in the hours {listed([*map(str, hours)])}".strip()

    def _numbers(self, name: str) -> list[int]:
        written = self.parts[name].split(",") if name in self.parts else ()
        return sorted(set(map(int, written)), key=lambda number: (number < 0, number))

    def _expanded(self, start: datetime) -> "rrule":
        from dateutil.rrule import rrule, rrulestr

        expanded = rrulestr(self.rule, dtstart=start)
        assert isinstance(expanded, rrule)
        return expanded


def _calendar(year: int) -> tuple[int, int]:
    return year % 4, calendar.weekday(year, 1, 1)


def _weekday(written: str) -> str:
    name = DAY_NAMES[DAYS[written[-2:]]]
    return f"the {_nth(int(written[:-2]))} {name}" if written[:-2] else name


def _nth(number: int) -> str:
    if number < 0:
        return "last" if number == -1 else f"{_nth(-number)} to last"
    ending = "th" if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{ending}"
