import json
import random
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.base.times.phrases import parse_date, parse_schedule, parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError, parse_duration, parse_zone

BERLIN = "Europe/Berlin"
NEW_YORK = "America/New_York"
NOW = datetime(2027, 1, 1, 11, tzinfo=UTC)  # A Friday, at noon in Berlin.
MINUTE = timedelta(minutes=1)


def parse(text, zone, now):
    return parse_schedule(text, parse_zone(zone), now)


def times(text, zone=BERLIN, start="2027-01-01 12:00", count=3, form="%m-%d %H:%M"):
    now = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone))
    upcoming = parse(text, zone, now).upcoming(now, count)
    assert all(due.tzinfo is UTC for due in upcoming)
    return ", ".join(due.astimezone(ZoneInfo(zone)).strftime(form) for due in upcoming)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" europe/berlin ", BERLIN),
        ("Berlin", BERLIN),
        ("america/new york", NEW_YORK),
        ("utc", "UTC"),
        ("Kolkata", "Asia/Kolkata"),
    ],
)
def test_zones_are_read_as_people_type_them(typed, name):
    assert parse_zone(typed).key == name


@pytest.mark.parametrize("typed", ["", "Mars/Olympus", "../etc/passwd", "Europe", "GMT+2", "EST"])
def test_an_unknown_or_misleading_zone_is_refused(typed):
    with pytest.raises(ScheduleError, match=r"not a known time zone\. (Use a name|Did you mean)"):
        parse_zone(typed)


@pytest.mark.parametrize(
    ("minutes", "spellings"),
    [
        (1, ["1m", "60s", "a minute", "every minute"]),
        (90, ["90m", " 90 Mins ", "1h30", "1h 30m", "1.5 hours", "1 hour and 30 minutes"]),
        (120, ["2 hours", "2h", "2\u00a0hrs"]),
        (1440, ["1 day", "daily", "24h"]),
        (11_520, ["1 week, 1 day"]),
    ],
)
def test_durations_are_read_as_people_type_them(minutes, spellings):
    assert {parse_duration(text) for text in spellings} == {minutes * MINUTE}


@pytest.mark.parametrize(
    "text", ["", "90", "-5m", "1,5h", "5 ms", "1 month", "1h90", "9" * 400 + "d"]
)
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ScheduleError):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-01-05 09:00", "01-05 09:00"),
        ("on 2027/1/5 at 9pm", "01-05 21:00"),
        ("2027-01-05T09:00:00.000Z", "01-05 10:00"),
        ("2027-01-05T09:00-05:00", "01-05 15:00"),
        ("2027-01-05 09:00:30 +0530", "01-05 04:30"),
        ("tomorrow at 12am", "01-02 00:00"),
        ("In 20 minutes", "01-01 12:20"),
        ("every 90m", "01-01 13:30, 01-01 15:00, 01-01 16:30"),
        ("90m", "01-01 13:30, 01-01 15:00, 01-01 16:30"),
        ("1 day", "01-02 12:00, 01-03 12:00, 01-04 12:00"),
        ("every 2 days", "01-03 12:00, 01-05 12:00, 01-07 12:00"),
        ("Mon–Fri at 9", "01-04 09:00, 01-05 09:00, 01-06 09:00"),
        ("every sunday to tuesday 9:00", "01-03 09:00, 01-04 09:00, 01-05 09:00"),
        ("9 pm every day", "01-01 21:00, 01-02 21:00, 01-03 21:00"),
        ("at 9:00 on weekdays", "01-04 09:00, 01-05 09:00, 01-06 09:00"),
        ("daily", "01-02 12:00, 01-03 12:00, 01-04 12:00"),
        ("9:00", "01-02 09:00, 01-03 09:00, 01-04 09:00"),
        ("every day at 5.30 pm", "01-01 17:30, 01-02 17:30, 01-03 17:30"),
        ("weekdays at 9", "01-04 09:00, 01-05 09:00, 01-06 09:00"),
        ("every Tues and Thursday at noon", "01-05 12:00, 01-07 12:00, 01-12 12:00"),
        ("0 9 * * 1-5", "01-04 09:00, 01-05 09:00, 01-06 09:00"),
        (" `0  9 * * MON–FRI` ", "01-04 09:00, 01-05 09:00, 01-06 09:00"),
        ("0 9 * * 0", "01-03 09:00, 01-10 09:00, 01-17 09:00"),
        ("0 9 * * 7", "01-03 09:00, 01-10 09:00, 01-17 09:00"),
        ("0 9 * * sun-thu", "01-03 09:00, 01-04 09:00, 01-05 09:00"),
        ("0 9 * * sat-sun", "01-02 09:00, 01-03 09:00, 01-09 09:00"),
        ("0 9 * * */3", "01-02 09:00, 01-03 09:00, 01-06 09:00"),
        ("0 9 * * 1/2", "01-04 09:00, 01-06 09:00, 01-08 09:00"),
        ("10-50/20 9 * feb *", "02-01 09:10, 02-01 09:30, 02-01 09:50"),
        ("0 9, 17 * * *", "01-01 17:00, 01-02 09:00, 01-02 17:00"),
        ("@Daily", "01-02 00:00, 01-03 00:00, 01-04 00:00"),
        ("0 9 13 * 5", "01-08 09:00, 01-13 09:00, 01-15 09:00"),
        ("0 9 */2 * 5", "01-15 09:00, 01-29 09:00, 02-05 09:00"),
        ("0 9 30 2 1", "02-01 09:00, 02-08 09:00, 02-15 09:00"),
        ("0 9 31 * *", "01-31 09:00, 03-31 09:00, 05-31 09:00"),
    ],
)
def test_one_string_gives_the_times_that_it_means(text, expected):
    assert times(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Friday at 3", "01-08 15:00"),
        ("friday 3", "01-08 15:00"),
        ("3pm on Friday", "01-08 15:00"),
        ("Friday at 03:00", "01-08 03:00"),
        ("Friday at midnight", "01-09 00:00"),
        ("next friday 3pm", "01-15 15:00"),
        ("wednesday at 3:30", "01-06 15:30"),
        ("wednesday 11am", "01-13 11:00"),
        ("Jan 8 at 9am", "01-08 09:00"),
        ("Friday, 8th of January, 10:15 a.m.", "01-08 10:15"),
        ("March 3", "03-03 09:00"),
        ("on the 5th", "02-05 09:00"),
        ("tonight at 8", "01-06 20:00"),
        ("tonight at 1", "01-07 01:00"),
        ("today at 9", "01-06 21:00"),
        ("this afternoon", "01-06 15:00"),
        ("tomorrow morning at 7", "01-07 07:00"),
        ("tomorrow at 7 in the evening", "01-07 19:00"),
        ("next week", "01-11 09:00"),
        ("in 2 days at noon", "01-08 12:00"),
        ("in half an hour", "01-06 12:30"),
        ("tomorrow 9am New York time", "01-07 15:00"),
        ("tomorrow at 9 UTC", "01-07 10:00"),
        ("at 5", "01-06 17:00"),
        ("9am", "01-07 09:00"),
        ("20m", "01-06 12:20"),
        ("2027-02-01", "02-01 09:00"),
        ("every morning", "01-07 09:00, 01-08 09:00, 01-09 09:00"),
        ("every monday", "01-11 09:00, 01-18 09:00, 01-25 09:00"),
        ("Fridays at 4", "01-08 16:00, 01-15 16:00, 01-22 16:00"),
        ("every other Friday", "01-08 09:00, 01-22 09:00, 02-05 09:00"),
        ("every 3 weeks on wednesday at 10", "01-13 10:00, 02-03 10:00, 02-24 10:00"),
        ("every 2 days at 9:00", "01-07 09:00, 01-09 09:00, 01-11 09:00"),
        ("first Monday of the month", "02-01 09:00, 03-01 09:00, 04-05 09:00"),
        ("last friday of every month at 4", "01-29 16:00, 02-26 16:00, 03-26 16:00"),
        ("the last day of the month", "01-31 09:00, 02-28 09:00, 03-31 09:00"),
        ("monthly on the 15th", "01-15 09:00, 02-15 09:00, 03-15 09:00"),
        ("tmrw @ half past three", "01-07 15:30"),
        ("in forty-five minutes", "01-06 12:45"),
        ("an hour and a half from now", "01-06 13:30"),
        ("in about 2 hours", "01-06 14:00"),
        ("fri 3.", "01-08 15:00"),
        ("quarter to 1", "01-06 12:45"),
        ("Jan 8 10am", "01-08 10:00"),
        ("at 3 15 Jan", "01-15 15:00"),
        ("tomorrow 930am", "01-07 09:30"),
        ("by EOD friday", "01-08 17:00"),
        ("a week from friday", "01-15 09:00"),
        ("this weekend", "01-09 09:00"),
        ("in 3 months", "04-06 09:00"),
        ("end of next month", "02-28 09:00"),
        ("12/25", "12-25 09:00"),
        ("25/12 at 3", "12-25 15:00"),
        ("July 1 at 9am EST", "07-01 15:00"),
        ("tomorrow at 9 in Tokyo", "01-07 01:00"),
        ("every tues/thurs", "01-07 09:00, 01-12 09:00, 01-14 09:00"),
        ("every workday at 9 and 5", "01-06 17:00, 01-07 09:00, 01-07 17:00"),
        ("every day except Thursday", "01-08 09:00, 01-09 09:00, 01-10 09:00"),
        ("1st and 15th of the month", "01-15 09:00, 02-01 09:00, 02-15 09:00"),
        ("every year on March 3", "03-03 09:00, 03-03 09:00, 03-03 09:00"),
    ],
)
def test_times_are_read_as_people_say_them(text, expected):
    zone, wednesday_noon = ZoneInfo(BERLIN), NOW + timedelta(days=5)
    upcoming = parse_when(text, zone, wednesday_noon).upcoming(wednesday_noon, 3)
    assert ", ".join(f"{due.astimezone(zone):%m-%d %H:%M}" for due in upcoming) == expected


def test_a_date_is_the_next_that_fits_in_the_speakers_zone():
    def day(text, zone=BERLIN):
        return str(parse_date(text, ZoneInfo(zone), NOW))

    assert [day("friday"), day("by Dec. 31"), day("feb 29"), day("in 2 weeks")] == [
        *("2027-01-01", "2027-12-31", "2028-02-29", "2027-01-15")
    ]
    assert day("tomorrow", "Pacific/Auckland") == "2027-01-03"
    with pytest.raises(ScheduleError, match="not a date"):
        day("soon")


def test_a_leap_day_job_waits_for_leap_years():
    assert times("0 0 29 2 *", form="%Y") == "2028, 2032, 2036"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a schedule"),
        ("90", "not a schedule"),
        ("friday at 3 or so", "not a schedule"),
        ("monday and friday at 9", "not a schedule"),
        ("tomorrow at 7", "7am or 7pm?"),
        ("friday at 9:30", "9:30am or 9:30pm?"),
        ("Monday Jan 5 at 9", "2027-01-05 is a Tuesday"),
        ("Feb 30", "not in the calendar"),
        ("5/1", "ambiguous"),
        ("12/25/27", "ambiguous"),
        ("13/13", "not in the calendar"),
        ("daily at 9 and 5:30", "differ in their minutes"),
        ("this morning", "in the past"),
        ("31st of every month", "last day of the month"),
        ("friday 3pm Mars time", "not a known time zone"),
        ("fri-mon at 9", "runs backwards"),
        ("0 9 * *", "has 4"),
        ("0 0 9 * * *", "has 6"),
        ("60 9 * * *", "minute field. Use 0 to 59"),
        ("0 9 * * 8", "weekday field. Use 0 to 7"),
        ("0 9 L * *", "day field"),
        ("0 22-2 * * *", '"22-23,0-2"'),
        ("*/0 * * * *", "step"),
        ("*/90 * * * *", '"every 90m"'),
        ("0 9 30 2 *", "never fires"),
        ("0 9 31 4,6 */2", "never fires"),
        ("2027-01-01 12:00", "in the past: it is 2027-01-01 12:00 in Europe/Berlin"),
        ("every 30s", "under a minute"),
        ("in 0 minutes", "under a minute"),
        ("every month", '"0 9 1 * *"'),
        ("01/02/2027 09:00", "ambiguous"),
        ("1.2. 9:00", "ambiguous"),
        ("2027-01-05", "needs a date and a time"),
        ("2027-02-30 09:00", "not in the calendar"),
        ("9999-12-31 23:59-12:00", "not in the calendar"),
        ("24:30", "not a time of day"),
        ("2027-03-28 02:30", "is skipped"),
        ("2027-10-31 02:30", "Write 2027-10-31 02:30+02:00 or 2027-10-31 02:30+01:00"),
        pytest.param("1 " * 300, "at most 500", id="long"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(text, cause):
    with pytest.raises(ScheduleError) as caught:
        parse(text, BERLIN, NOW)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("text", "zone", "start", "expected"),
    [
        ("01:30", NEW_YORK, "2027-11-06 00:00", "06 01:30 EDT, 07 01:30 EDT, 08 01:30 EST"),
        ("02:30", NEW_YORK, "2027-03-13 00:00", "13 02:30 EST, 14 03:30 EDT, 15 02:30 EDT"),
        ("02:30", NEW_YORK, "2027-03-14 03:10", "14 03:30 EDT, 15 02:30 EDT, 16 02:30 EDT"),
        ("@daily", NEW_YORK, "2027-03-13 12:00", "14 00:00 EST, 15 00:00 EDT, 16 00:00 EDT"),
        ("@daily", BERLIN, "2027-03-27 12:00", "28 00:00 CET, 29 00:00 CEST, 30 00:00 CEST"),
        ("@hourly", NEW_YORK, "2027-11-07 00:30", "07 01:00 EDT, 07 01:00 EST, 07 02:00 EST"),
        ("every 1d", NEW_YORK, "2027-03-12 02:30", "13 02:30 EST, 14 03:30 EDT, 15 02:30 EDT"),
        ("every 1d", NEW_YORK, "2027-11-05 01:30", "06 01:30 EDT, 07 01:30 EDT, 08 01:30 EST"),
        ("every 12h", NEW_YORK, "2027-03-13 09:00", "13 21:00 EST, 14 10:00 EDT, 14 22:00 EDT"),
        ("in 1 day", NEW_YORK, "2027-03-13 09:00", "14 09:00 EDT"),
    ],
)
def test_clock_changes_neither_double_nor_skip_a_job(text, zone, start, expected):
    assert times(text, zone, start, form="%d %H:%M %Z") == expected


def test_an_interval_keeps_its_anchor_through_downtime():
    later = NOW + timedelta(days=300, minutes=7)
    assert parse("every 90m", BERLIN, NOW).next_after(later) == later + 83 * MINUTE
    weekly = parse("weekly", BERLIN, NOW)
    assert weekly.next_after(later) == datetime(2027, 10, 29, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("2027-01-05T08:00Z", "once", "once on Tuesday 2027-01-05 at 09:00 (Europe/Berlin)"),
        ("every 90m", "interval", "every 1 hour 30 minutes"),
        ("hourly", "interval", "every hour"),
        ("every 48h", "interval", "every 2 days at 12:00 (Europe/Berlin)"),
        ("9:00", "cron", "every day at 09:00 (Europe/Berlin)"),
        ("0 9,17 * * 1-5", "cron", "every weekday at 09:00 and 17:00 (Europe/Berlin)"),
        ("0 9 * * 0,1,3", "cron", "every Monday, Wednesday and Sunday at 09:00 (Europe/Berlin)"),
        ("0 9 1 * *", "cron", "on day 1 of every month at 09:00 (Europe/Berlin)"),
        ("0 9 1 6 *", "cron", "every year on June 1 at 09:00 (Europe/Berlin)"),
        ("0 9 1 6,7 *", "cron", "cron `0 9 1 6,7 *` (Europe/Berlin)"),
        ("every other fri", "interval", "every 2 weeks on Friday at 09:00 (Europe/Berlin)"),
        (
            "1st mon of the month",
            "cron",
            "on the first Monday of every month at 09:00 (Europe/Berlin)",
        ),
    ],
)
def test_a_schedule_describes_itself_and_survives_storage(text, kind, words):
    schedule = parse(text, "europe/berlin", NOW)
    stored = Schedule.from_json(json.loads(json.dumps(schedule.to_json())))
    assert stored == schedule
    assert (stored.kind, stored.describe()) == (kind, words)


def due_by_brute_force(minutes, hours, days, weekdays, zone, start, end):
    """Watch the zone's clock minute by minute. None stands for a star."""

    def matches(wall):
        on_day = days is None or wall.day in days
        on_weekday = weekdays is None or wall.isoweekday() in [day or 7 for day in weekdays]
        date = on_day or on_weekday if days and weekdays else on_day and on_weekday
        return date and wall.minute in minutes and (hours is None or wall.hour in hours)

    due, seen, moment, previous = set(), set(), start, None
    while moment < end:
        wall = moment.astimezone(zone).replace(tzinfo=None)
        if matches(wall) and (wall not in seen or hours is None):
            due.add(moment)
        skipped = (wall - previous) // MINUTE - 1 if previous else 0
        due.update(
            moment + n * MINUTE for n in range(skipped) if matches(previous + (n + 1) * MINUTE)
        )
        seen.add(wall)
        moment, previous = moment + MINUTE, wall
    return sorted(due)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (NEW_YORK, "2027-03-14"),
        (NEW_YORK, "2027-11-07"),
        (BERLIN, "2027-03-28"),
        (BERLIN, "2027-10-31"),
        ("America/Santiago", "2027-04-04"),  # At midnight.
        ("America/Santiago", "2027-09-05"),
        ("Australia/Lord_Howe", "2027-04-04"),  # By half an hour.
        ("Australia/Lord_Howe", "2027-10-03"),
    ],
)
def test_cron_agrees_with_watching_the_clock(name, change):
    rng, zone = random.Random(name + change), ZoneInfo(name)
    day = datetime.fromisoformat(change).replace(tzinfo=UTC)
    start, end = day - timedelta(days=1), day + timedelta(days=2)
    assert start.astimezone(zone).utcoffset() != end.astimezone(zone).utcoffset()
    for _ in range(12):
        minutes = rng.sample([0, 10, 15, 30, 45, 59], rng.randint(1, 2))
        hours = rng.choice([None, *(rng.sample([0, 1, 2, 3, 23], n) for n in (1, 2, 3))])
        days = rng.choice([None, None, [start.day, 20]])
        weekdays = rng.choice([None, None, [rng.choice([0, 7]), rng.randint(1, 6)]])
        fields = (minutes, hours, days, None, weekdays)
        text = " ".join(",".join(map(str, field or "*")) for field in fields)
        schedule = parse_schedule(text, zone, start)
        due = due_by_brute_force(minutes, hours, days, weekdays, zone, start, end)
        for moment in [*due, *(start + rng.uniform(0, 2_200) * MINUTE for _ in range(30))]:
            if expected := next((later for later in due if later > moment), None):
                assert schedule.next_after(moment) == expected, (text, moment)


WORDS = "* 0 1 31 1-5 */2 5/ , ² mon every in at 9:00 9pm 1h 2027-01-05 0001-01-01 +99 today @daily"
WORDS += " other next jan 9999 31st last of month week night midnight and except 13/0 from year"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(WORDS.split()), max_size=5).map(" ".join))
def test_any_text_is_refused_or_fires_in_the_future(text):
    with suppress(ScheduleError):
        assert parse(text, BERLIN, NOW).next_after(NOW) > NOW
    with suppress(ScheduleError):
        assert parse_when(text, ZoneInfo(BERLIN), NOW).next_after(NOW) > NOW


def test_reading_the_config_does_not_import_the_scheduler():
    check = "import sys, bot.config; sys.exit('apscheduler' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
