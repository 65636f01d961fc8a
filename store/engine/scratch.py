"""Hidden folders for unfinished copies of the data, which must not outlive their command.

A folder is removed when its block ends, also on SIGTERM or SIGHUP. For a process that is killed
outright, the data folder has a link to each one, so that `sweep` can find it wherever it is.
"""

import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import NoReturn

from filelock import FileLock, Timeout

PREFIX = ".roost-"
_NAME = PREFIX + "[0-9a-f]" * 16
"""A pattern that is too narrow to match a folder that a person named."""


@contextmanager
def folder(parent: Path, data_dir: Path) -> Iterator[Path]:
    """Make a private, temporary folder in `parent`, after removing abandoned ones there."""
    sweep(parent)
    path = parent.resolve() / f"{PREFIX}{secrets.token_hex(8)}"
    link = data_dir.resolve() / path.name
    with _exiting_on_signals():
        try:
            path.mkdir(mode=0o700)
            with _lock(path):
                if link != path:
                    # A data folder that is read-only or full must still be backed up.
                    with suppress(OSError):
                        link.symlink_to(path)
                yield path
        finally:
            _remove(path, link)


def sweep(parent: Path, pattern: str = _NAME) -> list[Path]:
    """Remove the scratch folders in or linked from `parent` that no living process is using.

    Return those that could not be removed, such as another user's.
    """
    remaining = []
    for entry in list(parent.glob(pattern)):
        path = entry.resolve()
        if path.name != entry.name or entry.is_file():
            continue
        try:
            if not _in_use(path):
                _remove(path, entry)
        except OSError:
            remaining.append(path)
    return remaining


def _lock(path: Path) -> FileLock:
    """The lock that a folder's process holds. The system releases it when the process dies."""
    return FileLock(path / ".lock", timeout=0)


def _in_use(path: Path) -> bool:
    if not path.exists():
        return False
    try:
        with _lock(path):
            return False
    except Timeout:
        return True


def _remove(path: Path, link: Path) -> None:
    """Remove the link last, so that a folder which is half removed can still be found."""
    if path.exists():
        shutil.rmtree(path)
    if link.is_symlink():
        link.unlink()


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Turn the signals that would end the process on the spot into an exit that cleans up."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, _exit)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _exit(number: int, frame: FrameType | None) -> NoReturn:
    raise SystemExit(128 + number)
