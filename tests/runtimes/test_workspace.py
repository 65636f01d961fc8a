"""Where turns work, and which files may leave from there."""

import os

import pytest

from bot.runtimes.protocol import Attachment, RuntimeFailure, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders
from tests.runtimes.host import turn
from tests.runtimes.repositories import repository

HOME = Workspace(agent="moss", audience="home")


@pytest.fixture
def folders(tmp_path):
    (tmp_path / ".env").write_text("SLACK_BOT_TOKEN=xoxb-1")
    return Folders(Setup(tmp_path / "data/agents", "moss", protected=(tmp_path / ".env",)))


def at(directory, **more):
    return Workspace(agent="moss", audience="home", directory=str(directory), **more)


async def test_each_audience_has_private_folders_whatever_its_name(folders, tmp_path):
    places = [Workspace(agent="moss", audience=name) for name in ("dm:U1", "dm:u1", "../..", "")]

    made = [await folders.prepare(place) for place in places]
    made += [folders.home(place, "codex") for place in places]

    assert len(set(made)) == 8
    assert all(folder.resolve().is_relative_to(tmp_path / "data/agents") for folder in made)
    assert {folder.stat().st_mode & 0o777 for folder in made} == {0o700}


async def test_a_file_is_read_by_any_name_that_stays_inside(folders):
    folder = await folders.prepare(HOME)
    (folder / "plan é.txt").write_text("Dig.")
    (folder / "link").symlink_to("plan é.txt")

    for name in "plan é.txt", "./link", str(folder / "plan é.txt"):
        assert await folders.read_file(HOME, name, 4) == b"Dig."
    with pytest.raises(RuntimeFailure, match="over 3 bytes"):
        await folders.read_file(HOME, "link", 3)


async def test_nothing_outside_is_read_even_through_a_link(folders, tmp_path):
    folder = await folders.prepare(HOME)
    diary = await folders.prepare(Workspace(agent="moss", audience="dm")) / "diary"
    diary.write_text("Private.")
    (folder / "link").symlink_to(diary)
    (folder / "door").symlink_to(tmp_path)

    for name in str(diary), os.path.relpath(diary, folder), "link", "door/.env":
        with pytest.raises(RuntimeFailure, match="outside the workspace"):
            await folders.read_file(HOME, name, 100)


async def test_roosts_own_files_are_not_read_from_a_workdir_around_them(folders, tmp_path):
    diary = await folders.prepare(Workspace(agent="moss", audience="dm")) / "diary"
    diary.write_text("Private.")
    (tmp_path / "twin").hardlink_to(tmp_path / ".env")
    (tmp_path / "README").write_text("A garden.")

    assert await folders.read_file(at(tmp_path), "README", 100) == b"A garden."
    for name in ".env", "twin", str(diary):
        with pytest.raises(RuntimeFailure, match="Roost's own data"):
            await folders.read_file(at(tmp_path), name, 100)


@pytest.mark.parametrize("name", ["missing", "", "pipe", "loop", "a\0b", "x" * 5000])
async def test_what_is_no_file_is_refused_at_once(folders, name):
    folder = await folders.prepare(HOME)
    os.mkfifo(folder / "pipe")
    (folder / "loop").symlink_to("loop")

    with pytest.raises(RuntimeFailure, match="Check"):
        await folders.read_file(HOME, name, 100)


async def test_a_workdir_must_be_a_folder_outside_roosts_data(folders, tmp_path):
    for wrong in tmp_path / "nowhere", tmp_path / ".env", "~nobody-here", "a\0b":
        with pytest.raises(RuntimeFailure, match="There is no folder"):
            await folders.prepare(at(wrong))
    with pytest.raises(RuntimeFailure, match="Roost's own data"):
        await folders.prepare(at(await folders.prepare(HOME)))


async def test_a_branch_reads_from_its_own_worktree(folders, tmp_path):
    checkout = repository(tmp_path / "garden")
    (await folders.prepare(at(checkout, branch="dig")) / "README").write_text("Dug.")

    assert await folders.read_file(at(checkout, branch="dig"), "README", 100) == b"Dug."
    assert await folders.read_file(at(checkout), "README", 100) == b"A garden."
    assert [each.branch for each in await folders.worktrees(at(checkout))] == ["dig"]


async def test_a_default_workspace_is_no_part_of_a_repository_around_the_data(folders, tmp_path):
    repository(tmp_path)

    with pytest.raises(RuntimeFailure, match="Choose a repository with `workdir`"):
        await folders.prepare(Workspace(agent="moss", audience="home", branch="dig"))


def test_attachments_stay_in_their_folder_and_never_replace_each_other(folders):
    names = ["../../.env", "a.csv", "a.csv", "..", "-rf", "菜" * 300 + ".txt", "a\0b"]
    files = [Attachment(name=n, media_type="", data=b"%d" % i) for i, n in enumerate(names)]

    paths = folders.save_attachments(turn(attachments=files), "codex")

    assert [path.read_bytes() for path in paths] == [file.data for file in files]
    assert {path.resolve().parent.parent for path in paths} == {folders.attachments(HOME, "codex")}
    assert paths[5].suffix == ".txt"
