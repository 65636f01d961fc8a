"""The list of platforms. To add one, give it a folder with a spec, and add that to `SPECS`."""

from typing import Any

from platforms.discord.spec import DiscordSpec
from platforms.ids import PersonId
from platforms.slack.spec import SlackSpec
from platforms.spec import LocalSpec, PlatformSpec, Secret, ServiceSpec
from platforms.terminal.spec import TerminalSpec

LOCAL: LocalSpec = TerminalSpec()
"""Where `roost chat` talks, and where an agent with no home channel lives."""

SPECS: list[PlatformSpec] = [
    SlackSpec(),
    DiscordSpec(),
    LOCAL,
]


def spec_of(platform: str) -> PlatformSpec:
    return {spec.name: spec for spec in SPECS}[platform]


def services() -> dict[str, ServiceSpec[Any]]:
    """The platforms that a config can name, by name."""
    return {spec.name: spec for spec in SPECS if isinstance(spec, ServiceSpec)}


def sole_users() -> list[PersonId]:
    """The user of each platform that has only one."""
    return [PersonId.of(spec.name, spec.sole_user) for spec in SPECS if spec.sole_user]


def example_person() -> str:
    """A person's ID to show in help and errors."""
    first = next(iter(services().values()))
    return PersonId.of(first.name, first.person_ids.example)


def service_titles() -> str:
    """The services in a phrase, such as "Slack or Discord"."""
    return " or ".join(spec.title for spec in services().values())


def service_secrets() -> dict[str, Secret]:
    """The secrets of every service, by variable."""
    return {secret.variable: secret for spec in services().values() for secret in spec.secrets}
