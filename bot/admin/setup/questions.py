"""Questions on the terminal, each of which a flag can answer instead."""

import sys
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TypeVar

import typer

from bot.config.problems import masked

T = TypeVar("T")


class Unanswered(Exception):
    """Set-up cannot go on. The message names the flag to give or correct."""


def one_of(choices: Collection[str], typed: str) -> str:
    """The choice that was typed, in any case, or that alone starts so."""
    word = typed.lower().replace(" ", "-")
    matches = [word] if word in choices else [each for each in choices if each.startswith(word)]
    if len(matches) != 1:
        raise ValueError(f'"{masked(typed)}" is not one of {", ".join(choices)}.')
    return matches[0]


class Questions:
    def __init__(self, *, interactive: bool) -> None:
        self.interactive = interactive
        """False takes every default. So does the end of piped input."""

    def ask(
        self,
        question: str,
        flag: str,
        read: Callable[[str], T],
        *,
        given: str | None = None,
        default: str | None = None,
        hidden: bool = False,
    ) -> T:
        """Return what `read` makes of the flag's value, of a typed answer or of the default.

        `read` raises `ValueError`, with the fix, for an answer that will not do.
        """
        while given is None and (typed := self._prompt(question, default, hidden)) is not None:
            try:
                return read(typed.strip())
            except ValueError as error:
                typer.secho(error, fg="red")
        answer = default if given is None else given
        if answer is None:
            raise Unanswered(f"{question} Answer this, or give {flag}.")
        try:
            return read(answer.strip())
        except ValueError as error:
            raise Unanswered(f"{flag}: {error}") from None

    def choose(
        self, question: str, flag: str, choices: Sequence[str], given: str | None, default: str
    ) -> str:
        question = f"{question} ({', '.join(choices)})"
        return self.ask(question, flag, partial(one_of, choices), given=given, default=default)

    def confirm(self, question: str, *, default: bool) -> bool:
        """Ask yes or no. When nobody is there to answer, it is no, whatever the default."""
        answer = self.choose(question, "", ("yes", "no"), None, "yes" if default else "no")
        return self.interactive and answer == "yes"

    def _prompt(self, question: str, default: str | None, hidden: bool) -> str | None:
        if not self.interactive:
            return None
        at_terminal = sys.stdin.isatty()
        try:
            typed: str = typer.prompt(
                question,
                default=default,
                hide_input=hidden and at_terminal,
                show_default=bool(default),
                prompt_suffix=" ",
            )
        except typer.Abort as abort:
            if at_terminal or isinstance(abort.__context__, KeyboardInterrupt):
                raise
            self.interactive = False
            typer.echo()
            return None
        if not at_terminal:
            typer.echo()
        return typed
