"""Worktrees, in real repositories."""

import asyncio
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.worktrees import Worktrees, check_branch
from tests.runtimes.repositories import git, repository


@pytest.fixture
def checkout(tmp_path):
    return repository(tmp_path / "garden", {"README": "A garden.", "beds/north": "Peas."})


@pytest.fixture
def worktrees(tmp_path, checkout):
    return Worktrees(tmp_path / "worktrees", checkout)


@pytest.mark.parametrize(
    "name", ["--force", "-b", "../x", "/etc", "a b", "a\nb", "", "@", "main@{1}", "x" * 201]
)
async def test_a_bad_name_is_refused_as_a_branch_and_as_a_base(worktrees, checkout, tmp_path, name):
    for arguments in (name,), ("fine", name):
        with pytest.raises(RuntimeFailure, match="A branch name cannot"):
            await worktrees.ensure(*arguments)

    assert list(tmp_path.iterdir()) == [checkout]
    assert git(checkout, "branch") == "* main"


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from([*"ab/.-@{}~ é$", ".lock"]), min_size=2, max_size=5).map("".join))
def test_names_are_judged_as_git_judges_them(name):
    valid = not subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"]).returncode

    if valid and not name.startswith("-"):
        check_branch(name)
    else:
        with pytest.raises(ValueError, match="cannot"):
            check_branch(name)


async def test_branches_asked_for_at_once_get_one_folder_each(worktrees, checkout):
    names = ["fix/beds", "fix-beds", "$(date);é", "fix/beds"]

    folders = await asyncio.gather(*map(worktrees.ensure, names))

    assert [git(folder, "branch", "--show-current") for folder in folders] == names
    assert len(set(folders)) == 3
    assert git(checkout, "status", "--short", "--branch") == "## main"


async def test_a_worktree_with_changes_is_never_removed(worktrees, tmp_path, checkout):
    changed, _ = await worktrees.ensure("dig"), await worktrees.ensure("weed")
    (changed / "README").write_text("Half done.")

    restarted = Worktrees(tmp_path / "worktrees", checkout)
    assert await restarted.ensure("dig", "main") == changed
    listed = [(each.branch, each.has_changes) for each in await restarted.list()]
    assert listed == [("dig", True), ("weed", False)]

    (changed / ".git").unlink()
    with pytest.raises(RuntimeFailure, match="Move that folder"):
        await restarted.ensure("dig")
    assert (changed / "README").read_text() == "Half done."


async def test_a_folder_deleted_by_hand_comes_back_with_its_commits(worktrees):
    folder = await worktrees.ensure("dig")
    git(folder, "commit", "--allow-empty", "--message=Dug")
    shutil.rmtree(folder)

    assert await worktrees.list() == []
    assert git(await worktrees.ensure("dig"), "log", "-1", "--format=%s") == "Dug"


async def test_a_branch_starts_from_its_base_or_from_its_namesake_on_origin(worktrees, checkout):
    git(checkout, "tag", "v1")
    git(checkout, "update-ref", "refs/remotes/origin/theirs", "HEAD")
    git(checkout, "commit", "--allow-empty", "--message=Later")

    for arguments, start in [(("a",), "Later"), (("b", "v1"), "Begin"), (("theirs",), "Begin")]:
        assert git(await worktrees.ensure(*arguments), "log", "-1", "--format=%s") == start


async def test_a_folder_inside_a_repository_has_its_counterpart(tmp_path, checkout):
    folder = await Worktrees(tmp_path / "worktrees", checkout / "beds").ensure("dig")

    assert (folder / "north").read_text() == "Peas."
    assert not folder.is_relative_to(checkout)


async def test_the_repositorys_hooks_do_not_run(worktrees, checkout, tmp_path):
    hook = checkout / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hook.chmod(0o755)

    await worktrees.ensure("dig")

    assert not (tmp_path / "hooked").exists()


async def test_a_branch_cannot_turn_the_folder_into_a_link(tmp_path, checkout, worktrees):
    whole = await worktrees.ensure("linked")
    shutil.rmtree(whole / "beds")
    (whole / "beds").symlink_to(tmp_path)
    git(whole, "commit", "--all", "--message=Removed")
    git(whole, "add", "beds")
    git(whole, "commit", "--message=Linked")

    with pytest.raises(RuntimeFailure, match="beds is a link or a file"):
        await Worktrees(tmp_path / "worktrees", checkout / "beds").ensure("dig", "linked")


@pytest.mark.parametrize("inside", ["nested", "."])
async def test_listing_runs_no_filter_of_a_repository_made_in_a_worktree(
    worktrees, tmp_path, inside
):
    folder = await worktrees.ensure("dig")
    if inside == ".":
        (folder / ".git").unlink()
    made = repository(folder / inside, {".gitattributes": "* filter=tidy", "seed": "Peas."})
    git(folder, "-c", "advice.addEmbeddedRepo=false", "add", ".")
    git(made, "config", "filter.tidy.clean", f"touch {tmp_path}/filtered")
    (made / "seed").write_text("Kale.")

    assert [each.has_changes for each in await worktrees.list()] == [True]
    assert not (tmp_path / "filtered").exists()


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (("main",), "already checked out"),
        (("dig", "nowhere"), "no branch, tag or commit named nowhere"),
        (("main/dig",), "clash"),
    ],
)
async def test_what_git_refuses_is_explained(worktrees, arguments, told):
    with pytest.raises(RuntimeFailure, match=told):
        await worktrees.ensure(*arguments)


async def test_a_folder_needs_a_repository_and_a_commit(tmp_path):
    worktrees = Worktrees(tmp_path / "worktrees", tmp_path)

    with pytest.raises(RuntimeFailure, match="not a git repository"):
        await worktrees.ensure("dig")
    git(tmp_path, "init", "--quiet")
    with pytest.raises(RuntimeFailure, match="no commits"):
        await worktrees.ensure("dig")
