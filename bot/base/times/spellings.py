"""Rewrites the many ways to say a time into the one that the parsers read."""

import re

from bot.base.times.days import WEEKDAY_WORDS

UP_TO_NINETEEN = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: number for number, word in enumerate(UP_TO_NINETEEN.split(), 1)} | {
    word: 10 * number for number, word in enumerate(TENS.split(), 2)
}

_NUMBER = "|".join(NUMBER_WORDS)
_WEEKDAY = f"(?:{'|'.join(WEEKDAY_WORDS)})"
_CLOCK = r"\d\d?(?:[:.]\d\d)?(?: ?[ap]m)?"
_REWRITES = (
    (r"(?<=\w)[.!]$", ""),
    (r"\b(tmrw?|tmw|tom+or+ow)\b", "tomorrow"),
    (r"\btonite\b", "tonight"),
    (r"\b(12 noon|midday|lunch ?time)\b", "noon"),
    (r"\bfirst thing( in the morning)?\b", "morning"),
    (r"\b(at )?(the )?(eod|end of (the )?day)\b", "at 17:00"),
    (r"\b(at )?(the )?(eow|end of (the )?week)\b", "friday"),
    (r" ?@ ?(?=\d|noon|midnight|half)", " at "),
    (r"^in (about|around) ", "in "),
    (r"\b(at about|(at )?around) (?=\d|noon|midnight)", "at "),
    (r"\bby (?=\d\d?(:\d\d| ?[ap]m|$)|noon|midnight)", "at "),
    (r"(\bat [\d:]+[ap]\b(?!\.m)|^[\d:]+[ap]$)", r"\1m"),
    (r"\b(?:at )?(\d\d?)([0-5]\d ?[ap]m)\b", r"at \1:\2"),
    (r"\bat (\d\d?)([0-5]\d)(?= |$)", r"at \1:\2"),
    (
        r"\bat (\d\d?)(?: | oh | ?h ?)([0-5]\d)(?= ?[ap]m\b|$| (?:on|in|to\w+|next|every)\b)",
        r"at \1:\2",
    ),
    (r"\bat (\d\d?) oh (\d)\b", r"at \1:0\2"),
    (rf"\b(?:at )?({_CLOCK})-?ish\b", r"at \1"),
    (r"\b(?:at )?(\d\d?) o['’]?clock\b", r"at \1"),
    (r"\b(?:at )?half past (\d\d?)", r"at \1:30"),
    (r"\b(?:at )?(?:a )?quarter past (\d\d?)", r"at \1:15"),
    (rf"\b({_WEEKDAY}) (\d\d?)$", r"\1 at \2"),
    (r"\b(an|1) hour and a half\b", "90 minutes"),
    (r"\b(\d+) and a half\b", r"\1.5"),
    (r"\bevery half( an)? hour\b", "every 30 minutes"),
    (r"\ba couple( of)?\b", "2"),
    (r"^(?:in )?(.+) from now\b", r"in \1"),
    (r"\beveryday\b", "every day"),
    (r"\b(work(ing)? ?|business |week )day", "weekday"),
    (r"\b(fortnightly|every fortnight)\b", "every 2 weeks"),
    (rf"\bevery second (?=(week|day|{_WEEKDAY})\b(?! of))", "every other "),
    (r" (through|thru) ", " to "),
    (r" ?& ?", " and "),
    (rf"\b({_WEEKDAY})/(?={_WEEKDAY}\b)", r"\1, "),
)


def respell(typed: str) -> str:
    """Rewrite a tidied phrase: "tmrw @ half past three" becomes "tomorrow at 3:30"."""
    tens = TENS.replace(" ", "|")
    typed = re.sub(rf"\b(?:({tens})[ -])?({_NUMBER})\b", _in_figures, typed)
    typed = re.sub(r"\b(?:at )?(?:a )?quarter to ([1-9]|1[01])(?!\d)", _quarter_to, typed)
    for pattern, replacement in _REWRITES:
        typed = re.sub(pattern, replacement, typed)
    return typed.strip()


def _in_figures(number: re.Match[str]) -> str:
    return str(sum(NUMBER_WORDS[word] for word in number.groups() if word))


def _quarter_to(hour: re.Match[str]) -> str:
    return f"at {int(hour[1]) - 1 or 12}:45"
