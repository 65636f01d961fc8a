"""The time zone that ends a phrase: "Tokyo time", "in Berlin", "Asia/Tokyo" or "PT"."""

import re
from contextlib import suppress
from zoneinfo import ZoneInfo

from bot.base.times.days import WEEKDAY_WORDS
from bot.base.times.timing import ScheduleError, parse_zone

_NICKNAMES = {
    "America/New_York": "et est edt eastern",
    "America/Chicago": "ct cst cdt central",
    "America/Denver": "mt mst mdt mountain",
    "America/Los_Angeles": "pt pst pdt pacific",
    "Europe/London": "uk bst",
    "Europe/Berlin": "cet cest",
    "Asia/Tokyo": "jst",
    "Australia/Sydney": "aest aedt",
    "UTC": "gmt",
}
ZONE_WORDS = {word: zone for zone, words in _NICKNAMES.items() for word in words.split()}
"""People write "EST" all year round, so each of these means its place's clock in any season."""


def take_zone(typed: str, usual: ZoneInfo) -> tuple[str, ZoneInfo]:
    """Take the zone off the end of a tidied phrase, if it names one."""
    match = re.fullmatch(r"(.+?) (?:in )?(utc|([a-z]{4,})/[a-z_/-]+)", typed)
    if match and match[3] not in WEEKDAY_WORDS:
        is_stamp = match[2] == "utc" and re.match(r"\d{4}", typed)
        return (typed, usual) if is_stamp else (match[1], parse_zone(match[2]))
    match = re.fullmatch(r"(.*(?:\d|noon|midnight).*?) \(?([a-z]+)\)?(?: time)?", typed)
    if match and match[2] in ZONE_WORDS:
        return match[1], ZoneInfo(ZONE_WORDS[match[2]])
    if match := re.fullmatch(r"(.*(?:\d|[\d ][ap]m|noon|midnight)) ([a-z ]+) time", typed):
        return match[1], usual if match[2] in ("my", "local") else parse_zone(match[2])
    if match := re.fullmatch(r"(.+) in ([a-z ]+)", typed):
        with suppress(ScheduleError):  # As with "at 7 in the evening".
            return match[1], parse_zone(match[2])
    return typed, usual
