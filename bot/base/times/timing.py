"""Zones, durations and times of day, read as people type them."""

import re
from datetime import time, timedelta
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
WEEK = timedelta(weeks=1)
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


class ScheduleError(ValueError):
    """Text that cannot be read. The message gives the cause and the fix, and is fit to show."""


class NotASchedule(ScheduleError):
    """Text that is in none of the forms, as opposed to a time that is past or unclear."""


def tidy(text: str) -> str:
    """Lower the case, and drop outer quotes and extra spaces.

    Every parser here begins with this, so its limit on length bounds the time that they take.
    """
    if len(text) > LONGEST_TEXT:
        raise ScheduleError(f"That is too long. Use at most {LONGEST_TEXT} characters.")
    return " ".join(text.replace("–", "-").split()).strip("`\"'“”‘’ ").lower()


@cache
def zone_names() -> dict[str, str]:
    """Each IANA zone's proper spelling, by its name in lower case."""
    # Read from tzdata's list: `available_timezones` opens some 1,200 files.
    names = files("tzdata").joinpath("zones").read_text("utf-8").split()
    return {name.lower(): name for name in names}


def parse_zone(text: str) -> ZoneInfo:
    """Read an IANA zone in any case, or its city alone. The `key` is its proper spelling."""
    typed = tidy(text).replace(" / ", "/").replace(" ", "_")
    zones = zone_names()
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
    typed = re.sub(r"^(every|each) ", "", tidy(text))
    typed = re.sub(r"^an? ", "1 ", typed.replace("half an hour", "30m"))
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


def is_duration(text: str) -> bool:
    """Whether this is meant as a duration, valid or not: nothing but numbers and units."""
    words = set(re.findall("[a-z]+", tidy(text))) - {"every", "each", "a", "an", "and", "half"}
    units = {*SECONDS, "month", "months", "monthly", "year", "years", "yearly"}
    return bool(words) and words <= units and not re.search("[*:]", text)


def parse_time(text: str) -> time:
    """A time of day: `09:00`, `9:00`, `9.30`, `9am`, `5:30 PM`, `noon` or `midnight`."""
    typed = tidy(text)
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
    return bool(re.fullmatch(r"\d+[:.]\d\d(:\d\d)?|[\d:. ]+[ap]\.?m\.?|noon|midnight", tidy(text)))
