"""Finds and calls the handler of a command, a button or a form."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches

from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.kernel.call import EXPIRED, Call, ChatCommand, action, answer
from bot.kernel.feature import Feature
from platforms.content import MAX_OPTIONS, Button, Form, Option, Private, Response, Suggestions

DEFAULT_GROUP = "roost"
COMMAND_ACTION = "command"


def first_word(text: str) -> tuple[str, str]:
    """A command's word in lower case, and what follows it."""
    word, *rest = text.split(None, 1) or [""]
    return word.casefold(), "".join(rest).strip()


def find(features: Feature, group: str, name: str) -> ChatCommand | None:
    matches = (c for c in features.commands if (c.spec.group, c.spec.name) == (group, name))
    return next(matches, None)


def parse(features: Feature, prefix: str, text: str) -> tuple[str, str, str] | None:
    """A text command's group, name and argument. None for an ordinary message."""
    line = text.lstrip().removeprefix(prefix)
    if not text.lstrip().startswith(prefix) or line[:1].isspace():
        return None
    word, rest = first_word(line)
    if find(features, DEFAULT_GROUP, word):
        return DEFAULT_GROUP, word, rest
    if any(each.spec.group == word for each in features.commands):
        return word, *first_word(rest)
    # A lone word that is nearly a command is a slip of the hand, and gets a hint.
    if not rest and _near_miss(features, DEFAULT_GROUP, word, cutoff=0.8):
        return DEFAULT_GROUP, word, rest
    return None


def run_command(call: Call, group: str, name: str) -> Response:
    """Run a command, or the group's first if no name is given. An unknown name gets a hint."""
    features = call.roost.features
    offered = [each for each in features.commands if each.spec.group == group]
    found = find(features, group, name.casefold()) if name else next(iter(offered), None)
    if not found:
        return answer(unknown(call, group, name))
    spec = found.spec
    if spec.required and not call.text and not call.files:
        raise Refusal(f"Something is missing. Use it like this: {usage(call, found)}")
    response = found.handler(call)
    if isinstance(response, Form) and call.public:
        # Only a click or a slash command can open a form.
        key = action(COMMAND_ACTION, group, spec.name, call.text[:40])
        return answer("That needs a form.", Button(response.title, key, "primary"))
    return response


def unknown(call: Call, group: str, name: str) -> str:
    """Say that there is no such command, and which one may have been meant."""
    close = _near_miss(call.roost.features, group, name.casefold(), cutoff=0.6)
    hint = f" Did you mean `{close}`?" if close else ""
    help = call.typed("help") if call.public else "`/roost help`"
    return f"There is no command “{excerpt(name)}”.{hint} {help} lists them."


def _near_miss(features: Feature, group: str, name: str, cutoff: float) -> str | None:
    names = [each.spec.name for each in features.commands if each.spec.group == group]
    return next(iter(get_close_matches(name[:40], names, 1, cutoff)), None)


def run_action(call: Call, key: str) -> Response:
    """Run the handler of a button, menu, form or shortcut."""
    name, _, arguments = key.partition(":")
    if name == COMMAND_ACTION:
        group, name, text = [*arguments.split(":", 2), "", ""][:3]
        return run_command(replace(call, text=call.value or text), group, name)
    if handler := call.roost.features.actions.get(name):
        return handler(replace(call, text=arguments))
    raise Refusal(EXPIRED)


def usable(call: Call, group: str | None = None) -> list[ChatCommand]:
    """The commands to show this caller here, the everyday ones first."""
    commands = (each for each in call.roost.features.commands if group in (None, each.spec.group))
    return [each for each in commands if not each.why_not(call)]


def suggest(call: Call, group: str, name: str) -> Suggestions:
    """The choices for a command's argument or, with no name, for the command itself."""
    if not name:
        specs = (each.spec for each in usable(call, group))
        fitting = (spec for spec in specs if call.text.casefold() in spec.name)
        return Suggestions(tuple(Option(f"{s.name}: {s.description}", s.name) for s in fitting))
    found = find(call.roost.features, group, name)
    options = found.suggest(call) if found and found.suggest else ()
    narrowed = [option for option in options if call.text.casefold() in option.label.casefold()]
    return Suggestions(tuple(narrowed[:MAX_OPTIONS]))


def usage(call: Call, command: ChatCommand) -> str:
    """How to type a command, in the same form, slash or text, that the caller used."""
    spec = command.spec
    if not call.public:
        return call.slash(spec.name, spec.usage.partition(" ")[2], group=spec.group)
    return call.typed(spec.usage if spec.group == DEFAULT_GROUP else f"{spec.group} {spec.usage}")


def listing(call: Call, commands: Iterable[ChatCommand]) -> str:
    return "\n".join(f"- {usage(call, each)} {each.spec.description}" for each in commands)


def refused(refusal: Refusal) -> Private:
    return answer(refusal.message)
