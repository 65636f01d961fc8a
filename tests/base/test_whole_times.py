"""Rules with starts, ends and exceptions, and typed times that must be read whole or not at all."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bot.base.refusal import Refusal
from bot.base.times.phrases import parse_schedule, parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError
from bot.features.reminders.sentence import take_time

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 5, 10, 20, tzinfo=BERLIN)  # A Tuesday.


def due(schedule, count=4):
    stored = Schedule.from_json(schedule.to_json())
    return " | ".join(
        f"{each.astimezone(BERLIN):%m-%d %H:%M}" for each in stored.upcoming(NOW, count)
    )


@pytest.mark.parametrize(
    ("typed", "times", "words"),
    [
        ("2027-01-08T15:00", "01-08 15:00", "once on Friday"),
        (
            "RRULE:FREQ=WEEKLY;BYDAY=MO,TH;BYHOUR=9;UNTIL=20270114",
            "01-07 09:00 | 01-11 09:00 | 01-14 09:00",
            "every week on Monday and Thursday at 09:00 (Europe/Berlin), from Tuesday 2027-01-05, "
            "until Thursday 2027-01-14",
        ),
        (
            "DTSTART:20270326T023000\nRRULE:FREQ=DAILY;COUNT=4\nEXDATE:20270327",
            "03-26 02:30 | 03-28 03:30 | 03-29 02:30",
            "except 2027-03-27",
        ),
        (
            "DTSTART;TZID=America/New_York:20270201T090000 RRULE:FREQ=MONTHLY;BYDAY=-1FR;COUNT=2",
            "02-26 15:00 | 03-26 14:00",
            "every month on the last Friday at 09:00 (2 times) (America/New_York)",
        ),
        (
            "DTSTART:2027-01-11 14:00\nRRULE:FREQ=DAILY;COUNT=3\n"
            "EXDATE;TZID=America/New_York:20270112T080000",
            "01-11 14:00 | 01-13 14:00",
            "(Europe/Berlin)",
        ),
        ("freq=daily;byhour=8;count=2", "01-06 08:00 | 01-07 08:00", "(2 times)"),
        (
            "DTSTART:19900101T000000\nFREQ=MINUTELY;INTERVAL=15;BYHOUR=10,11;UNTIL=20270105T100000Z",
            "01-05 10:30 | 01-05 10:45 | 01-05 11:00",
            "every 15 minutes in the hours from 10 to 11",
        ),
        ("every day at 9 until Friday", "01-06 09:00 | 01-07 09:00 | 01-08 09:00", "until Friday"),
        ("weekdays at 9 starting Jan 15 until Jan 18", "01-15 09:00 | 01-18 09:00", "from Friday"),
        ("quarterly", "04-01 09:00 | 07-01 09:00 | 10-01 09:00 | 01-01 09:00", "January, April"),
        (
            "last business day of the month at 4pm",
            "01-29 16:00 | 02-26 16:00 | 03-31 16:00 | 04-30 16:00",
            "every month on the last weekday at 16:00",
        ),
        ("half an hour", "01-05 10:50", "once"),
        ("at 15h30", "01-05 15:30", "once"),
        (
            "every Friday at midnight",
            "01-09 00:00 | 01-16 00:00 | 01-23 00:00 | 01-30 00:00",
            "Saturday",
        ),
    ],
)
def test_a_time_is_read_and_said_in_words(typed, times, words):
    schedule = parse_when(typed, BERLIN, NOW)
    assert due(schedule) == times
    assert words in schedule.describe()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("15h30", "at 15:30"),
        ("on 10.12", "a date or a time"),
        ("every day at 9 until today", "ends before"),
        ("first Monday of the month at midnight", "start of the day or its end"),
        ("FREQ=WEEKLY;BYDAY=1MO", "MONTHLY or YEARLY"),
        ("FREQ=DAILY;BYMONTHDAY=0", "cannot be 0"),
        ("FREQ=MONTHLY;BYDAY=MO,FR;BYSETPOS=-1;BYHOUR=9,17", "single time"),
        ("DTSTART:20270111T140000Z\nRRULE:FREQ=WEEKLY;BYHOUR=14", "local time"),
        ("FREQ=SECONDLY", "FREQ must be"),
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "never due"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=MO", "never due"),
        ("FREQ=DAILY;BYHOUR=25", "0 to 23"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL"),
        ("FREQ=WEEKLY;BYDAY=XX", "not a valid rule"),
        ("FREQ=DAILY;UNTIL=soon", "not a date"),
        ("FREQ=DAILY;UNTIL=20260101", "ends before"),
        ("FREQ=YEARLY;BYEASTER=0", "BYEASTER"),
        ("RRULE:FREQ=DAILY RRULE:FREQ=WEEKLY", "twice"),
    ],
)
def test_what_is_unclear_or_never_due_is_refused_with_its_cause(typed, cause):
    with pytest.raises(ScheduleError, match=cause):
        parse_when(typed, BERLIN, NOW)


def test_an_automation_takes_a_rule_too():
    assert (
        due(parse_schedule("FREQ=YEARLY;BYMONTH=3;BYMONTHDAY=-1", BERLIN, NOW), 1) == "03-31 09:00"
    )


@pytest.mark.parametrize(
    ("when", "times"),
    [
        ("at three thirty", "01-05 15:30"),
        ("on Monday the 18th", "01-18 09:00"),
        ("on the 15th of next month", "02-15 09:00"),
        ("every hour between 9 and 5", "01-05 11:00 | 01-05 12:00"),
        ("on Monday the 19th", None),
        ("on Friday in two weeks", None),
        ("every hour between meals", None),
        ("at 9 on the second of next year", None),
        ("every Monday during March", None),
        ("every day apart from Sunday", None),
        ("every day excluding weekends", None),
    ],
)
@pytest.mark.parametrize("sentence", ["{} to mow", "{} mow"])
def test_a_typed_time_is_never_read_by_its_start(sentence, when, times):
    if times:
        schedule, what = take_time(sentence.format(when), BERLIN, NOW)
        assert (due(schedule, 2), what) == (times, "mow")
    else:
        with pytest.raises(Refusal):
            take_time(sentence.format(when), BERLIN, NOW)


@pytest.mark.parametrize(
    ("typed", "times"),
    [
        ("tomorrow call Bob at 3pm", "01-06 15:00"),
        ("tomorrow to call Bob at noon", "01-06 12:00"),
        ("tomorrow to call Bob in the evening", "01-06 18:00"),
        ("tomorrow that the shop shuts at 3pm", "01-06 09:00"),
        ("at 3pm to pack for tomorrow", "01-05 15:00"),
        ("at 3pm to book room 12", "01-05 15:00"),
        ("at 3pm, call Bob tomorrow", "01-05 15:00"),
        ("at 3pm to call Bob tomorrow", None),
        ("at 3pm to call Bob on Friday", None),
        ("at 9am to take pills every day", None),
        ("at 5 to 3 to leave", None),
        ("to water twice a day", None),
    ],
)
def test_a_time_that_goes_on_in_the_text_is_read_whole_or_asked_about(typed, times):
    if times:
        assert due(take_time(typed, BERLIN, NOW)[0]) == times
    else:
        with pytest.raises(Refusal):
            take_time(typed, BERLIN, NOW)
