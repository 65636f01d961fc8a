"""Reads an RRULE as a model writes it, with any DTSTART, UNTIL and EXDATE."""

import re
from dataclasses import replace
from datetime import datetime, time
from zoneinfo import ZoneInfo

from bot.base.times.hours import USUAL_TIME
from bot.base.times.recurrence import EXAMPLE, Recurrence
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError, parse_zone, tidy
from bot.base.times.wall_clock import from_wall

_LINE_STARTS = re.compile(r"(?:\\N|[\s;])+(?=(?:DTSTART|RRULE|EXDATE)\b)|\s+(?=FREQ=)")


def is_rule(text: str) -> bool:
    return "freq=" in text.lower()


def parse_rule(text: str, zone: ZoneInfo, now: datetime) -> Schedule:
    """With no time of day, a daily or slower rule is due at the usual hour."""
    parts: dict[str, str] = {}
    start = ""
    skipped: list[tuple[str, ZoneInfo | None]] = []
    for line in _LINE_STARTS.split(tidy(text).upper()):
        if named := re.fullmatch(r"(DTSTART|EXDATE)((?:;[A-Z]+=[^;:]+)*)[:=]([^;]+);?(.*)", line):
            written_zone = re.search("TZID=([^;]+)", named[2])
            own_zone = parse_zone(written_zone[1]) if written_zone else None
            if named[1] == "DTSTART":
                start, zone = named[3], own_zone or zone
            else:
                skipped += [(each, own_zone) for each in named[3].split(",")]
            line = named[4]
        for part in filter(None, line.removeprefix("RRULE:").replace(" ", "").split(";")):
            name, _, value = part.partition("=")
            if parts.setdefault(name, value) != value:
                raise ScheduleError(f"{name} is given twice. Give one rule, such as {EXAMPLE}.")
    until = parts.pop("UNTIL", "")
    rule = ";".join(f"{name}={value}" for name, value in parts.items())
    first = _wall(start, zone, USUAL_TIME) if start else _usual_start(parts, zone, now)
    if start and ";BY" in f";{rule}" and first != _moment(start, USUAL_TIME).replace(tzinfo=None):
        raise ScheduleError(
            f"DTSTART is not in {zone.key}, so the rule's days and hours are unclear. Write it "
            "as a local time, with no Z or offset."
        )
    Recurrence(rule, first).check()
    schedule = Schedule(
        zone,
        rule=rule,
        starts=from_wall(first, zone),
        until=from_wall(_wall(until, zone, time(23, 59, 59)), zone) if until else None,
        skipped=tuple(_skipped(each, own or zone, zone) for each, own in skipped),
    )
    if not start and "COUNT" in parts:
        # Its count begins with the first time that is still to come.
        uncounted = ";".join(f"{k}={v}" for k, v in parts.items() if k != "COUNT")
        coming = Schedule(zone, rule=uncounted, starts=schedule.starts).next_after(now)
        schedule = replace(schedule, starts=coming)
    return schedule.if_ever_due(text, now)


def _usual_start(parts: dict[str, str], zone: ZoneInfo, now: datetime) -> datetime:
    local = now.astimezone(zone).replace(tzinfo=None, second=0, microsecond=0)
    if "BYHOUR" in parts:
        return datetime.combine(local.date(), time())
    is_within_a_day = parts.get("FREQ") in ("MINUTELY", "HOURLY")
    return local if is_within_a_day else datetime.combine(local.date(), USUAL_TIME)


def _skipped(written: str, written_in: ZoneInfo, zone: ZoneInfo) -> str:
    moment = _moment(written, time())
    if _is_only_a_day(written):
        return f"{moment:%F}"
    return f"{moment.replace(tzinfo=moment.tzinfo or written_in).astimezone(zone):%F %H:%M}"


def _wall(written: str, zone: ZoneInfo, if_only_a_day: time) -> datetime:
    """What the zone's clocks show at an ISO time, which is local unless it has an offset."""
    moment = _moment(written, if_only_a_day)
    return (moment.astimezone(zone) if moment.tzinfo else moment).replace(tzinfo=None)


def _moment(written: str, if_only_a_day: time) -> datetime:
    try:
        moment = datetime.fromisoformat(written.strip())
        if not 1970 <= moment.year < 2100:
            raise ValueError
    except ValueError:
        raise ScheduleError(f'"{written}" is not a date. Write 20270105T090000.') from None
    return datetime.combine(moment.date(), if_only_a_day) if _is_only_a_day(written) else moment


def _is_only_a_day(written: str) -> bool:
    return len(written.strip()) <= len("2027-01-05")
