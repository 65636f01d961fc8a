"""Splits what follows `remind` into who, when and what."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

from bot.base.refusal import Refusal
from bot.base.times.hours import take_time as take_time_of_day
from bot.base.times.phrases import is_time_word, parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.spellings import NUMBER_WORDS
from bot.base.times.timing import NotASchedule, ScheduleError
from bot.base.wording import literal
from bot.kernel.access.addressing import Named
from platforms.ids import PersonId

EXAMPLE = "remind @Bob and me Friday at 3 to water the beans"
LONGEST_TIME = 16
"""In words."""
OPENERS = ("to", "that", "about", "of")
TIME_OPENERS = ("end", "around", "everyday", "fortnightly", "lunchtime", "quarter", "tmr", "@")
SMALL_WORDS = ("a", "an", "the", "of", "on", "in", "by", "this")
CROWDS = ("everyone", "everybody", "all", "us", "here", "channel")
NARROWS_WHAT_PRECEDES = (
    r"(at|and|or|but|between|during|except|unless|starting|from|until|till|before|after|utc|gmt"
    r"|excluding|skipping|apart from|other than|(not|only) on|through|thru|beginning|ending"
    rf"|to (\d\d?|{'|'.join(NUMBER_WORDS)}) to"
    r"|(?-i:[A-Z]{1,3}T)|for( \S+){1,3} (day|week|month)s?)\b"
)
NARROWS_WHAT_FOLLOWS = (
    r"\b(every|each|next|last|or|except|starting|from|until|before|after|for|once|twice|times)"
)
"""Such a word beside a time changes its meaning, so the time must not be read without it."""
CLOSING_HOUR = r"at (\d\S*( ?[ap]m)?|noon|midnight)|in the (morning|afternoon|evening)"
TIES_A_DAY_TO_THE_TEXT = ("for", "about", "by", "until", "before", "of", "from", "to", "is", "due")


def take_people(text: str, mentioned: Sequence[Named]) -> tuple[list[str], str]:
    """Take the names off the start: "me", mentions and single words, joined by "and" or commas."""
    spellings = {
        f"@{spelling}": person.id
        for person in mentioned
        for spelling in (person.name, PersonId(person.id).native)
    }
    longest_first = sorted(spellings, key=len, reverse=True)
    name = "|".join([*map(re.escape, longest_first), r"@?[^\s,:]+"])
    names: list[str] = []
    joiner = ""
    while match := re.match(rf"{joiner}({name})(?=[\s,:]|$)", text):
        word = match[1]
        if word.casefold() in OPENERS or _opens_time(word):
            break
        if names and "," in match[0] and not word.startswith("@") and word.casefold() != "me":
            break  # As in "me, call Bob tomorrow".
        if word.startswith("#") or word.casefold().lstrip("@") in CROWDS:
            raise Refusal(
                "A reminder posts where you set it, and notifies only people whom you name, like "
                f"this: `{EXAMPLE}`."
            )
        names.append(spellings.get(word, word))
        text = text[match.end() :]
        joiner = r"(?:,? +and +|, *| +(?=@))"
    return names, text.lstrip(" ,:")


def with_names(text: str, mentioned: Sequence[Named]) -> str:
    """Put people's names in place of the IDs by which a command mentions them."""
    for person in mentioned:
        text = text.replace(f"@{PersonId(person.id).native}", f"@{literal(person.name)}")
    return text


def take_time(text: str, zone: ZoneInfo, now: datetime) -> tuple[Schedule, str]:
    """Take the time off the start or else the end, reading as many words as make sense."""
    words = list(re.finditer(r"\S+", text))
    lengths = range(min(LONGEST_TIME, len(words) - 1), 0, -1)
    opens_with_text = bool(words) and words[0][0].casefold() in OPENERS
    for length in () if opens_with_text else lengths:
        said, what = text[: words[length - 1].end()], text[words[length].start() :]
        if words[length - 1][0].casefold() in ("the", "on", "by"):
            continue  # It begins the text, as in "at 8 the gate".
        if schedule := _read(said, zone, now):
            goes_on = re.match(NARROWS_WHAT_PRECEDES, what, re.IGNORECASE) or _is_more_time(
                what.split()
            )
            if said[-1] not in ",:" and goes_on:
                raise _unclear(f"{said} {words[length][0]}")
            if said[-1] not in ",:" and (day := _closing_day(said, what, zone, now)):
                raise Refusal(
                    f"Is it due {literal(said)} {literal(day)}? Then put that first. If not, put a "
                    f"comma after “{literal(said)}”."
                )
            return _with_closing_hour(said, what, zone, now) or schedule, _without_opener(what)
    for length in lengths:
        what, said = text[: words[-length - 1].end()], text[words[-length].start() :]
        if schedule := _read(said, zone, now):
            narrows = re.search(f"{NARROWS_WHAT_FOLLOWS}$", what, re.IGNORECASE)
            is_text = what[-1] in ",:" or _ends_in_a_count(what.split())
            if narrows or (not is_text and _is_more_time(what.split()[::-1])):
                raise _unclear(f"{words[-length - 1][0]} {said}")
            return schedule, _without_opener(what)
    raise Refusal(f"Say when, and what it is for, like this: `{EXAMPLE}`.")


def _is_more_time(words: list[str]) -> bool:
    """Whether the words beside a time, nearest first, may be a part of it that was not read."""
    telling = next((word for word in words if word.casefold() not in SMALL_WORDS), "")
    return bool(telling) and is_time_word(telling)


def _ends_in_a_count(words: list[str]) -> bool:
    """As "buy 2" and "room 3a" do, and "leave at 5" does not."""
    is_number = re.fullmatch(r"\d+[a-z]?", words[-1])
    return bool(is_number) and len(words) > 1 and not is_time_word(words[-2])


def _read(said: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """The time that these words give, if any. One that is past or unclear is refused."""
    try:
        return parse_when(said.rstrip(".!,:"), zone, now)
    except NotASchedule:
        return None
    except ScheduleError as error:
        if _is_meant_as_time(said.casefold().split()):
            raise Refusal(literal(str(error))) from None
        return None


def _is_meant_as_time(words: list[str]) -> bool:
    """False where the words run on into the text, as in "at 3 to book some time"."""
    if any(word in OPENERS and not is_time_word(after) for word, after in pairwise(words)):
        return False
    return _opens_time(words[0]) and (is_time_word(words[-1]) or words[-1] == "time")


def _opens_time(word: str) -> bool:
    return is_time_word(word) or word.casefold() in TIME_OPENERS


def _with_closing_hour(day: str, what: str, zone: ZoneInfo, now: datetime) -> Schedule | None:
    """Read "tomorrow to call Bob at 3". The hour stays in the text, of which it may be a part."""
    hour = re.fullmatch(rf"(?is)(?!that |about |of ).* ({CLOSING_HOUR})[.!]?", what)
    if not hour or take_time_of_day(day.lower()).is_given:
        return None
    return _read(f"{day} {hour[1]}", zone, now)


def _closing_day(hour: str, what: str, zone: ZoneInfo, now: datetime) -> str:
    """The day that ends "at 3 to call Bob tomorrow", which may belong to the time or the text."""
    words = what.rstrip(".!").split()
    spoken = take_time_of_day(hour.lower())
    if spoken.rest or not words or words[0].casefold() in ("that", "about", "of"):
        return ""
    for length in range(min(LONGEST_TIME, len(words) - 1), 0, -1):
        first, day = words[-length].casefold(), " ".join(words[-length:])
        with suppress(ScheduleError):
            if is_time_word(first) and first not in TIES_A_DAY_TO_THE_TEXT:
                parse_when(f"{day} {hour}", zone, now)
                return "" if words[-length - 1].casefold() in TIES_A_DAY_TO_THE_TEXT else day
    return ""


def _without_opener(what: str) -> str:
    return re.sub(r"(?i)^(to|that|about)\s+", "", what).strip(" ,:")


def _unclear(said: str) -> Refusal:
    return Refusal(
        f"“{literal(said)}” is not a time that I can read. Put the time first, and “to” before "
        f"what it is for, like this: `{EXAMPLE}`."
    )
