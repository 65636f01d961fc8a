"""Stopping on time, and what the next start makes of the work that was left."""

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


async def test_a_message_that_waits_for_a_removed_agent_gets_a_notice(team, chat):
    shed = chat.add_channel("shed")
    team.add_agent("fern", shed)
    await team.start()
    await team.busy(shed)
    waiting = await team.say("And then?", shed)
    await chat.until(lambda: waiting.reactions)
    await team.stop()

    del team.config["agents"]["fern"]
    await team.start()
    notice = await team.post("its agent has been removed", shed)
    await chat.until(lambda: not waiting.reactions)
    assert not notice.buttons
