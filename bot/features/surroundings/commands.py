"""What the agent can tell people about Roost's own commands."""

from bot.kernel.dispatch import DEFAULT_GROUP
from bot.kernel.job import Job
from bot.kernel.roost import Roost
from bot.kernel.tools import Arguments, Result, Situation, tool
from platforms.content import Command
from platforms.registry import spec_of
from store.engine.transaction import Transaction


def summary(roost: Roost, tx: Transaction, situation: Situation) -> str:
    return f"People can give you slash commands. Call {read_help.name} before naming one."


@tool(Arguments)
async def read_help(job: Job, _: Arguments) -> Result:
    """List the commands that people can give Roost, the program that you run in: help on how to
    use and control you."""
    prefix = job.roost.config.command_prefix
    return {
        "commands": [_usage(job, c.spec) for c in job.roost.features.commands if c.spec.offered],
        "asText": (
            f"Each also works as a message, which everyone there sees: {prefix}status for "
            f"/{DEFAULT_GROUP} status, {prefix}note show for /note show. Use that form where "
            "slash commands do not work, such as in some threads."
        ),
        "note": "There are no other commands. Only an owner can change the config file.",
    }


def _usage(job: Job, spec: Command) -> str:
    argument = spec.argument.upper() if spec.required else f"[{spec.argument.upper()}]"
    form = _slash_form(job.roost, job.conversation.platform, spec)
    words = f"{form} {argument}" if spec.argument else form
    return f"{words}: {spec.description}"


def _slash_form(roost: Roost, platform: str, spec: Command) -> str:
    return spec_of(platform).slash_form(spec, [each.spec for each in roost.features.commands])
