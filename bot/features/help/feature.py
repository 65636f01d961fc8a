"""`help`: the commands that its caller can use here, on one screen, and more on any one."""

from bot.base.wording import literal
from bot.config import Config
from bot.kernel import dispatch
from bot.kernel.call import Call, ChatCommand, answer, command
from bot.kernel.dispatch import DEFAULT_GROUP
from bot.kernel.feature import Feature
from platforms.content import Option, Response

TOPICS = {
    "This conversation": "retry queue approve decline mute unmute agent",
    "What it knows": "threads feedback soul memory reflect skills",
    "How it works": "model effort mode runtime tools connect workdir worktree work machine",
    "Running it": "status usage dashboard channels reload block unblock token",
}
"""The heading of each `/roost` command that is not an everyday one. Any other goes under More."""


def build(config: Config) -> Feature:
    return Feature(commands=(help,))


def _topics(call: Call) -> list[Option]:
    names = map(_name_of, dispatch.usable(call))
    return [Option(name, name) for name in names]


@command("help", "List the commands, or explain one", "command", everyday=True, suggest=_topics)
def help(call: Call) -> Response:
    typed = call.text.strip().removeprefix("/").removeprefix(call.roost.config.command_prefix)
    word, rest = dispatch.first_word(typed)
    if not word:
        return answer(_overview(call))
    features = call.roost.features
    group, name = DEFAULT_GROUP, word
    if any(each.spec.group == word for each in features.commands):
        group, name = word, dispatch.first_word(rest)[0]
    if not name:
        first = next(each for each in features.commands if each.spec.group == group)
        return answer(
            dispatch.listing(call, dispatch.usable(call, group)) or _explained(call, first)
        )
    # `help todo` means `/note todo`, as no other group has that name.
    namesakes = (each for each in features.commands if each.spec.name == name)
    found = dispatch.find(features, group, name) or next(namesakes, None)
    return answer(_explained(call, found) if found else dispatch.unknown(call, group, name))


def _name_of(command: ChatCommand) -> str:
    spec = command.spec
    return spec.name if spec.group == DEFAULT_GROUP else f"{spec.group} {spec.name}"


def _overview(call: Call) -> str:
    topic_of = {name: topic for topic, names in TOPICS.items() for name in names.split()}
    rows: dict[str, list[str]] = {topic: [] for topic in TOPICS}
    commands = [each for each in dispatch.usable(call) if each.spec.name != help.spec.name]
    for spec in (each.spec for each in commands if not each.spec.everyday):
        if spec.group != DEFAULT_GROUP:
            rows.setdefault(f"The {spec.group}, after {_spelled(call, spec.group)}", []).append(
                spec.name
            )
        else:
            rows.setdefault(topic_of.get(spec.name, "More"), []).append(spec.name)
    lines = [f"**{topic}:** {', '.join(names)}" for topic, names in rows.items() if names]
    intro = (
        f"Write to **{literal(call.agent.name)}** here, or reply in a thread for a side "
        "conversation. Reactions are feedback."
    )
    outro = f"{dispatch.usage(call, help)} explains one, and how to type it. " + (
        f"As {call.slash('search')}, a command answers you alone."
        if call.public
        else f"Where slash commands do not work, write {call.typed('search')}."
    )
    everyday = dispatch.listing(call, (each for each in commands if each.spec.everyday))
    return "\n\n".join([intro, everyday, "\n".join(lines), outro])


def _spelled(call: Call, group: str) -> str:
    return f"{call.roost.config.command_prefix if call.public else '/'}{group}"


def _explained(call: Call, command: ChatCommand) -> str:
    spec = command.spec
    lines = [f"{dispatch.usage(call, command)} {spec.description}."]
    if reason := command.why_not(call):
        return f"{lines[0]} {reason}"
    if spec.argument and not spec.required:
        lines.append(f"{spec.argument.upper()} may be left out.")
    if spec.takes_file:
        lines.append("It takes an attached file.")
    if call.public:
        slash = call.slash(spec.name, group=spec.group)
        lines.append(f"{slash} does the same, and answers you alone.")
    else:
        lines.append(f"{call.typed(_name_of(command))} does the same, and answers in the open.")
    return " ".join(lines)
