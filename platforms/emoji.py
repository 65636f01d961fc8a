"""Gives each emoji one spelling: fully qualified Unicode, or `:name:` for a custom one."""

import re
from functools import cache
from typing import NamedTuple

_SELECTORS = dict.fromkeys((0xFE0E, 0xFE0F))
_NAME = re.compile(r":([\w+'-]+(?:::skin-tone-[2-6](?:-[2-6])?)?):")
_TONES = {"1F3FB": "2", "1F3FC": "3", "1F3FD": "4", "1F3FE": "5", "1F3FF": "6"}


class _Index(NamedTuple):
    emoji: dict[str, str]
    """By every name and alias."""
    names: dict[str, str]
    """By the emoji without its variation selectors."""
    loosely: dict[str, str]
    """By the `_letters` of every name, Unicode's included."""


@cache
def _index() -> _Index:
    """Index every emoji and its skin tones. The data is large, so it loads at first use."""
    from emoji_data_python import emoji_data

    index = _Index({}, {}, {})
    for entry in emoji_data:
        forms = {"": entry.char}
        for codes, toned in entry.skin_variations.items():
            # Two people with the same tone are named by that tone once.
            tones = dict.fromkeys(_TONES[code] for code in codes.split("-"))
            forms["::skin-tone-" + "-".join(tones)] = toned.char
        for suffix, emoji in forms.items():
            index.names[emoji.translate(_SELECTORS)] = entry.short_name + suffix
            index.emoji.update((name + suffix, emoji) for name in entry.short_names)
        index.loosely.setdefault(_letters(entry.name or entry.short_name), entry.char)
        index.loosely.update((_letters(name), entry.char) for name in entry.short_names)
    return index


def _letters(name: str) -> str:
    return re.sub(r"[\s:_]|(?<=\w)-", "", name).casefold()


def from_name(slack_name: str) -> str:
    """The emoji for a name such as `thumbsup` or `+1::skin-tone-3`. Unknown names are custom."""
    return _index().emoji.get(slack_name, f":{slack_name}:")


def to_name(emoji: str) -> str:
    """The name that Slack knows an emoji by, without its outer colons."""
    return _index().names.get(emoji.translate(_SELECTORS), emoji.strip(":"))


def qualified(emoji: str) -> str | None:
    """The one spelling of an emoji or `:name:`. None for anything but exactly one emoji."""
    emoji = emoji.strip()
    if named := _NAME.fullmatch(emoji):
        return from_name(named[1])
    name = _index().names.get(emoji.translate(_SELECTORS))
    return from_name(name) if name else None


def meant(written: str) -> str | None:
    """Like `qualified`, but also for a loose name, such as `:thumbs_up:` or `Thumbs up`."""
    exact = qualified(written)
    if exact and not exact.startswith(":"):
        return exact
    return _index().loosely.get(_letters(written), exact)
