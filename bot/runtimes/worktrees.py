"""Git worktrees, one a branch, so that parallel threads do not collide. None is ever removed."""

import asyncio
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from bot.runtimes.environment import child_environment
from bot.runtimes.protocol import RuntimeFailure

MAX_BRANCH_BYTES = 200

# The rules of git-check-ref-format(1), and those that `git branch` adds.
_BRANCH_RULES = {
    r"\A\Z": "be empty",
    r"\A-": "start with a dash",
    r"[\x00-\x20\x7f]": "contain spaces or control characters",
    r"[~^:?*\[\\]": "contain any of ~ ^ : ? * [ \\",
    r"\.\.|@\{": "contain .. or @{",
    r"\A/|/\Z|//": "start or end with a slash, or have two in a row",
    r"(\A|/)\.|\.\Z": "end with a dot, or have a part that starts with one",
    r"\.lock(/|\Z)": "have a part that ends in .lock",
    r"\A(HEAD|@)\Z": "be HEAD or @",
}


@dataclass(frozen=True)
class Worktree:
    branch: str
    path: Path
    has_changes: bool


def check_branch(name: str) -> None:
    """Raise `ValueError`, with words for the user, unless git would take this as a branch."""
    if len(name.encode()) > MAX_BRANCH_BYTES:
        raise ValueError(f"A branch name cannot be longer than {MAX_BRANCH_BYTES} bytes.")
    for pattern, rule in _BRANCH_RULES.items():
        if re.search(pattern, name):
            raise ValueError(f"A branch name cannot {rule}. Try one like fix/login.")


def folder_name(label: str) -> str:
    """One readable path part for any text, distinct even where the file system ignores case."""
    words = "-".join(re.findall(r"[a-z0-9]+", label.lower()))[:32]
    return f"{words or 'x'}-{hashlib.sha256(label.encode()).hexdigest()[:16]}"


def _require_empty(path: Path) -> None:
    if path.exists() and any(path.iterdir()):
        raise RuntimeFailure(
            f"{path} is no longer a worktree, but has files. Move that folder away, then retry."
        )


class Worktrees:
    """The worktrees that Roost keeps under `root` for one repository."""

    def __init__(self, root: Path, repository: Path) -> None:
        self._repository = repository
        self._ceiling = root.parent
        self._folder = root / folder_name(str(repository))

    async def ensure(self, branch: str, base: str | None = None) -> Path:
        """Make the branch's worktree if it is new, and return the folder to work in.

        Where `repository` is a folder inside a checkout, that is the same folder in the worktree.
        """
        try:
            check_branch(branch)
            if base not in (None, "HEAD"):
                check_branch(base)
        except ValueError as error:
            raise RuntimeFailure(str(error)) from None
        inside = await self._git("rev-parse", "--show-prefix")
        if inside is None:
            raise RuntimeFailure(
                f"{self._repository} is not a git repository that Roost may use, so it has no "
                "worktrees. Choose a repository with `workdir`, or go back with `worktree default`."
            )
        path = self._folder / folder_name(branch)
        self._folder.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(self._folder / "lock"):
            if not (path / ".git").exists():
                _require_empty(path)
                await self._add(path, branch, base)
        folder = path / inside.rstrip("\n")
        steps = (step for step in (folder, *folder.parents) if path in step.parents)
        if any(step.is_symlink() or step.is_file() for step in steps):
            raise RuntimeFailure(
                f"On the branch {branch}, {self._repository.name} is a link or a file, "
                "not a folder. Choose another branch with `worktree`."
            )
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    async def list(self) -> list[Worktree]:
        worktrees = []
        for path, branch in (await self._checkouts()).items():
            if path.parent == self._folder and path.exists():
                worktrees.append(Worktree(branch, path, await self._has_changes(path)))
        return sorted(worktrees, key=lambda worktree: worktree.branch)

    async def _has_changes(self, path: Path) -> bool:
        """Whether a worktree has uncommitted work.

        Git is not run in a repository that an agent made there, whose settings could name programs.
        """
        owner = ("rev-parse", "--path-format=absolute", "--git-common-dir")
        if await self._git(*owner, cwd=path) != await self._git(*owner):
            return True
        return await self._git("status", "--porcelain", "--ignore-submodules=dirty", cwd=path) != ""

    async def _add(self, path: Path, branch: str, base: str | None) -> None:
        for other, checked_out in (await self._checkouts()).items():
            if other == path:
                # Its folder was deleted by hand.
                await self._git("worktree", "remove", str(path))
            elif checked_out == branch:
                raise RuntimeFailure(
                    f"The branch {branch} is already checked out in {other}. "
                    f"Start another from it with `worktree NEW-BRANCH from {branch}`, "
                    "or go back with `worktree default`."
                )
        if await self._commit(f"refs/heads/{branch}"):
            arguments = [str(path), branch]
        elif base is None and await self._commit(f"refs/remotes/origin/{branch}"):
            arguments = ["-b", branch, str(path), f"refs/remotes/origin/{branch}"]
        elif start := await self._commit(base or "HEAD"):
            arguments = ["-b", branch, str(path), start]
        elif base:
            raise RuntimeFailure(
                f"{self._repository} has no branch, tag or commit named {base}. "
                "Fetch it there, or start from another."
            )
        else:
            raise RuntimeFailure(f"{self._repository} has no commits. Make a first one there.")
        if await self._git("worktree", "add", "--quiet", *arguments) is None:
            raise RuntimeFailure(
                f"Git could not make a worktree for {branch}. Check that {self._repository} is "
                "writable, and that the name does not clash with a branch as a/b does with a."
            )

    async def _checkouts(self) -> dict[Path, str]:
        """The branch of each of the repository's checkouts, by path."""
        checkouts = {}
        for line in (await self._git("worktree", "list", "--porcelain") or "").split("\n"):
            key, _, value = line.partition(" ")
            if key == "worktree":
                path = Path(value)
                checkouts[path] = "(detached)"
            elif key == "branch":
                checkouts[path] = value.removeprefix("refs/heads/")
        return checkouts

    async def _commit(self, name: str) -> str | None:
        commit = await self._git("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        return commit and commit.strip()

    async def _git(self, *arguments: str, cwd: Path | None = None) -> str | None:
        """Git's output, or None if it refused."""
        # Roost's data may lie in some checkout, of which a default workspace is no part.
        switches = {"GIT_CEILING_DIRECTORIES": str(self._ceiling), "GIT_OPTIONAL_LOCKS": "0"}
        try:
            process = await asyncio.create_subprocess_exec(
                # An agent can write hooks into a checkout, and this git runs outside its sandbox.
                *("git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"),
                *("-C", str(cwd or self._repository), *arguments),
                env=child_environment(Path.home(), switches),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
            )
        except FileNotFoundError:
            raise RuntimeFailure("Worktrees need git. Install it where the agent runs.") from None
        try:
            output, _ = await process.communicate()
        except asyncio.CancelledError:
            # On SIGTERM git clears away a half-made worktree.
            if process.returncode is None:
                process.terminate()
            await process.wait()
            raise
        return output.decode(errors="replace") if process.returncode == 0 else None
