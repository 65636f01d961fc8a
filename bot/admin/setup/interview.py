"""What every part of `roost init` works with: the flags, the questions and the files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import typer

from bot.admin.setup import report
from bot.admin.setup.config_files import ConfigFiles
from bot.admin.setup.questions import Questions
from bot.base.redaction import Redactor
from bot.config import AgentConfig, ConfigError
from bot.config.secrets import token_fault
from platforms.registry import service_secrets
from platforms.setup import Finding


def flag_for(variable: str) -> str:
    """The flag that gives this secret. Any that is not a chat service's is the model's key."""
    if variable in service_secrets():
        return f"--{variable.lower().replace('_', '-')}"
    return "--api-key"


@dataclass(frozen=True)
class Flags:
    """Answers given on the command line. A name may start with its platform and a colon."""

    name: str | None = None
    purpose: str | None = None
    platforms: Sequence[str] = ()
    channels: Sequence[str] = ()
    busy_channels: Sequence[str] = ()
    owners: Sequence[str] = ()
    audience: str | None = None
    answers_in: str | None = None
    dms: str | None = None
    timezone: str | None = None
    runtime: str | None = None
    provider: str | None = None
    base_url: str | None = None
    model: str | None = None
    search: bool | None = None
    api_key: str | None = field(default=None, repr=False)
    service_secrets: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    """By variable."""

    def secret(self, variable: str) -> str | None:
        """What was given with `flag_for(variable)`."""
        return self.service_secrets.get(variable) if variable in service_secrets() else self.api_key


@dataclass(frozen=True)
class Interview:
    flags: Flags
    questions: Questions
    files: ConfigFiles
    key: str
    """The key of the agent that is being set up."""

    @property
    def agent(self) -> AgentConfig:
        return self.files.config().agents[self.key]

    def set(self, setting: str, value: object, comment: str = "") -> None:
        self.files.set("agents", self.key, setting, to=value, comment=comment)

    def accept(self, setting: str, typed: str) -> None:
        """Set it, or raise `ValueError` with what the config finds wrong with it."""
        self.set(setting, typed or None)
        try:
            self.files.config()
        except ConfigError as error:
            at = f"agents.{self.key}.{setting}"
            if faults := [problem.message for problem in error.problems if problem.key == at]:
                raise ValueError(" ".join(faults)) from None

    def has_secret(self, variable: str) -> bool:
        return bool(variable in self.files.config().env or self.flags.secret(variable))

    def ask_secret(self, variable: str, *, again: bool, unless: str = "") -> bool:
        """Ask for a secret, and return whether there is one now.

        With `again`, a value that is already known is not used. With `unless`, which says when,
        the person may leave it out.
        """
        flag = flag_for(variable)

        def read(typed: str) -> str:
            value = typed.removeprefix(f"{variable}=").strip("\"'")
            if not value and not unless:
                raise ValueError("This is empty. Paste the whole value.")
            if value and (fault := token_fault(variable, value)):
                raise ValueError(fault)
            return value

        known = None if again else self.files.config().env.get(variable)
        given = None if again else self.flags.secret(variable)
        if known and given is None and not token_fault(variable, known):
            typer.echo(f"Using the {variable} that is already set.")
            given = known
        self.files.secrets[variable] = self.questions.ask(
            f"Paste {variable}{f', or nothing {unless}' if unless else ''}:",
            flag,
            read,
            given=given,
            default="" if unless else None,
            hidden=True,
        )
        return bool(self.files.secrets[variable])

    def keep_secret(self, variable: str) -> None:
        value = self.files.secrets[variable]
        if self.files.keep_secret(variable):
            typer.echo(f"Saved {variable} in {self.files.env_file}.")
        if self.files.environ.get(variable, "").strip() not in ("", value):
            detail = "The environment has another value, which would win."
            self.show([Finding(variable, True, detail, f"Run `unset {variable}` before Roost.")])

    def show(self, findings: Iterable[Finding]) -> None:
        report.show(findings, Redactor(self.files.config().secrets))
