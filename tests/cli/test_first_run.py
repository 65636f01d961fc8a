"""The `roost` command as a newcomer meets it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.team import ROOST, on_discord, on_slack

PROJECT = Path(__file__).parents[2]

pytestmark = pytest.mark.fresh_processes


def chat_with(program, folder, *lines):
    env = {"HOME": str(folder), "PATH": os.defpath, "LANG": "C.UTF-8"}
    typed = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(
        [program, "run"], input=typed, cwd=folder, env=env, text=True, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_with_nothing_set_up_a_guide_answers_and_the_note_lasts(tmp_path):
    first = chat_with(ROOST, tmp_path, "hello", "/thread", "add milk to the note", "!threads")
    assert first.count("No model is connected") == 2
    assert "OPENAI_API_KEY" in first
    assert "2 replies" in first
    second = chat_with(ROOST, tmp_path, "!note show", "!remind me in 20 minutes to shut the tap")
    assert "milk" in second
    assert "shut the tap" in second


@on_slack
async def test_the_terminal_talks_to_the_configured_model_without_chat_tokens(team, model):
    team.env = {name: value for name, value in team.env.items() if "SLACK" not in name}
    done = await team.cli("chat", "--agent", "Moss", typed="One\n/thread\nTwo\n")
    assert (done.code, done.out.split()) == (0, ["Re:", "One", "Re:", "Two"])
    assert "This thread is about" in model.requests[-1].prompt
    wrong = await team.cli("chat", "--agent", "Ivy")
    assert wrong.code == 2
    assert "moss" in wrong.err


@on_slack
async def test_bad_config_exits_2_with_every_key_and_fix(team):
    team.add_agent("fern", team.garden, paralel_runs=2, guest=["#lobby"], follow_ups=3)
    del team.env["SLACK_APP_TOKEN"]
    done = await team.cli("run")
    assert done.code == 2
    for expected in ("parallel_runs", "agents.fern.guest", "follow_ups", "SLACK_APP_TOKEN", "moss"):
        assert expected in done.err
    assert "Traceback" not in done.err


async def test_a_revoked_token_says_what_to_change(team, chat):
    variable = next(iter(chat.env))
    team.env[variable] += "x"
    done = await team.cli("run")
    assert done.code == 2
    assert variable in done.err
    assert "Traceback" not in done.err


@on_discord
async def test_a_missing_intent_says_where_to_switch_it_on(team, chat):
    chat.message_content = False
    done = await team.cli("run")
    assert done.code == 2
    assert "Message Content" in done.err


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_roost_chats_outside_the_checkout(tmp_path, source):
    uv = os.environ.get("UV") or shutil.which("uv")
    if not uv:
        pytest.skip("uv is not on the PATH. `make test` provides it.")
    if source == "wheel":
        subprocess.run([uv, "build", "-q", "--wheel", "-o", tmp_path, PROJECT], check=True)
        [package] = tmp_path.glob("*.whl")
    else:
        copy = tmp_path / "repository"
        shutil.copytree(PROJECT, copy, ignore=shutil.ignore_patterns(".*", "data", "config.toml"))
        author = ["-c", "user.name=Roost", "-c", "user.email=roost@example.org"]
        for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]):
            subprocess.run(["git", *step], cwd=copy, check=True)
        package = f"git+{copy.as_uri()}"
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    subprocess.run(
        [uv, "tool", "install", "-q", "--no-config", "--python", sys.executable, package],
        env=os.environ | places,
        check=True,
    )
    assert "milk" in chat_with(tmp_path / "bin" / "roost", tmp_path, "add milk to the note")
