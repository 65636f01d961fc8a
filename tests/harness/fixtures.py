import logging
import shutil

import pytest

from bot.features.notes.mirrors.mirroring import Mirrors
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.features.machines.rig import TeamLaptop
from tests.harness import forks
from tests.harness.clock import PushableClock
from tests.harness.team import Team

FAKES = {"slack": FakeSlack, "discord": FakeDiscord}


@pytest.fixture
def clock():
    return PushableClock()


@pytest.fixture(params=FAKES)
async def chat(request, clock):
    async with FAKES[request.param](now=clock.timestamp) as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
async def model():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
def paced(team, monkeypatch):
    """Counts the note's mirrors that are at work, for `in_time`."""
    step, team.mirroring = Mirrors._step, 0

    async def counted(*arguments):
        team.mirroring += 1
        try:
            return await step(*arguments)
        finally:
            team.mirroring -= 1
            team.chat.changed()

    monkeypatch.setattr(Mirrors, "_step", counted)


@pytest.fixture(scope="session")
def fork_roost(tmp_path_factory):
    with forks.launcher(tmp_path_factory.mktemp("launcher")) as fork:
        yield fork


@pytest.fixture
async def team(chat, model, clock, tmp_path, empty_data, database_url, caplog, request):
    team = Team(chat, model, clock, tmp_path)
    if not request.node.get_closest_marker("fresh_processes"):
        team.fork = request.getfixturevalue("fork_roost")
    # Scenarios must pass on a busy machine. The adapters' own tests keep the real three seconds.
    chat.ack_seconds = 10
    if database_url:
        team.config["database_url"] = database_url
    else:
        shutil.copytree(empty_data, tmp_path / "data")
    try:
        yield team
    finally:
        await team.close()
        print(team.log)
    if request.node.get_closest_marker("faults_logged"):
        return
    crashes = [r for r in caplog.get_records("call") if r.exc_info and r.levelno >= logging.ERROR]
    assert not crashes
    assert "Traceback" not in team.log


@pytest.fixture
async def laptop(team):
    async with FakeModel() as model:
        laptop = TeamLaptop(team, model)
        yield laptop
        await laptop.stop()
