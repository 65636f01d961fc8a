"""Versions, help, the Dockerfile's steps, and an upgrade as the manual describes it."""

import asyncio
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bot import cli
from tests.harness.team import on_slack
from tests.release.old_team import OldTeam

PROJECT = Path(__file__).parents[2]
VERSION = f"Roost {tomllib.loads((PROJECT / 'pyproject.toml').read_text())['project']['version']}"
DOCKERFILE = (PROJECT / "Dockerfile").read_text().replace("\\\n", "")
RELEASED_SCOPES = {
    *("canvases:read", "canvases:write", "channels:history", "channels:read", "chat:write"),
    *("commands", "files:read", "files:write", "groups:history", "groups:read", "im:history"),
    *("im:read", "im:write", "pins:write", "reactions:read", "reactions:write", "users:read"),
}


def test_the_version_is_shown_and_no_switch_shows_a_type():
    assert CliRunner().invoke(cli.app, ["--version"]).stdout == f"{VERSION}\n"
    for command in ([], *([each.__name__] for each in cli.COMMANDS)):
        shown = CliRunner().invoke(cli.app, [*command, "--help"]).stdout
        assert "--help" in shown and "<bool>" not in shown


@on_slack
@pytest.mark.sqlite
async def test_an_upgrade_works_before_its_new_scopes_are_granted(team, chat):
    OldTeam(team).use_folder()
    manifest = json.loads((await team.cli("manifest")).out)
    new_scopes = set(manifest["oauth_config"]["scopes"]["bot"]) - RELEASED_SCOPES
    upgrading = (PROJECT / "CHANGELOG.md").read_text()
    assert [scope for scope in new_scopes if f"`{scope}`" not in upgrading] == []
    chat.scopes = set(RELEASED_SCOPES)
    team.add_agent("ivy", chat.add_channel("wall"))

    assert (await team.cli("backup", "before.zip")).code == 0
    await team.start_process()
    await team.say("Still there?")
    assert "Moss" in (await team.post("Re: Still there?")).text
    assert VERSION in (await team.slash("/roost status")).text
    checked = await team.cli("doctor")
    assert checked.code == 0, checked
    assert VERSION in checked.out and all(scope in checked.out for scope in new_scopes)

    beside = await team.cli("chat")
    assert beside.code == 1 and "Send the bot a DM instead" in beside.err


def install_as_the_dockerfile_does(uv, folder):
    source = folder / "source"
    source.mkdir()
    allowed = (PROJECT / ".dockerignore").read_text().split()
    for line in re.findall(r"(?m)^COPY (?!--from)(.+)", DOCKERFILE):
        *names, target = line.split()
        for name in names:
            assert f"!{name}" in allowed
            copy = shutil.copytree if (PROJECT / name).is_dir() else shutil.copy
            copy(PROJECT / name, source / target)
    [step] = re.findall(r"(?m)^RUN uv (.+)", DOCKERFILE)
    env = os.environ | {"UV_PROJECT_ENVIRONMENT": str(folder / "opt"), "UV_PYTHON": sys.executable}
    env.pop("VIRTUAL_ENV", None)
    subprocess.run([uv, *shlex.split(step), "-q"], cwd=source, env=env, check=True)
    shutil.rmtree(source)
    return folder / "opt/bin"


@on_slack
async def test_the_dockerfiles_steps_give_a_roost_that_passes_its_health_check(team, tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv:
        pytest.skip("uv is not on the PATH. `make test` provides it.")
    programs = await asyncio.to_thread(install_as_the_dockerfile_does, uv, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    check = re.search(r"(?m)^HEALTHCHECK .*CMD (.+)", DOCKERFILE)[1].replace(":8080", f":{port}")
    program, *arguments = json.loads(check)

    async def is_healthy():
        quiet = subprocess.DEVNULL
        process = await asyncio.create_subprocess_exec(programs / program, *arguments, stderr=quiet)
        return await process.wait() == 0

    assert not await is_healthy()
    team.config["server"] = {"listen": f"127.0.0.1:{port}"}
    team.program = [programs / "roost"]
    await team.start_process()
    assert (await team.ask("In a box?")).text == "Re: In a box?"
    assert await is_healthy()
