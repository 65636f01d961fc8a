"""What is wrong with a config, gathered so that one attempt reports all of it."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple


class Problem(NamedTuple):
    key: str
    """A dotted key, a variable or a line; empty when it is the whole file."""
    message: str

    def __str__(self) -> str:
        return f"{self.key}: {self.message}" if self.key else self.message


class ConfigError(Exception):
    """Its text names the file, each key and each fix, holds no secret, and is fit to print."""

    def __init__(self, path: Path | None, problems: Iterable[Problem]) -> None:
        self.path = path
        self.problems = tuple(dict.fromkeys(problems))
        count = "a problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        lines = "".join(f"\n  {problem}" for problem in self.problems)
        super().__init__(f"{path or 'The environment'} has {count}:{lines}")


class Problems(list[Problem]):
    def add(self, key: str, message: str) -> None:
        self.append(Problem(key, message))

    def concern(self, *keys: str) -> bool:
        """Whether one of these keys, or a key below it, is already known to be wrong."""
        return any(f"{problem.key}.".startswith(f"{key}.") for problem in self for key in keys)


def masked(text: str) -> str:
    """Hide whatever in a user's text could be a secret: a long run of letters and digits."""
    return re.sub(
        r"[A-Za-z0-9]{21,}", lambda run: run[0] if run[0].isalpha() else "…", text[:1_000]
    )


def did_you_mean(typed: str, choices: Iterable[str]) -> str | None:
    close = get_close_matches(typed.lower().replace("-", "_"), list(choices), 1, 0.7)
    return f"Did you mean {close[0]}?" if close else None
