"""Splits what follows `remind` into who, when and what."""

import re
from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.base.refusal import Refusal
from bot.base.times.phrases import is_time_word, parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.timing import NotASchedule, ScheduleError
from bot.base.wording import literal
from bot.kernel.addressing import Named
from platforms.ids import PersonId

EXAMPLE = "remind @Bob and me Friday at 3 to water the beans"
LONGEST_TIME = 12
"""In words."""
OPENERS = ("to", "that", "about", "of")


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
        if word.casefold() in OPENERS or is_time_word(word):
            break
        if names and "," in match[0] and not word.startswith("@") and word.casefold() != "me":
            break  # As in "me, call Bob tomorrow".
        names.append(spellings.get(word, word))
        text = text[match.end() :]
        joiner = r"(?:,? +and +|, *| +(?=@))"
    return names, text.lstrip(" ,:")


def take_time(text: str, zone: ZoneInfo, now: datetime) -> tuple[Schedule, str]:
    """Take the time off the start, the end or both, reading as many words as make sense."""
    words = list(re.finditer(r"\S+", text))
    opening = _count_time_words([word[0] for word in words])
    while opening and words[opening - 1][0].casefold() in ("the", "on", "by"):
        opening -= 1  # It begins the text, as in "at 8 the gate".
    closing = _count_time_words([word[0] for word in reversed(words)])
    cuts = [
        (a, b) for a in range(opening + 1) for b in range(closing + 1) if 0 < a + b < len(words)
    ]
    for before, after in sorted(cuts, key=sum, reverse=True):
        middle = words[before : len(words) - after]
        said = [word[0] for word in (*words[:before], *words[len(words) - after :])]
        try:
            schedule = parse_when(" ".join(said).rstrip(".!,:"), zone, now)
        except NotASchedule:
            continue
        except ScheduleError as error:
            raise Refusal(literal(str(error))) from None
        what = text[middle[0].start() : middle[-1].end()]
        return schedule, re.sub(r"(?i)^(to|that|about)\s+", "", what).strip(" ,:")
    raise Refusal(f"Say when, and what to remind of, like this: `{EXAMPLE}`.")


def _count_time_words(words: list[str]) -> int:
    """How many of the first words could belong to a time."""
    others = (count for count, word in enumerate(words) if not is_time_word(word))
    return min(next(others, len(words)), LONGEST_TIME)
