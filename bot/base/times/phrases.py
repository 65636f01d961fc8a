"""Reading a schedule, or a date, from the words that people use for one.

The libraries for this skip the words that they do not know: dateparser takes "Friday at 3" for
March. Here every word must be understood, or the phrase is refused.
"""

import re
from dataclasses import replace
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from bot.base.times.cron import ORDINALS
from bot.base.times.days import MONTH_WORDS, WEEKDAY_WORDS, days_meant
from bot.base.times.hours import PARTS_OF_DAY, SpokenTime, take_time
from bot.base.times.repeats import between_hours, repeating, several_times_a_day
from bot.base.times.rrules import is_rule, parse_rule
from bot.base.times.schedule import Schedule
from bot.base.times.spellings import NUMBER_WORDS, respell
from bot.base.times.timing import (
    DAY,
    SECONDS,
    NotASchedule,
    ScheduleError,
    is_duration,
    is_time,
    parse_duration,
    parse_time,
    tidy,
    zone_names,
)
from bot.base.times.wall_clock import from_wall
from bot.base.times.zones import take_zone

CRON_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
FORMS = (
    'Write "Friday at 3", "Jan 5 at 9am" or "in 20 minutes" for once, or "every 90m", '
    '"every Monday at 9", "first Monday of the month", an RRULE or cron such as "0 9 * * 1-5" to '
    "repeat."
)
OTHER_TIME_WORDS = (
    "a after am an and at by coming each eod every half in midday midnight month monthly next noon "
    "o'clock of on other pm quarterly the this tmrw today tomorrow tonight utc weekday weekend year"
)
TIME_WORDS = {
    *OTHER_TIME_WORDS.split(),
    *ORDINALS.values(),
    *MONTH_WORDS,
    *NUMBER_WORDS,
    *PARTS_OF_DAY,
    *SECONDS,
    *WEEKDAY_WORDS,
}


def parse_schedule(text: str, zone: ZoneInfo, now: datetime) -> Schedule:
    """Read a schedule in any of the `FORMS`, or raise `ScheduleError`.

    A time of day or a duration that stands alone repeats. A zone at the end overrides `zone`.
    """
    if is_rule(text):
        return parse_rule(text, zone, now)
    typed, zone = _prepared(text, zone)
    if schedule := _bounded(typed, zone, now):
        return schedule
    typed = re.sub(r"^(once|cron):? ", "", CRON_WORDS.get(typed, typed))
    lone = re.sub(r"^(at|on) (?=\d|noon|midnight)", "", typed)
    if re.fullmatch(r"on \d\d?\.\d\d?\.?", typed):
        raise ScheduleError(f'"{typed}" could be a date or a time. Write "Dec 10" or "at 10:12".')
    if is_time(lone):
        return Schedule.daily(parse_time(lone), zone)
    if re.match(r"\d{4}[-/.]|(today|tomorrow) \d\d:\d\d.", lone):
        return Schedule(zone, at=_stamped(lone, zone, now))
    if "*" in typed or re.fullmatch(r"[\d,/-]+ [\d,/-]+ [\d,/-]+( .*)?", typed):
        return Schedule(zone, cron=re.sub(r" ?, ?", ",", typed))
    if typed.startswith("in ") and is_duration(typed[3:]) and not re.search("month|year", typed):
        return _after(typed.removeprefix("in "), zone, now)
    if schedule := several_times_a_day(typed, zone, now) or between_hours(typed, zone):
        return schedule
    if schedule := _spoken(take_time(typed), typed, zone, now):
        return schedule
    if is_duration(typed):
        return Schedule.interval(parse_duration(typed), zone, now)
    raise NotASchedule(f'"{text.strip()}" is not a schedule. {FORMS}')


def parse_when(text: str, zone: ZoneInfo, now: datetime) -> Schedule:
    """Read a schedule as a reminder means it: "3pm", "20m" or a date alone is only once."""
    if is_rule(text):
        return parse_rule(text, zone, now)
    typed, zone = _prepared(text, zone)
    if unclear := re.fullmatch(r"(0\d|[7-9]|1\d|2[0-3]) ?h ?([0-5]\d)", typed):
        raise ScheduleError(f'Does "{typed}" mean "at {unclear[1]}:{unclear[2]}" or "in {typed}"?')
    if is_duration(typed) and re.match(r"\d|an? |half ", typed):
        return _after(typed, zone, now)
    if typed in SECONDS and not typed.endswith("ly"):
        raise NotASchedule(f'"{text.strip()}" is not a time. {FORMS}')
    is_lone_date = re.fullmatch(r"(on )?\d{4}[-/.]\d\d?[-/.]\d\d?", typed)
    spoken = take_time(f"at {typed}" if is_time(typed) else typed)
    if (is_lone_date or not spoken.rest) and (schedule := _spoken(spoken, typed, zone, now)):
        return schedule
    return parse_schedule(text, zone, now)


def parse_date(text: str, zone: ZoneInfo, now: datetime) -> date:
    """Read a day, such as "friday", "Jan 5" or "in 2 weeks". One with a year may be past."""
    if days := days_meant(respell(tidy(text)), now.astimezone(zone).date()):
        return days[0]
    raise ScheduleError(f'"{text.strip()}" is not a date. Write "Friday", "Jan 5" or "2027-01-05".')


def is_from_now(text: str) -> bool:
    """Whether a phrase names a wait, such as "in 20 minutes", and not a day or an hour."""
    return bool(re.match(r"(once:? )?in ", respell(tidy(text))))


def is_time_word(word: str) -> bool:
    """Whether a word could be part of a time, for finding one inside a sentence."""
    word = word.lower().strip(".,:!")
    if word[:1].isdecimal() or ("/" in word and word in zone_names()):
        return True
    return all(end in TIME_WORDS or end.removesuffix("s") in TIME_WORDS for end in word.split("-"))


def _prepared(text: str, usual: ZoneInfo) -> tuple[str, ZoneInfo]:
    """A phrase in the spelling that the parsers read, and the zone that it is meant in."""
    typed, zone = take_zone(tidy(text).rstrip("!"), usual)
    return respell(typed), zone


def _bounded(typed: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read a repeating time with "starting DAY", "until DAY" or both. None for any other phrase."""
    match = re.fullmatch(r"(.+?)(?:,? starting (?:from )?(.+?))?(?:,? (?:until|till) (.+))?", typed)
    if not match or not (match[2] or match[3]):
        return None
    today = now.astimezone(zone).date()
    first = days_meant(match[2], today)[:1] if match[2] else [today]
    last = days_meant(match[3], today) if match[3] else [today]
    if match[3] and first:
        last = [day for day in last if day >= first[0]] or last
    if not first or not last:
        return None
    starts = from_wall(datetime.combine(first[0], time()), zone) if match[2] else None
    until = from_wall(datetime.combine(last[0], time(23, 59, 59)), zone) if match[3] else None
    schedule = parse_schedule(match[1], zone, max(now, starts or now))
    if schedule.kind == "once" or (starts and schedule.every and not take_time(match[1]).is_given):
        return None
    return replace(schedule, starts=schedule.starts or starts, until=until).if_ever_due(typed, now)


def _after(duration: str, zone: ZoneInfo, now: datetime) -> Schedule:
    wait = Schedule.interval(parse_duration(duration), zone, now)
    return Schedule(zone, at=wait.next_after(now))


def _spoken(spoken: SpokenTime, typed: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read a phrase that names days in words, a time of day, or both. None for any other."""
    if repeats := repeating(spoken, zone, now):
        return repeats
    local = now.astimezone(zone)
    today = local.date()
    if spoken.rest:
        days = days_meant(spoken.rest, today)
    else:
        days = [today, today + DAY] if spoken.is_given else []
    if not days:
        return None

    at = spoken.likely
    is_over_today = days[0] == today and at <= local.time()
    if spoken.other and is_over_today and days == [today]:
        at = spoken.other
    elif spoken.other and (spoken.is_unclear or (is_over_today and spoken.other > local.time())):
        clock = f"{at.hour}:{at.minute:02}" if at.minute else at.hour
        raise ScheduleError(f'Does "{typed}" mean {clock}am or {clock}pm? Say which.')
    if spoken.ends_the_day:
        days = [day + DAY for day in days]
    ahead = (day for day in days if (day, at) > (today, local.time()))
    return Schedule(zone, at=_moment(next(ahead, days[0]), at, typed, zone, now))


def _stamped(typed: str, zone: ZoneInfo, now: datetime) -> datetime:
    """Read a date and a 24-hour time in figures, with seconds and an offset if it has them."""
    match = re.fullmatch(
        r"(today|tomorrow|\d{4}[-/.]\d\d?[-/.]\d\d?)(?:t|,? at |,? )"
        r"(.+?)(?:(?<=:\d\d):([0-5]\d)(?:\.\d+)?)? ?(z|utc|[+-]\d\d(?::?\d\d)?)?",
        typed,
    )
    if not match:
        raise ScheduleError(f'"{typed}" needs a date and a time. Write "2027-01-05 09:00".')
    day, clock, second, offset = match.groups()
    at = parse_time(clock).replace(second=int(second or 0))
    return _moment(parse_date(day, zone, now), at, typed, zone, now, offset)


def _moment(
    on: date, at: time, typed: str, zone: ZoneInfo, now: datetime, offset: str | None = None
) -> datetime:
    """Join a day and a time. Refuses one that is past, or that a clock change makes unclear."""
    try:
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
