"""Reading a schedule from the words that people use for one."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from bot.base.times.cron import WEEKDAYS
from bot.base.times.schedule import Schedule
from bot.base.times.timing import (
    DAY,
    ScheduleError,
    is_duration,
    is_time,
    parse_duration,
    parse_time,
    tidy,
)
from bot.base.times.wall_clock import from_wall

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
    '"09:00" for daily, "every Monday at 9" for weekly, or cron such as "0 9 * * 1-5".'
)


def parse_schedule(text: str, zone: ZoneInfo, now: datetime) -> Schedule:
    """Read a schedule in any of the `FORMS`, or raise `ScheduleError`."""
    typed = re.sub(r"^(once|cron):? ", "", tidy(text))
    typed = re.sub(r"^(at|on) (?=\d|noon|midnight)", "", CRON_WORDS.get(typed, typed))
    if is_time(typed):
        return Schedule.daily(parse_time(typed), zone)
    if typed.startswith("in "):
        wait = Schedule.interval(parse_duration(typed[3:]), zone, now)
        return Schedule(zone, at=wait.next_after(now))
    if re.match(r"\d{4}[-/.]|today|tomorrow", typed):
        return Schedule(zone, at=_once(typed, zone, now))
    if re.match(r"\d\d?([-/.])\d\d?\1\d|\d\d?[/.]\d\d?\.?( at)? \d+[:ap]", typed):
        raise ScheduleError(
            f'The date in "{text.strip()}" is ambiguous, as people order day and month '
            'differently. Write the year first: "2027-01-05 09:00".'
        )
    if weekly := _weekly(typed, zone):
        return weekly
    if is_duration(typed):
        return Schedule.interval(parse_duration(typed), zone, now)
    if "*" in typed or re.match(r"[\d,/-]+ [\d,/-]+ ", typed):
        return Schedule(zone, cron=re.sub(r" ?, ?", ",", typed))
    raise ScheduleError(f'"{text.strip()}" is not a schedule. {FORMS}')


def _weekly(typed: str, zone: ZoneInfo) -> Schedule | None:
    """Read `weekdays at 9`, `mon-fri 9:00` or `9am every day`. None for any other form."""
    named, clock = r"(?P<every>every |each )?(?P<days>[a-z, -]+?)", r"\d.*?|noon|midnight"
    match = re.fullmatch(f"(?:on )?{named} (?:at )?(?P<at>{clock})", typed) or re.fullmatch(
        rf"(?P<at>(?:{clock})(?: [ap]m)?) (?:on )?{named}", typed
    )
    if not match or not (typed.endswith(match["at"]) or is_time(match["at"])):
        return None
    words = re.split(r",? and |, ?| ", re.sub(r" ?- ?| to ", "-", match["days"]))
    days = [[DAY_WORDS.get(end.removesuffix("s"), "") for end in w.split("-")] for w in words]
    # "Monday at 9" may mean only the next one.
    repeats = match["every"] or len(days[0]) > 1 or words[0].endswith(("days", "ends", "daily"))
    if not (repeats and all(map(all, days))):
        return None
    return Schedule.daily(parse_time(match["at"]), zone, ",".join(map("-".join, days)))


def _once(typed: str, zone: ZoneInfo, now: datetime) -> datetime:
    """Read a date and a time. Refuses one that is past, or that a clock change makes unclear."""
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
        if word:
            on = today + DAY if word == "tomorrow" else today
        else:
            on = date(int(year), int(month), int(day))
        wall = datetime.combine(on, at, UTC)
        moment, other = from_wall(wall, zone), from_wall(wall, zone, fold=1)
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
