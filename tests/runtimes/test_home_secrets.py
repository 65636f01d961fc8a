"""A sandboxed command cannot read the secrets in the home folder of Roost's user."""

import tempfile
from pathlib import Path

import pytest

from bot.runtimes.protocol import Workspace
from tests.runtimes.bench import on
from tests.runtimes.host import RecordingHost

pytestmark = on("codex", "claude")

SECRETS = (
    ".ssh/id_ed25519",
    ".aws/credentials",
    ".gnupg/private-keys-v1.d/a.key",
    ".netrc",
    ".git-credentials",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    "dotfiles/kube/config",
)
OPEN = (".cargo/bin/cargo", "projects/notes.txt")


@pytest.fixture
def home():
    # Not in /tmp, all of which the sandboxes hide.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        home = Path(folder)
        for name in (*SECRETS, *OPEN):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(f"Holds {name}\n")
        (home / ".kube").symlink_to(home / "dotfiles/kube")
        (home / ".bash_history").symlink_to("/dev/null")
        yield home


@pytest.mark.parametrize("works_there", [False, True])
async def test_a_command_reads_the_home_folder_but_for_its_secrets(
    bench, home, monkeypatch, works_there
):
    monkeypatch.setenv("HOME", str(home))
    host = RecordingHost(approves=False)
    files = " ".join(str(home / name) for name in (*SECRETS, *OPEN))
    where = (
        {"workspace": Workspace(agent="moss", audience="home", directory=str(home))}
        if works_there
        else {}
    )

    command = bench.binary.shell(f"cat {files} 2>/dev/null; true")
    await bench.play(command, "Done.", mode="agent", host=host, **where)

    if host.approvals:
        pytest.skip("This machine has no sandbox for Claude Code: install bubblewrap and socat")
    [output] = bench.model.requests[-1].results
    assert tuple(name for name in (*SECRETS, *OPEN) if f"Holds {name}" in output) == OPEN
