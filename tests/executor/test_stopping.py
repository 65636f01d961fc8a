import pytest

from tests.harness.team import on_slack


@pytest.mark.sqlite
@on_slack
async def test_a_database_that_cannot_be_written_does_not_keep_roost_from_stopping(team, caplog):
    await team.start()
    hold = await team.busy(partial="Half")
    await team.post("Half", button="Stop")
    read_only = "PRAGMA query_only=ON"
    await team.roost.db.write(lambda tx: tx.connection().exec_driver_sql(read_only).close())
    hold.release()
    await team.stop()
    assert "The database cannot be written" in caplog.text
    await team.start()
    await team.post("has not run it again", button="Retry")
