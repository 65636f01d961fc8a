"""What the agent can tell people about Roost's own commands."""

from bot.kernel.dispatch import DEFAULT_GROUP
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.kernel.tools import Arguments, Result, tool
from platforms.content import Command


def summary(roost: Roost) -> str:
    """Every command's name, in as few words as will do for a turn's text."""
    groups: dict[str, list[str]] = {}
    for command in roost.features.commands:
        groups.setdefault(command.spec.group, []).append(command.spec.name)
    lists = "; ".join(f"/{group} {'|'.join(names)}" for group, names in groups.items())
    return f"People (not you) can type: {lists}. Call {read_help.name} before explaining one."


@tool(Arguments)
async def read_help(job: Job, _: Arguments) -> Result:
    """List the commands that people can give Roost, the program that you run in: help on how to
    use and control you."""
    prefix = job.roost.config.command_prefix
    return {
        "commands": [_usage(command.spec) for command in job.roost.features.commands],
        "asText": (
            f"Each also works as a message, which everyone there sees: {prefix}status for "
            f"/{DEFAULT_GROUP} status, {prefix}note show for /note show. Use that form where "
            "slash commands do not work, such as in some threads."
        ),
        "note": "There are no other commands. Only an owner can change the config file.",
    }


def _usage(spec: Command) -> str:
    argument = spec.argument.upper() if spec.required else f"[{spec.argument.upper()}]"
    words = f"{spec.name} {argument}" if spec.argument else spec.name
    return f"/{spec.group} {words}: {spec.description}"
