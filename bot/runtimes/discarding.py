"""Removing a runtime's folders in two steps, so that no database write waits for the disk."""

import shutil
import threading
from pathlib import Path
from uuid import uuid4

FOLDER = "discarded"
_emptying = threading.Lock()


def set_aside(root: Path, *folders: Path) -> None:
    """Move folders out of every run's way. It is quick, so it may be done within a write."""
    for folder in folders:
        (root / FOLDER).mkdir(mode=0o700, exist_ok=True)
        folder.rename(root / FOLDER / uuid4().hex)


def empty(root: Path) -> None:
    """Remove all that has been set aside, also before a crash."""
    with _emptying:
        for folder in list((root / FOLDER).glob("*")):
            shutil.rmtree(folder)
