"""What Roost knows of a platform without connecting to it.

A spec is read by the config, by `roost init` and by workers, so its module must not import an SDK.
Its methods import one when they are called.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from types import MappingProxyType
from typing import Any, Generic, TypeVar

from platforms.config import Table
from platforms.content import Command, Shortcut
from platforms.protocol import Limits, Platform
from platforms.setup import Inspector

T = TypeVar("T", bound=Table)


@dataclass(frozen=True)
class Secret:
    """A value that a service needs from the environment."""

    variable: str
    source: str
    """Where a person finds it. Completes "Copy it from ..."."""
    prefix: str = ""
    """What every valid value starts with."""
    pattern: str = ""
    """A regular expression that recognises one, so that config.toml can refuse to hold it."""
    chosen_by: str = ""
    """The key in the service's table that decides whether it is needed, if one does."""


@dataclass(frozen=True)
class IdSyntax:
    """How a service writes the ID of a channel, or of a person."""

    pattern: str
    """A regular expression for the whole native ID, with no capturing group."""
    example: str
    source: str
    """Where a person finds one, such as "in Slack: profile, Copy member ID"."""


@dataclass(frozen=True)
class ChatApp:
    """What the bot's app on a service must offer."""

    name: str
    commands: Sequence[Command]
    shortcuts: Sequence[Shortcut]


class PlatformSpec:
    """A platform's name and capabilities. The bot tests the capabilities, and never the name."""

    name: str
    """Lower case. It starts each ID, and names the platform's table in the config."""
    limits: Limits
    has_history = True
    """Whether past messages can be read again. If so, `Platform.history_reader` is set."""
    replies_in_threads = True
    """Whether an answer may open a thread under its question, as `reply_in` can ask."""
    threads_outlive_root = False
    """Whether a thread stays when the message that it hangs from is deleted."""
    hides_after: timedelta | None = None
    """The age from which a plan may hide messages that nobody has deleted."""
    invites_bots = False
    """Whether a bot is added to each channel, and does not see all of them from the start."""
    sole_user: str | None = None
    """The native ID of its only user, if it has just one.

    That person owns every agent, sees all that is posted there, and always addresses the agent.
    """
    is_local = False
    """Whether it lives in one process, which then must execute its runs and serves no HTTP."""

    @property
    def title(self) -> str:
        """The name as people write it."""
        return self.name.title()

    def slash_form(self, command: Command, commands: Sequence[Command]) -> str:
        """What a person types to use one of these commands, such as "/roost stop"."""
        return f"/{command.group} {command.name}"


class LocalSpec(PlatformSpec, ABC):
    """The platform that needs no config. Each agent has one channel there, named by its key."""

    is_local = True
    sole_user: str

    @abstractmethod
    def open(
        self, channel: str, bot_name: str, until_idle: Callable[[], Awaitable[None]]
    ) -> Platform:
        """Build the adapter. `until_idle` returns once the bot has nothing more to do or post."""


class ServiceSpec(PlatformSpec, ABC, Generic[T]):
    """A chat service that agents name in the config. `T` is the model of its table there."""

    table: type[T]
    """Every key has a default, since the table may be left out."""
    secrets: Sequence[Secret]
    """All that it may need. Each is kept out of posts and logs, and is a flag of `roost init`."""
    addresses: Mapping[str, str] = MappingProxyType({})
    """The table's keys that hold a server's URL, with help for their flags of `roost init`."""
    questions: Mapping[str, str] = MappingProxyType({})
    """The table's keys that are true or false, and that `roost init` asks about, by key."""
    channel_ids: IdSyntax
    person_ids: IdSyntax
    role_ids: IdSyntax | None = None
    """None where there are no roles. The syntax leaves out the `role:` in front."""
    unlisted_channel_fix: str
    """What to do when a channel is not among those that the bot can see."""
    has_manifest = False
    """Whether its apps can be made from a file. If so, it implements `manifest`."""

    def respell_id(self, typed: str) -> str:
        """Correct what is harmless in a native ID that a person typed, such as its case."""
        return typed

    def needed_secrets(self, table: T) -> Mapping[str, str]:
        """The variables that these settings need, each with the reason, in the order to ask."""
        return {secret.variable: f"an agent uses {self.title}" for secret in self.secrets}

    def key_needing_server(self, table: T) -> str | None:
        """The key whose value makes the service call Roost over HTTP, if one does."""
        return None

    @abstractmethod
    def connect(self, table: T, env: Mapping[str, str]) -> Platform:
        """Build the adapter, without I/O. `env` holds the needed secrets."""

    @abstractmethod
    def inspector(self, table: T, env: Mapping[str, str]) -> Inspector:
        """Build what `roost init` and `roost doctor` check the service with."""

    @abstractmethod
    def setup_steps(self, table: T, app: ChatApp) -> str:
        """Tell a person how to make the app, up to having its secrets."""

    def manifest(self, table: T, app: ChatApp, request_url: str | None) -> dict[str, Any]:
        """Describe the app as the service imports it. With `request_url`, it calls that URL."""
        raise NotImplementedError(f"{self.title} has no manifests.")
