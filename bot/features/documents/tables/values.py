"""Reads numbers and dates as people write them.

Each can be written in two ways that a single value may not tell apart, such as `1.234` and
`01/02/2027`. So a text is read both ways, and its column decides.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache

from bot.base.sheets.formats import CURRENCY

MISSING = {"", "-", "--", "–", "—", "n/a", "na", "#n/a", "null", "none", "nan"}
LONGEST = 40

_SPACED_GROUP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_WITH_POINT = re.compile(
    r"(?:0|[1-9]\d{0,17}|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|(?=\.\d))(?:\.\d*)?(?:[eE][+-]?\d{1,2})?"
)
_TO_ASCII = str.maketrans("０１２３４５６７８９．，／：％＄－−–", "0123456789.,/:%$---")
_SWAP_MARKS = str.maketrans(".,", ",.")
_DAY_AND_TIME = re.compile(r"(.+?)(?:[ T,]+(\d{1,2}:\d\d.*))?")
_ZONE = re.compile(r":\d\d(?:[.,]\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)$")
_ALL_DIGITS = re.compile(r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})")
_WITH_MONTH_NAME = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


@cache
def numbers_in(text: str) -> tuple[Decimal | None, Decimal | None]:
    """Read a number with a decimal point, and with a decimal comma. `007` is a code, not one."""
    if len(text) > LONGEST:
        return None, None
    bare = CURRENCY.sub("", text.translate(_TO_ASCII)).strip().removeprefix("'")
    factor = Decimal(1)
    if bare.endswith("%"):
        factor /= 100
        bare = bare.removesuffix("%").strip()
    if negative := re.fullmatch(r"-(.+)|\((.+)\)|(.+)-", bare):
        factor = -factor
        bare = next(filter(None, negative.groups()))
    digits = _SPACED_GROUP.sub("", bare.removeprefix("+").strip())

    def read(spelling: str) -> Decimal | None:
        is_number = _WITH_POINT.fullmatch(spelling)
        return Decimal(spelling.replace(",", "")) * factor if is_number else None

    return read(digits), read(digits.translate(_SWAP_MARKS))


def dates_in(text: str) -> tuple[date | None, date | None]:
    """Read a date, with any time of day, as day first and as month first."""
    parts = _DAY_AND_TIME.fullmatch(text.translate(_TO_ASCII)) if len(text) <= LONGEST else None
    if not parts:
        return None, None
    day_first, month_first = _days_in(parts[1])
    if not parts[2]:
        return day_first, month_first
    at = _time_in(parts[2])

    def timed(day: date | None) -> date | None:
        return datetime.combine(day, at) if day and at else None

    return timed(day_first), timed(month_first)


def zones_in(texts: Iterable[str]) -> set[str]:
    """The offsets from UTC that these times end in, such as `+0100`."""
    written = {found[1] for text in texts if (found := _ZONE.search(text))}
    return {zone.replace("Z", "+00").replace(":", "").ljust(5, "0") for zone in written}


def _days_in(text: str) -> tuple[date | None, date | None]:
    if not (digits := _ALL_DIGITS.fullmatch(text)):
        day = _with_month_name(text)
        return day, day
    first, separator, second, third = digits.groups()
    if len(first) == 4:
        day = _day(first, second, third)
        return day, day
    if separator == ".":  # Nobody who writes dots puts the month first.
        day = _day(third, second, first) if len(third) == 4 or len(first + second) == 4 else None
        return day, day
    return _day(third, second, first), _day(third, first, second)


def _day(year: str, month: str, day: str) -> date | None:
    if len(year) == 2:
        year = ("20" if year < "69" else "19") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except ValueError:
        return None


def _with_month_name(text: str) -> date | None:
    words = " ".join(re.split(r"[-\s,.]+", text))
    for spelling in _WITH_MONTH_NAME if words.count(" ") == 2 else ():
        with suppress(ValueError):
            return datetime.strptime(words, spelling).date()  # noqa: DTZ007 - only a day
    return None


def _time_in(text: str) -> time | None:
    """Read a time of day as it is written, without its zone."""
    with suppress(ValueError):
        return time.fromisoformat(text).replace(tzinfo=None)
    for spelling in ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"):
        with suppress(ValueError):
            return datetime.strptime(text, spelling).time()  # noqa: DTZ007 - only a time
    return None
