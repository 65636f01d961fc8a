"""Repeating days as people name them: "weekdays", "every other Friday" or "monthly on the 1st"."""

import re
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

from bot.base.times.cron import ORDINALS, WEEKDAYS
from bot.base.times.days import DAY_NUMBER, MONTH_WORDS, WEEKDAY_WORDS, days_meant, next_weekday
from bot.base.times.hours import SpokenTime, take_time
from bot.base.times.schedule import Schedule
from bot.base.times.timing import DAY, WEEK, ScheduleError, parse_duration
from bot.base.times.wall_clock import from_wall

CRON_DAYS = {"day": "*", "daily": "*", "weekday": "1-5", "weekend": "0,6"} | {
    word: str((number + 1) % 7) for word, number in WEEKDAY_WORDS.items()
}
LAST_DAY_OF_EVERY_MONTH = 28


def repeating(spoken: SpokenTime, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """The schedule of a phrase that names repeating days. None for any other phrase."""
    phrase = " ".join(re.sub(r"\b(on|the)\b", " ", spoken.rest).split())
    phrase = re.sub(r"^each\b", "every", phrase)
    if not spoken.is_given and re.fullmatch(r"daily|every (\d+ )?(day|week)s?", phrase):
        return None  # With no time of day, it is an interval from now.
    if phrase == "every" and spoken.is_given:
        phrase = "every day"  # What is left of "every morning".
    if weekly := _weekly(_without_exceptions(phrase), spoken, zone):
        return weekly
    schedule = (
        _by_rule(phrase, spoken.likely, zone, now)
        or _yearly(phrase, spoken.likely, zone, now)
        or _monthly(phrase, spoken.likely, zone)
        or _every_few(phrase, spoken.likely, zone, now)
    )
    if schedule and spoken.ends_the_day and not re.search(r"\bdays?$", phrase):
        raise ScheduleError('Is that the start of the day or its end? Write "at 00:00" or "23:59".')
    return schedule


def between_hours(typed: str, zone: ZoneInfo) -> Schedule | None:
    """Read "every hour between 9 and 5", also with "on weekdays". None for any other phrase."""
    clock = r"(\d\d?(?::00)?(?: ?[ap]m)?|noon)"
    hours = rf"(?:between|from) {clock} ?(?:and|to|until|-) ?{clock}"
    match = re.fullmatch(rf"(?:hourly|every (?:(\d) hours|hour)) {hours}( on weekdays)?", typed)
    if not match:
        return None
    first, last = (take_time(f"at {each}").likely.hour for each in match.group(2, 3))
    if last <= first and last < 12 and not re.search("am|:", match[3]):
        last += 12
    if last <= first:
        raise ScheduleError(f'The hours in "{typed}" are unclear. Write "between 9am and 5pm".')
    due = ",".join(map(str, range(first, last + 1, int(match[1] or 1) or 1)))
    return Schedule(zone, cron=f"0 {due} * * {'1-5' if match[4] else '*'}")


def _by_rule(phrase: str, at: time, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read "quarterly" or "last weekday of the month", which cron cannot say well."""
    if phrase in ("quarterly", "every quarter"):
        rule = "FREQ=YEARLY;BYMONTH=1,4,7,10;BYMONTHDAY=1"
    elif match := re.fullmatch(
        r"(?:every )?(first|last) weekday of (?:every |each )?month", phrase
    ):
        rule = f"FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS={1 if match[1] == 'first' else -1}"
    else:
        return None
    today = now.astimezone(zone).date()
    return Schedule(zone, rule=rule, starts=from_wall(datetime.combine(today, at), zone))


def several_times_a_day(typed: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read "weekdays at 9 and 5". None for any other phrase."""
    clock = r"(?:\d\d?(?::\d\d)?(?: ?[ap]m)?|noon)"
    match = re.fullmatch(rf"(.+?) at ({clock}(?:(?:,? and |, )(?:at )?{clock})+)", typed)
    if not match:
        return None
    spoken = [take_time(f"{match[1]} at {each}") for each in re.findall(clock, match[2])]
    first = repeating(spoken[0], zone, now)
    if not first or not first.cron:
        return None
    if len({each.likely.minute for each in spoken}) > 1:
        raise ScheduleError(f'The times in "{typed}" differ in their minutes. Set one for each.')
    minute, _, *days = first.cron.split()
    hours = ",".join(str(each.likely.hour) for each in spoken)
    return Schedule(zone, cron=" ".join([minute, hours, *days]), day_of_month=first.day_of_month)


def _without_exceptions(phrase: str) -> str:
    """Spell out the days of "every day except Sunday". Any other phrase stays as it is."""
    match = re.fullmatch(r"(?:every )?(day|daily|weekday)s?,? (?:except|but) (.+)", phrase)
    if not match:
        return phrase
    words = re.split(r",? and |, ?| ", match[2].replace("weekends", "sat sun"))
    left_out = {WEEKDAY_WORDS.get(word.removesuffix("s")) for word in words}
    if None in left_out:
        return phrase
    days = [day for day in range(5 if match[1] == "weekday" else 7) if day not in left_out]
    return f"every {' '.join(WEEKDAYS[(day + 1) % 7] for day in days)}"


def _yearly(phrase: str, at: time, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read "every Jan 5", "every year on Jan 5" or "Jan 5 every year"."""
    named = re.sub(r"^(every year|yearly|annually|every) | (every|each) year$", "", phrase)
    if named == phrase or MONTH_WORDS.keys().isdisjoint(named.split()):
        return None
    if not (days := days_meant(named, now.astimezone(zone).date())):
        return None
    return Schedule(zone, cron=f"{at.minute} {at.hour} {days[0].day} {days[0].month} *")


def _weekly(phrase: str, spoken: SpokenTime, zone: ZoneInfo) -> Schedule | None:
    """Read "weekdays", "mon-fri" or "every Tuesday and Thursday"."""
    named = re.sub(r"^(every week|weekly|every) ", "", phrase)
    words = re.split(r",? and |, ?| ", re.sub(r" ?- ?| to ", "-", named))
    days = [[CRON_DAYS.get(end.removesuffix("s"), "") for end in w.split("-")] for w in words]
    # "Monday" means only the next one, and "Monday and Friday" may.
    is_plural = words[0].endswith(("days", "ends", "daily"))
    repeats = named != phrase or len(days[0]) > 1 or len(days) > 2 or is_plural
    if not (repeats and all(map(all, days))):
        return None
    weekdays = ",".join(map("-".join, days))
    if spoken.ends_the_day and weekdays != "*":
        # Friday's midnight is its end, as in "Friday at midnight".
        weekdays = ",".join(str((day + 1) % 7) for day in _each_day(weekdays))
    return Schedule.daily(spoken.likely, zone, weekdays)


def _each_day(weekdays: str) -> list[int]:
    ranges = ([int(end) for end in each.split("-")] for each in weekdays.split(","))
    return [ends[0] + step for ends in ranges for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _monthly(phrase: str, at: time, zone: ZoneInfo) -> Schedule | None:
    """Read "first Monday of the month", "last day of every month" or "monthly on the 15th"."""
    match = re.fullmatch(r"(?:every )?(.+) of (?:every |each )?month", phrase)
    match = match or re.fullmatch(r"(?:every month|monthly) (.+)", phrase)
    match = match or re.fullmatch(r"every ((?:first|third|fourth|last) .+|\d+[a-z]{2})", phrase)
    if not match:
        return None
    named = match[1]
    for figure, word in ORDINALS.items():
        named = re.sub(rf"^{word}\b", figure, named)
    figure, _, weekday = named.partition(" ")
    daily = f"{at.minute} {at.hour} * * *"
    if figure in ORDINALS and weekday in WEEKDAY_WORDS:
        name = WEEKDAYS[(WEEKDAY_WORDS[weekday] + 1) % 7]
        return Schedule(zone, cron=daily, day_of_month=f"{figure} {name[:3]}")
    if named in ("last", "last day"):
        return Schedule(zone, cron=daily, day_of_month="last")
    found = [re.fullmatch(f"{DAY_NUMBER}(?: day)?", each) for each in re.split(",? and |, ", named)]
    numbers = [each["day"] for each in found if each]
    if len(numbers) < len(found):
        return None
    if (latest := max(map(int, numbers))) > LAST_DAY_OF_EVERY_MONTH:
        raise ScheduleError(
            f'Not every month has a day {latest}. Write "last day of the month", or cron '
            f'such as "0 9 {latest} * *" to skip the shorter months.'
        )
    return Schedule(zone, cron=f"{at.minute} {at.hour} {','.join(numbers)} * *")


def _every_few(phrase: str, at: time, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read "every other Friday", "every 3 weeks on Monday" or "every 2 days"."""
    match = re.fullmatch(r"every (?:(other|\d+) )?(?:(day|week)s?)? ?([a-z]*)", phrase)
    if not match:
        return None
    count, unit, weekday = match.groups()
    if (weekday not in WEEKDAY_WORDS or unit == "day") if weekday else not unit:
        return None
    every = parse_duration(f"{2 if count == 'other' else count or 1} {unit or 'week'}")
    local = now.astimezone(zone)
    first = next_weekday(local.date(), WEEKDAY_WORDS[weekday]) if weekday else local.date()
    if (first, at) <= (local.date(), local.time()):
        first += WEEK if weekday or unit == "week" else DAY
    return Schedule.interval(every, zone, from_wall(datetime.combine(first, at, UTC) - every, zone))
