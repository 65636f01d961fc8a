"""Times of day as people say them within a phrase: "at 3", "3:30pm" or "in the evening"."""

import re
from dataclasses import dataclass
from datetime import time

from bot.base.times.timing import parse_time

USUAL_TIME = time(9)
"""When something happens if only its day is named."""
PARTS_OF_DAY = {"morning": time(9), "afternoon": time(15), "evening": time(18), "night": time(20)}
LAST_AFTERNOON_HOUR = 6
"""Without "am" or "pm", an hour up to this one is in the afternoon."""
UNCLEAR_HOUR = 7

_PART = re.compile(rf"\b(?:in the |this |at )?({'|'.join(PARTS_OF_DAY)})\b")
_CLOCK = re.compile(
    r"""
    (?:^|\ )(?:
        at\ (?P<after_at>\d\d?(?:[:.]\d\d)?)(?!\ ?[ap]\.?m\b)(?:\ o['’]?clock)?
        | (?:at\ )?(?P<plain>\d\d?(?:[:.]\d\d)?\ ?[ap]\.?m\.?|\d\d?:\d\d(?::00)?|noon|midnight)
        | (?<=[a-z]{2}day\ )(?P<after_day>\d\d?(?:\.\d\d)?)$
        | (?<=tomorrow\ )(?P<after_tomorrow>\d\d?(?:\.\d\d)?)$
    )(?=[ ,]|$)
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class SpokenTime:
    """A time of day, and the rest of the phrase that held it."""

    rest: str
    likely: time = USUAL_TIME
    other: time | None = None
    """The reading twelve hours away, if the words allow it."""
    is_given: bool = False
    ends_the_day: bool = False
    """It lies after the midnight that ends the named day, as in "tonight at 1"."""

    @property
    def is_unclear(self) -> bool:
        return self.other is not None and self.likely.hour == UNCLEAR_HOUR


def take_time(phrase: str) -> SpokenTime:
    """Take the time of day out of a tidied phrase."""
    phrase = re.sub(r"\btonight\b", "today night", phrase)
    phrase = re.sub(rf"^this (?=(?:{'|'.join(PARTS_OF_DAY)})\b)", "today ", phrase)
    part = found[1] if (found := _PART.search(phrase)) else None
    phrase = " ".join(_PART.sub(" ", phrase, count=1).split())
    if not (clock := _CLOCK.search(phrase)):
        return SpokenTime(phrase, PARTS_OF_DAY[part], is_given=True) if part else SpokenTime(phrase)

    rest = f"{phrase[: clock.start()]} {phrase[clock.end() :]}"
    rest = " ".join(rest.split()).strip(", ")
    typed = next(filter(None, clock.groups()))
    at, other = parse_time(typed), None
    if re.fullmatch(r"([1-9]|1[0-2])([:.]\d\d)?", typed):
        at, other = _half_of_day(at, part)
    ends_the_day = typed == "midnight" or (part == "night" and at.hour < LAST_AFTERNOON_HOUR)
    return SpokenTime(rest, at, other, is_given=True, ends_the_day=ends_the_day)


def _half_of_day(at: time, part: str | None) -> tuple[time, time | None]:
    """The likely reading of an hour without "am" or "pm", and the other if it remains possible."""
    early, late = at.replace(hour=at.hour % 12), at.replace(hour=at.hour % 12 + 12)
    if part == "morning" or (part == "night" and early.hour < LAST_AFTERNOON_HOUR):
        return early, None
    if part or early.hour <= LAST_AFTERNOON_HOUR:
        return late, None
    return early, late
