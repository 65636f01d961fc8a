"""What set-up knows of each chat service. An SDK is imported only when its service is used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bot.app import wiring
from bot.config import Config
from platforms.setup import Inspector


@dataclass(frozen=True)
class Service:
    inspector: Callable[[Config], Inspector]
    secrets: Callable[[Config], tuple[str, ...]]
    """The variables that it needs."""
    steps: Callable[[Config, str], str]
    """How to make an app with this name, up to having its secrets."""
    finding_channels: str
    """What to do when a channel is not on the list."""


def slack_manifest(config: Config, name: str, request_url: str | None = None) -> dict[str, Any]:
    from platforms.slack.setup import manifest

    features = wiring.features(config)
    commands = [command.spec for command in features.commands]
    return manifest(commands, features.shortcuts, name=name, request_url=request_url)


def _slack_inspector(config: Config) -> Inspector:
    from platforms.slack.setup import SlackInspector

    return SlackInspector(**wiring.slack_options(config))


def _slack_secrets(config: Config) -> tuple[str, ...]:
    over_http = config.slack.transport == "http"
    return ("SLACK_SIGNING_SECRET" if over_http else "SLACK_APP_TOKEN", "SLACK_BOT_TOKEN")


def _slack_steps(config: Config, name: str) -> str:
    from platforms.slack.setup import creation_link

    if config.slack.transport == "http":
        first = "Make the app from the output of `roost manifest --request-url URL`."
        second = "Under Basic Information, find the Signing Secret."
    else:
        link = creation_link(slack_manifest(config, name))
        first = f"Open this link, pick your workspace and create the app:\n\n{link}\n"
        second = "Under Basic Information, App-Level Tokens, make one with connections:write."
    return f"1. {first}\n2. {second}\n3. Under OAuth & Permissions, install the app."


def _discord_inspector(config: Config) -> Inspector:
    from platforms.discord.setup import DiscordInspector

    return DiscordInspector(config.env["DISCORD_TOKEN"], config.discord.api_url)


def _discord_steps(config: Config, name: str) -> str:
    return (
        f"1. At https://discord.com/developers/applications, make a New Application named {name}.\n"
        "2. Under Bot, turn on Message Content Intent and save.\n"
        "3. On the same page, choose Reset Token."
    )


SERVICES = {
    "slack": Service(
        _slack_inspector,
        _slack_secrets,
        _slack_steps,
        "If it is private, type /invite there and pick the bot.",
    ),
    "discord": Service(
        _discord_inspector,
        lambda config: ("DISCORD_TOKEN",),
        _discord_steps,
        "If it is private, add the bot's role in Edit Channel > Permissions.",
    ),
}
