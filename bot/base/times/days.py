"""Days as people name them: "friday", "next week", "Jan 5" or "in 2 weeks"."""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta
from itertools import count

from bot.base.times.cron import MONTHS, WEEKDAYS
from bot.base.times.timing import DAY, WEEK, ScheduleError, parse_duration

WEEKDAY_WORDS = {
    name[:length]: (number - 1) % 7
    for number, name in enumerate(WEEKDAYS)
    for length in range(3, 10)
} | {"weds": 2}
"""Each way to write a weekday, with its number as `date.weekday` counts."""
MONTH_WORDS = {
    name[:length]: number for number, name in enumerate(MONTHS, 1) for length in range(3, 10)
}
DAYS_AHEAD = {"today": 0, "tomorrow": 1, "day after tomorrow": 2}
DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"

_YEAR = r"(?: (?P<year>\d{4}))?"
_DATE_FORMS = (
    rf"(?:(?P<weekday>[a-z]+) )?(?P<month>[a-z]+) {DAY_NUMBER}{_YEAR}",
    rf"(?:(?P<weekday>[a-z]+) )?{DAY_NUMBER} (?:of )?(?P<month>[a-z]+){_YEAR}",
)


def days_meant(phrase: str, today: date) -> list[date]:
    """The day that a tidied phrase means. Empty if it names none.

    A second day follows where the first may be today and already too late, as with "friday".
    """
    phrase = " ".join(re.sub(r"\b(on|the|by)\b|,|(?<=[a-z])\.", " ", phrase).split())
    next_monday = today + (7 - today.weekday()) * DAY
    if phrase in DAYS_AHEAD:
        return [today + DAYS_AHEAD[phrase] * DAY]
    if phrase == "next week":
        return [next_monday]
    if re.fullmatch(r"in (an?|\d+) ?(d|days?|w|weeks?)", phrase):
        return [today + parse_duration(phrase.removeprefix("in "))]
    if match := re.fullmatch(r"(?:in )?((?:a|\d+) (?:day|week)s?) from (.+)", phrase):
        return [day + parse_duration(match[1]) for day in days_meant(match[2], today)[:1]]
    if by_month := _counted_in_months(phrase, today):
        return [by_month]

    phrase = re.sub(r"\bweekend$", "saturday", phrase)
    match = re.fullmatch(r"(next week |next |this |coming )?([a-z]+)( next week)?", phrase)
    if match and match[2] in WEEKDAY_WORDS:
        weekday = WEEKDAY_WORDS[match[2]]
        if match[3] or (match[1] or "").startswith("next"):
            return [next_monday + weekday * DAY]
        coming = next_weekday(today, weekday)
        return [coming, coming + WEEK]
    if match := re.fullmatch(r"(\d\d?)(?:st|nd|rd|th)", phrase):
        return _in_coming_months(int(match[1]), today)
    match = re.fullmatch(r"([a-z]+) (\d\d?(?:st|nd|rd|th))", phrase)
    if match and match[1] in WEEKDAY_WORDS:
        days = days_meant(match[2], today)
        if fitting := [day for day in days if day.weekday() == WEEKDAY_WORDS[match[1]]]:
            return fitting
        raise ScheduleError(f"{days[0]} is a {days[0]:%A}. Which day do you mean?")
    if match := re.fullmatch(rf"{DAY_NUMBER} (?:of )?(this|next) month", phrase):
        month = _day_of_month(today, 1 if match[2] == "next" else 0, 1)
        return _existing([month.year], month.month, int(match["day"]), phrase)
    return _calendar_dates(phrase, today)


def next_weekday(start: date, weekday: int) -> date:
    """The first such weekday from `start` on, which may be `start` itself."""
    return start + timedelta(days=(weekday - start.weekday()) % 7)


def _counted_in_months(phrase: str, today: date) -> date | None:
    """Read "in 3 months", "in a year", "next month" or "end of month"."""
    if match := re.fullmatch(r"in (a|[1-9]\d?) (month|year)s?", phrase):
        number = 1 if match[1] == "a" else int(match[1])
        return _day_of_month(today, number * (12 if match[2] == "year" else 1), today.day)
    if phrase == "next month":
        return _day_of_month(today, 1, 1)
    if match := re.fullmatch(r"(?:at )?end of (this |next )?month", phrase):
        return _day_of_month(today, 1 if match[1] == "next " else 0, 31)
    return None


def _day_of_month(today: date, months_ahead: int, day: int) -> date:
    """That day of a coming month, or its last day if it is shorter."""
    years, month = divmod(today.month - 1 + months_ahead, 12)
    _, length = calendar.monthrange(today.year + years, month + 1)
    return date(today.year + years, month + 1, min(day, length))


def _in_coming_months(number: int, today: date) -> list[date]:
    if not 1 <= number <= 31:
        raise ScheduleError(f"No month has a day {number}.")
    days = (today + ahead * DAY for ahead in count())
    matching = (day for day in days if day.day == number)
    return [next(matching), next(matching)]


def _calendar_dates(phrase: str, today: date) -> list[date]:
    """Read "2027-01-05", "Jan 5", "5th of January 2027" or "Tuesday Jan 5"."""
    if match := re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", phrase):
        return _existing([int(match[1])], int(match[2]), int(match[3]), phrase)
    if match := re.fullmatch(r"(\d\d?)[-/.](\d\d?)(?:[-/.](\d*))?", phrase):
        month, day = sorted([int(match[1]), int(match[2])])
        could_be_swapped = month != day and day <= len(MONTHS)
        if could_be_swapped or len(match[3] or "") not in (0, 4):
            raise ScheduleError(
                f'The date "{phrase}" is ambiguous, as people order day and month differently. '
                'Write "Jan 5" or "2027-01-05".'
            )
        return [_next_date(match[3], month, day, phrase, today)]
    for form in _DATE_FORMS:
        match = re.fullmatch(form, phrase)
        if not match or match["month"] not in MONTH_WORDS:
            continue
        if match["weekday"] and match["weekday"] not in WEEKDAY_WORDS:
            continue
        month, day = MONTH_WORDS[match["month"]], int(match["day"])
        found = _next_date(match["year"], month, day, phrase, today)
        if match["weekday"] and WEEKDAY_WORDS[match["weekday"]] != found.weekday():
            raise ScheduleError(f"{found} is a {found:%A}. Which day do you mean?")
        return [found]
    return []


def _next_date(year: str | None, month: int, day: int, phrase: str, today: date) -> date:
    """The date in that year, or without one the next from today on."""
    if year:
        return _existing([int(year)], month, day, phrase)[0]
    # Leap days can be eight years apart.
    years = list(range(today.year, today.year + 9))
    return min(each for each in _existing(years, month, day, phrase) if each >= today)


def _existing(years: list[int], month: int, day: int, phrase: str) -> list[date]:
    found = []
    for year in years:
        with suppress(ValueError):
            found.append(date(year, month, day))
    if not found:
        raise ScheduleError(f'"{phrase}" is not in the calendar. Write "Jan 5" or "2027-01-05".')
    return found
