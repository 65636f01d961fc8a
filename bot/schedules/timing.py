"""When things happen: zones, durations and schedules, read as people type them."""

import calendar
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
LONGEST_DURATION = 3660 * DAY
LONGEST_TEXT = 500

UNITS = {
    "week": (604_800, "w wk wks week weeks weekly"),
    "day": (86_400, "d day days daily"),
    "hour": (3_600, "h hr hrs hour hours hourly"),
    "minute": (60, "m min mins minute minutes"),
    "second": (1, "s sec secs second seconds"),
}
SECONDS = {word: seconds for seconds, words in UNITS.values() for word in words.split()}
WEEKDAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
DAY_WORDS = {"day": "*", "daily": "*", "weekday": "1-5", "weekend": "0,6"} | {
    name[:length]: str(number) for number, name in enumerate(WEEKDAYS) for length in range(3, 10)
}
FORMS = (
    'Write "2027-01-05 09:00" or "in 20 minutes" for once, "every 90m" for an interval, '
    '"09:00" for daily, or cron such as "0 9 * * 1-5".'
)


class ScheduleError(ValueError):
    """The message gives the cause and the fix, and is fit to show."""


def _tidy(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise ScheduleError(f"That is too long. Use at most {LONGEST_TEXT} characters.")
    return " ".join(text.replace("–", "-").split()).strip("`\"'“”‘’ ").lower()


@cache
def _zones() -> dict[str, str]:
    # Read from tzdata's list: `available_timezones` opens some 1,200 files.
    names = files("tzdata").joinpath("zones").read_text("utf-8").split()
    return {name.lower(): name for name in names}


def parse_zone(text: str) -> ZoneInfo:
    """An IANA zone in any case, or its city alone. Its `key` is the proper spelling."""
    typed = _tidy(text).replace(" / ", "/").replace(" ", "_")
    zones = _zones()
    # EST and MST exist, but never keep the summer time that people who type them expect.
    if typed in zones and typed not in ("est", "mst"):
        return ZoneInfo(zones[typed])
    # Etc/GMT+2 is two hours behind Greenwich, so "GMT+2" must not find it.
    places = {key: name for key, name in zones.items() if "/" in key and not key.startswith("etc/")}
    cities = [name for key, name in places.items() if key.endswith(f"/{typed}")]
    if len(cities) == 1:
        return ZoneInfo(cities[0])
    close = cities or [places[key] for key in get_close_matches(typed, places, 1, 0.8)]
    fix = f"Did you mean {' or '.join(close)}?" if close else "Use a name such as Europe/Berlin."
    raise ScheduleError(f'"{text.strip()}" is not a known time zone. {fix}')


def parse_duration(text: str) -> timedelta:
    """`90m`, `1h30`, `1.5 hours`, `a day` or `daily`: at least a minute, at most ten years."""
    typed = re.sub(r"^(every|each) ", "", _tidy(text))
    typed = re.sub(r"^an? ", "1 ", typed)
    typed = re.sub(r"(?<=h)( ?[0-5]?\d)$", r"\1m", f"1 {typed}" if typed in SECONDS else typed)
    part = r"(\d+(?:\.\d+)?) ?([a-z]+)(?:,? and |, | )?"
    parts = re.findall(part, typed)
    if not re.fullmatch(f"(?:{part})+", typed) or any(unit not in SECONDS for _, unit in parts):
        fix = 'Write a number and a unit, such as "90m", "2 hours" or "1 day".'
        if "month" in typed or "year" in typed:
            fix = 'Months and years vary in length: use days, a date, or cron such as "0 9 1 * *".'
        raise ScheduleError(f'"{text.strip()}" is not a duration. {fix}')
    seconds = sum(float(number) * SECONDS[unit] for number, unit in parts)
    if seconds < MINUTE.total_seconds():
        raise ScheduleError(f'"{text.strip()}" is under a minute. Use "1m" or more.')
    if seconds > LONGEST_DURATION.total_seconds():
        raise ScheduleError(f'"{text.strip()}" is over ten years. Use something shorter.')
    return timedelta(seconds=round(seconds))


def parse_time(text: str) -> time:
    """A time of day: `09:00`, `9:00`, `9.30`, `9am`, `5:30 PM`, `noon` or `midnight`."""
    typed = _tidy(text)
    typed = {"noon": "12:00", "midnight": "0:00"}.get(typed, typed)
    if match := re.fullmatch(r"(\d\d?)(?:[:.]([0-5]\d)(?::00)?)? ?(?:([ap])\.?m\.?)?", typed):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and 1 <= hour <= 12:
            return time(hour % 12 + (12 if half == "p" else 0), minute)
        if not half and hour < 24:
            return time(hour, minute)
    raise ScheduleError(f'"{text.strip()}" is not a time of day. Write "09:00" or "5:30pm".')


def is_time(text: str) -> bool:
    """Whether this is meant as a time of day, valid or not. A bare number could be anything."""
    return bool(re.fullmatch(r"\d+[:.]\d\d(:\d\d)?|[\d:. ]+[ap]\.?m\.?|noon|midnight", _tidy(text)))


class CronField(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def expand(self, text: str) -> set[int]:
        values: set[int] = set()
        for part in text.split(","):
            match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]+))?", part)
            if not match:
                raise self._refuse(part)
            first, last, step = match.groups()
            low = self._number(first) if first else self.low
            top = 6 if self.names is WEEKDAYS else self.high  # Sunday counts once, as 0.
            high = self._number(last) if last else low if first and not step else max(low, top)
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
    """Five fields, matched against wall-clock values that know nothing of clock changes."""

    def __init__(self, text: str) -> None:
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
        choices = [dates | weekdays]
        if self.either:
            choices = [dates, weekdays] if self.has_dates else [weekdays]
        shared = {"minute": self.minutes, "hour": self.hours, "month": self.months}
        times = {name: ",".join(map(str, values)) for name, values in shared.items()}
        return [CronTrigger(**times, **days, timezone=UTC) for days in choices]

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime:
        # Start from the lowest offset nearby: near a clock change, an earlier wall-clock value
        # can still lie ahead.
        offset = min(_wall(near, zone) - near for near in (moment - DAY, moment, moment + DAY))
        wall, found = moment + offset, []
        while True:
            start = wall.replace(second=0, microsecond=0) + MINUTE
            wall = min(trigger.get_next_fire_time(None, start) for trigger in self._triggers)
            first, second = _moment(wall, zone), _moment(wall, zone, fold=1)
            found.append(first)
            # Only a job for every hour also runs in the hour that autumn repeats.
            if second > first and len(self.hours) == 24:
                found.append(second)
            if moment < first <= second:
                return min(due for due in found if due > moment)

    def describe(self) -> str | None:
        """Words for a daily or weekly job. Anything else reads best as cron."""
        if self.either or len(self.days) < 31 or len(self.months) < 12:
            return None
        times = [f"{h:02}:{m:02}" for h in sorted(self.hours) for m in sorted(self.minutes)]
        if len(times) > 3:
            return None
        names = [WEEKDAYS[day % 7].title() for day in range(1, 8) if day % 7 in self.weekdays]
        days = "weekday" if self.weekdays == {1, 2, 3, 4, 5} else _listed(names)
        return f"every {'day' if len(names) == 7 else days} at {_listed(times)}"


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _wall(moment: datetime, zone: ZoneInfo) -> datetime:
    """What the zone's clocks show, labelled UTC so that arithmetic ignores clock changes."""
    return moment.astimezone(zone).replace(tzinfo=UTC, fold=0)


def _moment(wall: datetime, zone: ZoneInfo, fold: int = 0) -> datetime:
    """By default a repeated time is its first pass, and a skipped 02:30 is 03:30."""
    return wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)


@dataclass(frozen=True)
class Schedule:
    """Once `at` a moment, `every` so long counted from `at`, or by `cron`."""

    zone: ZoneInfo
    at: datetime | None = None
    every: timedelta | None = None
    cron: str | None = None

    @property
    def kind(self) -> Literal["once", "interval", "cron"]:
        return "cron" if self.cron else "interval" if self.every else "once"

    @classmethod
    def daily(cls, at: time, zone: ZoneInfo, weekdays: str = "*") -> Self:
        return cls(zone, cron=f"{at.minute} {at.hour} * * {weekdays}")

    @classmethod
    def interval(cls, every: timedelta, zone: ZoneInfo, anchor: datetime) -> Self:
        """First due one interval after the anchor."""
        return cls(zone, at=anchor.astimezone(UTC).replace(microsecond=0), every=every)

    @classmethod
    def parse(cls, text: str, zone: str | ZoneInfo, now: datetime) -> Self:
        zone = parse_zone(zone) if isinstance(zone, str) else zone
        typed = re.sub(r"^(once|cron):? ", "", _tidy(text))
        typed = re.sub(r"^(at|on) (?=\d|noon|midnight)", "", CRON_WORDS.get(typed, typed))
        if is_time(typed):
            return cls.daily(parse_time(typed), zone)
        if typed.startswith("in "):
            return cls(zone, at=cls.interval(parse_duration(typed[3:]), zone, now).next_after(now))
        if re.match(r"\d{4}[-/.]|today|tomorrow", typed):
            return cls(zone, at=_parse_moment(typed, zone, now))
        if re.match(r"\d\d?([-/.])\d\d?\1\d|\d\d?[/.]\d\d?\.?( at)? \d+[:ap]", typed):
            raise ScheduleError(
                f'The date in "{text.strip()}" is ambiguous, as people order day and month '
                'differently. Write the year first: "2027-01-05 09:00".'
            )
        if weekly := re.fullmatch(
            r"(every |each )?([a-z, ]+?) (?:at )?(\d.*|noon|midnight)", typed
        ):
            words = re.split(r",? and |, ?| ", weekly[2])
            days = [DAY_WORDS.get(word.removesuffix("s"), "") for word in words]
            # "Monday at 9" may mean only the next one.
            if all(days) and (weekly[1] or words[0].endswith(("days", "ends", "daily"))):
                return cls.daily(parse_time(weekly[3]), zone, ",".join(days))
        if typed.startswith(("every ", "each ")) or typed in ("hourly", "daily", "weekly"):
            return cls.interval(parse_duration(typed), zone, now)
        if "*" in typed or re.match(r"[\d,/-]+ [\d,/-]+ ", typed):
            schedule = cls(zone, cron=re.sub(r" ?, ?", ",", typed))
            schedule.next_after(now)
            return schedule
        raise ScheduleError(f'"{text.strip()}" is not a schedule. {FORMS}')

    @cached_property
    def _cron(self) -> Cron | None:
        return Cron(self.cron) if self.cron else None

    def next_after(self, moment: datetime) -> datetime | None:
        """The first due time strictly after the moment, in UTC. None when there is no more."""
        moment = moment.astimezone(UTC)
        if self._cron:
            return self._cron.next_after(moment, self.zone)
        assert self.at
        if not self.every:
            return self.at if self.at > moment else None
        count = max(0, (moment - self.at) // self.every)
        if self.every % DAY:
            return self.at + (count + 1) * self.every
        wall = _wall(self.at, self.zone) + max(1, count - 1) * self.every
        while (due := _moment(wall, self.zone)) <= moment:
            wall += self.every
        return due

    def upcoming(self, now: datetime, count: int) -> list[datetime]:
        times: list[datetime] = []
        while len(times) < count and (due := self.next_after(times[-1] if times else now)):
            times.append(due)
        return times

    def describe(self) -> str:
        """Such as `every weekday at 09:00 (Europe/Berlin)`."""
        if self._cron:
            return f"{self._cron.describe() or f'cron `{self.cron}`'} ({self.zone.key})"
        assert self.at
        local = self.at.astimezone(self.zone)
        if not self.every:
            return f"once on {local:%Y-%m-%d at %H:%M} ({self.zone.key})"
        parts, left = [], int(self.every.total_seconds())
        for unit, (seconds, _) in UNITS.items():
            count, left = divmod(left, seconds)
            if count:
                parts.append(f"{count} {unit}{'s' * (count > 1)}")
        words = f"every {parts[0].removeprefix('1 ') if len(parts) == 1 else ' '.join(parts)}"
        return words if self.every % DAY else f"{words} at {local:%H:%M} ({self.zone.key})"

    def to_json(self) -> dict[str, Any]:
        stored = {
            "kind": self.kind,
            "zone": self.zone.key,
            "at": self.at and self.at.isoformat(),
            "seconds": self.every and int(self.every.total_seconds()),
            "cron": self.cron,
        }
        return {key: value for key, value in stored.items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            ZoneInfo(stored["zone"]),
            at=datetime.fromisoformat(stored["at"]) if "at" in stored else None,
            every=timedelta(seconds=stored["seconds"]) if "seconds" in stored else None,
            cron=stored.get("cron"),
        )


def _parse_moment(typed: str, zone: ZoneInfo, now: datetime) -> datetime:
    match = re.fullmatch(
        r"(?:(today|tomorrow)|(\d{4})[-/.](\d\d?)[-/.](\d\d?))(?:t|,? at |,? )"
        r"(.+?)(?:(?<=:\d\d):([0-5]\d)(?:\.\d+)?)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?",
        typed,
    )
    if not match:
        raise ScheduleError(f'"{typed}" needs a date and a time. Write "2027-01-05 09:00".')
    word, year, month, day, clock, second, offset = match.groups()
    at = parse_time(clock).replace(second=int(second or 0))
    try:
        today = now.astimezone(zone).date()
        on = today + DAY * (word == "tomorrow") if word else date(int(year), int(month), int(day))
        wall = datetime.combine(on, at, UTC)
        moment, other = _moment(wall, zone), _moment(wall, zone, fold=1)
        if offset:
            stamp = f"{on}T{at}{offset if offset[0] in '+-' else 'Z'}"
            moment = other = datetime.fromisoformat(stamp).astimezone(zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ScheduleError(
            f'"{typed}" is not in the calendar. Write year, month and day: "2027-01-05 09:00".'
        ) from None
    if moment <= now and other <= now:
        raise ScheduleError(
            f'"{typed}" is in the past: it is {now.astimezone(zone):%Y-%m-%d %H:%M} in '
            f"{zone.key}. Choose a later time."
        )
    if moment != other:
        passes = " or ".join(m.astimezone(zone).isoformat(" ", "minutes") for m in (moment, other))
        cause = "happens twice" if moment < other else "is skipped"
        raise ScheduleError(f'"{typed}" {cause} as clocks change in {zone.key}. Write {passes}.')
    return moment
