"""Where a `Workspace` lies on this machine, and the private folders beside it."""

import asyncio
import hashlib
import re
from pathlib import Path

from bot.runtimes.home_secrets import home_secrets
from bot.runtimes.protocol import RuntimeFailure, Turn, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.worktrees import Worktree, Worktrees, folder_name


class Folders:
    """Finds and makes the folders that an agent's runtimes use, each private to one audience."""

    def __init__(self, setup: Setup) -> None:
        self._root = setup.root.resolve()
        self._protected = [path.resolve() for path in setup.protected]

    def home(self, workspace: Workspace, runtime: str) -> Path:
        """A runtime's own state for one audience."""
        return self._private("homes", workspace, runtime)

    async def prepare(self, workspace: Workspace) -> Path:
        """The folder to work in, made if it is Roost's to make."""
        directory = self._directory(workspace)
        if workspace.branch is None:
            return directory
        return await self._worktrees(workspace).ensure(workspace.branch, workspace.base)

    async def worktrees(self, workspace: Workspace) -> list[Worktree]:
        return await self._worktrees(workspace).list()

    def attachments(self, workspace: Workspace, runtime: str) -> Path:
        """The folder that holds this audience's saved attachments, and nothing else."""
        return self._private("attachments", workspace, runtime)

    def session_files(self, workspace: Workspace, session_id: str) -> Path:
        """The folder of the images and PDFs that one session of the `api` runtime refers to."""
        return self._private("attachments", workspace, "api", folder_name(session_id))

    def save_attachments(self, turn: Turn, runtime: str) -> list[Path]:
        """Save the prompt's attachments without replacing any, and return their paths in order."""
        paths = []
        for attachment in turn.prompt.attachments:
            folder = self.attachments(turn.workspace, runtime) / _digest(attachment.data)
            folder.mkdir(exist_ok=True)
            paths.append(folder / _file_name(attachment.name))
            paths[-1].write_bytes(attachment.data)
        return paths

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        folder = await self.prepare(workspace)
        try:
            return await asyncio.to_thread(self._read, folder, path, max_bytes)
        except (OSError, RuntimeError, ValueError):
            raise RuntimeFailure(f"{path!r} cannot be read. Check its name and rights.") from None

    def _read(self, folder: Path, path: str, max_bytes: int) -> bytes:
        file = (folder / path).resolve()
        if not file.is_relative_to(folder):
            raise RuntimeFailure(f"{path} is outside the workspace. Copy it inside first.")
        if self._is_protected(file, folder):
            raise RuntimeFailure(f"{path} is part of Roost's own data, which is never shared.")
        if any(_within(file, path) and not _within(folder, path) for path in home_secrets()):
            raise RuntimeFailure(f"{path} is among the home folder's secrets, and is never shared.")
        if not file.is_file():
            raise RuntimeFailure(f"{path} is not a file in the workspace. Check the path.")
        with file.open("rb") as stream:
            data = stream.read(max_bytes + 1)
        if len(data) > max_bytes:
            raise RuntimeFailure(f"{path} is over {max_bytes:,} bytes. Compress or split it.")
        return data

    def _is_protected(self, file: Path, folder: Path) -> bool:
        # The root holds every audience's folders, and usually lies in the protected data folder.
        # A workspace that Roost made there is open, whatever encloses it.
        own = folder.is_relative_to(self._root)
        return any(
            _within(file, path) and not (own and folder.is_relative_to(path))
            for path in (self._root, *self._protected)
        )

    def _directory(self, workspace: Workspace) -> Path:
        if workspace.directory is None:
            return self._private("workspaces", workspace)
        try:
            directory = Path(workspace.directory).expanduser().resolve(strict=True)
        except (OSError, RuntimeError, ValueError):
            directory = None
        if directory is None or not directory.is_dir():
            raise RuntimeFailure(
                f"There is no folder {workspace.directory} where the agent runs. "
                "Create it, or choose another with `workdir`."
            )
        if directory.is_relative_to(self._root):
            raise RuntimeFailure(
                f"{workspace.directory} is part of Roost's own data. Choose another with `workdir`."
            )
        return directory

    def _worktrees(self, workspace: Workspace) -> Worktrees:
        return Worktrees(self._root / "worktrees", self._directory(workspace))

    def _private(self, kind: str, workspace: Workspace, *more: str) -> Path:
        folder = self._root
        for part in (kind, folder_name(workspace.agent), folder_name(workspace.audience), *more):
            folder /= part
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder


def _within(file: Path, protected: Path) -> bool:
    """Whether a file is, or lies in, a protected path.

    It compares files and not names, which hard links and case-blind file systems would defeat.
    """
    return protected.exists() and any(
        path.exists() and path.samefile(protected) for path in (file, *file.parents)
    )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _file_name(name: str) -> str:
    # The end is kept for its extension. Sixty characters are at most 240 bytes.
    return re.sub(r"[^\w.-]+", "_", name)[-60:].lstrip("._-") or "file"
