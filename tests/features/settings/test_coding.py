"""Settings and coding jobs that need a real coding agent, and a real repository."""

import subprocess

import pytest

from tests.fakes.model import Hold
from tests.runtimes.binaries import BINARIES

CODEX = BINARIES["codex"]
one_platform = pytest.mark.parametrize("chat", ["slack"], indirect=True)


def git(repository, *arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org"]
    command = ["git", *identity, "-C", repository, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(team):
    CODEX.require()
    repository = team.folder / "C#site"
    repository.mkdir()
    git(repository, "init", "--initial-branch=main")
    git(repository, "commit", "--allow-empty", "-m", "Begin")
    return repository


def written(team, name):
    """What each worktree's branch has in this file."""
    files = (team.folder / "data").glob(f"*/worktrees/*/*/{name}")
    return {git(f.parent, "branch", "--show-current").strip(): f.read_text() for f in files}


async def test_two_threads_edit_one_repository_at_once_in_separate_worktrees(
    team, chat, model, repository
):
    del team.moss["provider"]
    await team.start(runtime="codex", mode="agent", workdir="C#site", parallel_runs=2)
    holds, threads = {}, {}
    for crop, choice in [("beans", "grow/runner_beans_2"), ("peas", "peas from main")]:
        threads[crop] = await chat.thread(await team.say(f"{chat.mention(team.ada)} {crop}?"))
        await team.ask(f"!worktree {choice}", threads[crop], team.bob)
        holds[crop] = Hold()
        model.on(f"Sow {crop}", CODEX.write("bed.txt", crop), [holds[crop], f"Sown {crop}."])
        await team.say(f"Sow {crop}", threads[crop], team.bob)
    for hold in holds.values():
        await hold.reached.wait()
    for crop, hold in holds.items():
        hold.release()
        await team.post(f"Sown {crop}.", threads[crop])
    assert written(team, "bed.txt") == {"grow/runner_beans_2": "beans\n", "peas": "peas\n"}
    assert not git(repository, "status", "--porcelain")

    dm = chat.dm(team.ada)
    await team.ask("!worktree surprise", dm)
    await team.ask("Hello", dm)
    assert "surprise" in git(repository, "branch")
    listing = await team.ask("!worktree")
    assert "peas (has changes)" in listing.text
    assert "surprise" not in listing.text
    assert [*listing.menus["Choose worktree"]] == ["default", "grow/runner_beans_2", "peas"]


@one_platform
async def test_another_runtime_takes_over_with_the_context(team, model, repository):
    team.env["OPENAI_BASE_URL"] = model.url
    await team.start(effort="high")
    await team.ask("The code word is plum.")
    await team.ask("!runtime Codex")
    unlisted = await team.ask("!model test-model")
    await team.told(await team.click(unlisted, "Use it anyway"), "is now")
    await team.ask("Which word? Also, pear.")
    assert "exec_command" in model.requests[-1].tools
    assert "> The code word is plum." in model.requests[-1].prompt

    await team.ask("!runtime default")
    await team.ask("Both words?")
    back = model.requests[-1]
    assert "exec_command" not in back.tools
    assert back.body["reasoning_effort"] == "high"
    assert back.text.count("> The code word is plum.") == 1
    assert "> Which word? Also, pear." in back.prompt
