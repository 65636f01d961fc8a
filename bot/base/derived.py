"""Where Roost keeps what it has worked out from a file and could work out again, such as tables.

It holds the file's content, so it goes when the file does, and no backup has it.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from bot.base import folders

SUFFIX = ".derived"


def beside(attachment: Path) -> Path:
    """The folder for an attachment."""
    return attachment.with_name(attachment.name + SUFFIX)


def remove_with(attachment: Path) -> None:
    """Remove an attachment and its folder.

    The attachment goes first: whoever is filling the folder looks for it afterwards.
    """
    attachment.unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        shutil.rmtree(beside(attachment))


def of_shared(root: Path, file: Path) -> Path:
    """The folder for a `knowledge` file, in its agent's folder of attachments."""
    return root / f"knowledge{SUFFIX}" / blake2b(os.fsencode(file), digest_size=16).hexdigest()


def keep_only(root: Path, shared: Sequence[Path]) -> None:
    """Remove the folder of every `knowledge` file that is no longer in these shared folders."""
    if kept := set(root.glob(f"knowledge{SUFFIX}/*")):
        files = folders.named_files(shared).values()
        for folder in kept - {of_shared(root, file) for file in files}:
            shutil.rmtree(folder, ignore_errors=True)


def is_derived(path: Path) -> bool:
    return any(folder.suffix == SUFFIX for folder in path.parents[:2])
