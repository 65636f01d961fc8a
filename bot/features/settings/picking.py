"""What the settings commands share: reading a choice, offering some, and confirming one."""

from collections.abc import Iterable, Sequence

from bot.base.wording import literal
from bot.kernel.call import Call, action, answer
from bot.kernel.choices import Choices, choices_for
from bot.kernel.dispatch import COMMAND_ACTION, DEFAULT_GROUP
from platforms.content import MAX_OPTIONS, Menu, Option, Post, Private
from store import runs

DEFAULT = "default"
MAX_VALUE = 75
QUOTES = "`'\"“”‘’"


def current(call: Call) -> Choices:
    return choices_for(call.agent, call.conversation)


def unquoted(text: str) -> str:
    return text.strip().strip(QUOTES).strip()


def picked(call: Call, names: Iterable[str]) -> str:
    """What was typed or picked, in the spelling of `names` if it is one of them."""
    text, known = unquoted(call.text), [*names, DEFAULT]
    exact = (name for name in known if text in (name, _value(name)))
    alike = (name for name in known if text.casefold() == name.casefold())
    return next(exact, None) or next(alike, text)


def options(names: Iterable[str]) -> list[Option]:
    return [Option(_value(name), _value(name)) for name in dict.fromkeys(names)]


def picker(call: Call, setting: str, text: str, offered: Sequence[Option]) -> Private:
    """Answer with a menu whose options run the setting's command."""
    if len(offered) > MAX_OPTIONS:
        text += (
            f"\n\nThe menu cannot hold them all. For another, use {call.typed(f'{setting} NAME')}."
        )
    key = action(COMMAND_ACTION, DEFAULT_GROUP, setting)
    menu = Menu(f"Choose {setting}", key, tuple(offered[:MAX_OPTIONS]))
    return Private(Post(text, menus=(menu,) if offered else ()))


def changed(call: Call, text: str) -> Private:
    """Confirm a change, and say so if a run under way is not affected by it."""
    busy = runs.active(call.tx, call.conversation.id)
    return answer(f"{text} The run under way keeps its settings." if busy else text)


def bold(name: str | None, otherwise: str = "") -> str:
    return f"**{literal(name)}**" if name else otherwise


def _value(name: str) -> str:
    """Shorten a name to fit an option. The end is kept, since long paths differ there."""
    return name if len(name) <= MAX_VALUE else f"…{name[1 - MAX_VALUE :]}"
