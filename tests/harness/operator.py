"""Running `roost` commands as an operator does."""

import asyncio
import os
from contextlib import chdir
from unittest import mock

import pytest
from typer.testing import CliRunner

from bot.cli import app

one_platform = pytest.mark.parametrize("chat", ["slack"], indirect=True)


async def roost(team, *arguments, code=0, typed=""):
    """Run a command on a thread, which saves the seconds that a process takes to start."""
    team.write_config()
    with (
        chdir(team.folder),
        mock.patch.dict(os.environ, team.env, clear=True),
        mock.patch("logging.basicConfig"),
    ):
        done = await asyncio.to_thread(
            CliRunner().invoke, app, arguments, input=typed, catch_exceptions=False
        )
    assert done.exit_code == code, done.output
    return done.output


def holding(team, word):
    """The files that have this word in any case, as the search index folds it."""
    files = (path for path in (team.folder / "data").rglob("*") if path.is_file())
    return {path.name for path in files if word.lower().encode() in path.read_bytes().lower()}
