"""A stop has one deadline, whatever it is waiting for."""

import sqlite3
import sys
from contextlib import closing

import pytest

from tests.harness.team import on_slack

IMPATIENT = "from bot.cli import main, serving; serving.STOP_SECONDS = 0.5; main()"


@on_slack
@pytest.mark.sqlite
async def test_a_locked_database_does_not_keep_roost_from_stopping(team, chat):
    team.program = [sys.executable, "-c", IMPATIENT]
    await team.start_process()
    hold = await team.busy()
    with closing(sqlite3.connect(team.folder / "data/roost.db", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        hold.release()
        team.process.terminate()
        assert await team.process.wait() == 1
    await chat.until(lambda: "so Roost ends here" in team.log and not chat.connections)

    team.process = None
    await team.start()
    await team.post("Roost stopped before this finished", button="Retry")
