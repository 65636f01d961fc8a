"""Folders whose files an agent may read, such as those of `knowledge`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path


def overlap(one: Path, other: Path) -> bool:
    """Whether two resolved folders are the same, or one lies inside the other."""
    return one.is_relative_to(other) or other.is_relative_to(one)


def shared_file(folder: Path, path: Path) -> Path | None:
    """Resolve a path in a resolved folder, if it is a file that may be read there.

    Return None for a hidden file, a link that leads out or to a hidden file, and all but a file.
    """
    try:
        real = (folder / path).resolve()
        is_file = real.is_file()
    except (OSError, RuntimeError, ValueError):
        return None
    if not is_file or not real.is_relative_to(folder):
        return None
    parts = (*path.parts, *real.relative_to(folder).parts)
    return None if any(part.startswith(".") for part in parts) else real


def shared_files(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yield each file that may be read in a resolved folder: its path there, and its real one."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            path = Path(parent, name).relative_to(folder)
            if real := shared_file(folder, path):
                yield path, real


def cited_as(folder: Path, folders: Sequence[Path]) -> Path:
    """How its files' names begin: with its own, and more of its path if another has the same."""
    namesakes = [other.parent for other in folders if other.name == folder.name]
    return folder.relative_to(os.path.commonpath(namesakes))


def named_files(folders: Sequence[Path], only: tuple[str, ...] = ("",)) -> dict[str, Path]:
    """Find the files that may be read in these folders, each under the name that it is cited by.

    With `only`, it looks in just the folders whose files' names begin in one of these ways.
    """
    files = {}
    for folder in folders:
        start = cited_as(folder, folders)
        for path, real in shared_files(folder) if f"{start.as_posix()}/".startswith(only) else ():
            # A name that is not UTF-8 could not be stored or shown as it is.
            files[(start / path).as_posix().encode(errors="replace").decode()] = real
    return files
