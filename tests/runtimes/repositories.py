"""Real git repositories to work in."""

import os
import subprocess


def git(folder, *arguments):
    author = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    command = ["git", *author, "-C", folder, *arguments]
    return subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True).strip()


def repository(folder, files=None):
    """One commit of these files, on `main`."""
    for name, text in (files or {"README": "A garden."}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message=Begin")
    return folder
