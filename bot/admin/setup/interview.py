"""What every part of `roost init` works with: the flags, the questions and the files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import typer

from bot.admin.setup import report
from bot.admin.setup.draft import Draft
from bot.admin.setup.questions import Questions
from bot.base.redaction import Redactor
from bot.config import AgentConfig, ConfigError
from bot.config.secrets import SOURCES, token_fault
from platforms.setup import Finding


def flag_for(variable: str) -> str:
    return f"--{variable.lower().replace('_', '-')}" if variable in SOURCES else "--api-key"


@dataclass(frozen=True)
class Flags:
    """Answers given on the command line. Names may start with `slack:` or `discord:`."""

    name: str | None = None
    purpose: str | None = None
    platforms: Sequence[str] = ()
    channels: Sequence[str] = ()
    busy_channels: Sequence[str] = ()
    owners: Sequence[str] = ()
    runtime: str | None = None
    provider: str | None = None
    base_url: str | None = None
    model: str | None = None
    secrets: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    """By flag."""


@dataclass(frozen=True)
class Interview:
    flags: Flags
    questions: Questions
    draft: Draft
    key: str
    """The agent's."""

    @property
    def agent(self) -> AgentConfig:
        return self.draft.config().agents[self.key]

    def set(self, setting: str, value: object, comment: str = "") -> None:
        self.draft.set("agents", self.key, setting, to=value, comment=comment)

    def accept(self, setting: str, typed: str) -> None:
        """Set it, or raise `ValueError` with what the config finds wrong with it."""
        self.set(setting, typed or None)
        try:
            self.draft.config()
        except ConfigError as error:
            at = f"agents.{self.key}.{setting}"
            if faults := [problem.message for problem in error.problems if problem.key == at]:
                raise ValueError(" ".join(faults)) from None

    def has_secret(self, variable: str) -> bool:
        return bool(
            variable in self.draft.config().env or self.flags.secrets.get(flag_for(variable))
        )

    def ask_secret(self, variable: str, *, again: bool, unless: str = "") -> bool:
        """Whether there is one now. With `unless`, which says when, it may be left out."""

        flag = flag_for(variable)

        def read(typed: str) -> str:
            value = typed.removeprefix(f"{variable}=").strip("\"'")
            if not value and not unless:
                raise ValueError("This is empty. Paste the whole value.")
            if value and (fault := token_fault(variable, value)):
                raise ValueError(fault)
            return value

        known = None if again else self.draft.config().env.get(variable)
        given = None if again else self.flags.secrets.get(flag)
        if known and given is None and not token_fault(variable, known):
            typer.echo(f"Using the {variable} that is already set.")
            given = known
        self.draft.secrets[variable] = self.questions.ask(
            f"Paste {variable}{f', or nothing {unless}' if unless else ''}:",
            flag,
            read,
            given=given,
            default="" if unless else None,
            hidden=True,
        )
        return bool(self.draft.secrets[variable])

    def keep_secret(self, variable: str) -> None:
        value = self.draft.secrets[variable]
        if self.draft.keep_secret(variable):
            typer.echo(f"Saved {variable} in {self.draft.env_file}.")
        if self.draft.environ.get(variable, "").strip() not in ("", value):
            detail = "The environment has another value, which would win."
            self.show([Finding(variable, True, detail, f"Run `unset {variable}` before Roost.")])

    def show(self, findings: Iterable[Finding]) -> None:
        report.show(findings, Redactor(self.draft.config().secrets))
