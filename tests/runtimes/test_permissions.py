"""Which paths a coding agent may touch unasked."""

import pytest

from bot.runtimes.claude.tools import action_of
from bot.runtimes.permissions import Action, Bounds, permit


@pytest.fixture
def bounds(tmp_path):
    """The worst layout: a workdir that holds Roost's secrets and data."""
    root = tmp_path.resolve()
    (root / "src").mkdir()
    (root / "src/link").symlink_to(root / ".env")
    return Bounds(root, root / "data/attachments", (root / ".env", root / "data"))


@pytest.mark.parametrize(
    ("name", "readable", "writable"),
    [
        ("src/new.py", True, True),
        ("data/attachments/a.csv", True, False),
        (".git/config", True, False),
        ("src/.GIT/hooks/run", True, False),
        (".", False, False),
        (".env", False, False),
        (".ENV", False, False),
        (".env ", False, False),
        ("src/link", False, False),
        ("src/../.env", False, False),
        ("data/roost.db", False, False),
        ("a\0b", False, False),
        ("~/notes", False, False),
        ("/elsewhere", False, False),
        (" /elsewhere", False, False),
    ],
)
def test_only_the_workspace_without_roosts_own_files_is_open(bounds, name, readable, writable):
    assert (bounds.readable(name), bounds.writable(name)) == (readable, writable)


def test_a_default_workspace_is_open_though_it_lies_in_the_data_folder(tmp_path):
    bounds = Bounds(tmp_path / "home", tmp_path / "files", (tmp_path,))

    assert bounds.writable("notes.txt")
    assert not bounds.readable(str(tmp_path / "dm/notes.txt"))


@pytest.mark.parametrize(
    ("pattern", "unasked"),
    [("**/*.py", True), ("/elsewhere/*", False), ("*/../../*", False), ("{a,/b}/*", False)],
)
def test_a_glob_that_leaves_its_folder_asks(bounds, pattern, unasked):
    assert all(map(bounds.readable, Action.search("src", pattern).paths)) == unasked


@pytest.mark.parametrize("mode", ["ask", "agent", "plan"])
async def test_a_runtimes_own_web_tools_ask_in_every_mode(bounds, mode):
    asked = []

    async def decline(approval):
        asked.append(approval.title)
        return False

    for tool in ("WebFetch", "WebSearch"):
        assert not await permit(action_of(tool, {}), mode, bounds, decline)
    assert asked == ["Use WebFetch", "Use WebSearch"]
