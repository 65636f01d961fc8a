"""What each mode lets a coding agent do unasked, after asking, or never."""

import itertools
import json
import uuid
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bot.runtimes.protocol import Approval, Mode

PLAN_RULE = (
    "You are in plan mode for this message. Change nothing: any attempt will be refused. "
    "Investigate, then give the complete plan as your final message. A person will review it."
)

CONTROL_FOLDERS = {".git", ".claude", ".codex", ".opencode"}
"""A write to one of these can become a command later, as a hook or a setting."""


@dataclass(frozen=True)
class Action:
    """Something that a coding agent wants to do, worded for an approval."""

    kind: Literal["read", "write", "command", "mcp", "other"]
    title: str
    details: str
    paths: Sequence[str] = ()

    @classmethod
    def read(cls, *paths: str) -> "Action":
        return cls("read", "Read files", "\n".join(paths), paths)

    @classmethod
    def search(cls, folder: str | None, pattern: str) -> "Action":
        """A search by glob. A pattern can leave its folder, as `/etc/*` and `*/../..` do."""
        base = Path(folder or ".")
        if ".." in pattern or "{/" in pattern or ",/" in pattern:
            return cls("read", "Search for files", str(base / pattern), ["/"])
        fixed = itertools.takewhile(set("*?[{").isdisjoint, Path(pattern).parts)
        return cls.read(str(base.joinpath(*fixed)))

    @classmethod
    def write(cls, paths: Sequence[str], diff: str) -> "Action":
        return cls("write", "Change files", diff, paths)

    @classmethod
    def command(cls, command: str, directory: str | None = None) -> "Action":
        details = f"{command}\n\nIn {directory}" if directory else command
        return cls("command", "Run a command", details)

    @classmethod
    def tool(cls, kind: Literal["mcp", "other"], name: str, arguments: Any) -> "Action":
        return cls(kind, f"Use {name}", json.dumps(arguments, indent=2, ensure_ascii=False))


@dataclass(frozen=True)
class Bounds:
    """Where a turn may read and write, as resolved paths. Where they nest, the innermost wins."""

    workspace: Path
    attachments: Path
    hidden: tuple[Path, ...]
    existing: tuple[Path, ...] = ()
    """Those of `hidden` that a sandbox can cover. When one more appears, its process restarts."""

    def holds(self, name: str, *folders: Path) -> bool:
        """Whether a path lies in one of `folders`, and neither in nor above anything hidden."""
        # The runtimes trim, expand and shorten such names, and so may reach another file.
        if name != name.strip() or name.startswith(("~", "$")) or ".." in Path(name).parts:
            return False
        try:
            path = (self.workspace / name).resolve()
        except (OSError, RuntimeError, ValueError):
            return False
        if any(_folded(secret).is_relative_to(_folded(path)) for secret in self.hidden):
            return False
        around = [secret for secret in self.hidden if _folded(path).is_relative_to(_folded(secret))]
        around += filter(path.is_relative_to, folders)
        return bool(around) and max(around, key=lambda folder: len(folder.parts)) in folders

    def readable(self, name: str) -> bool:
        return self.holds(name, self.workspace, self.attachments)

    def writable(self, name: str) -> bool:
        if not self.holds(name, self.workspace):
            return False
        inside = (self.workspace / name).resolve().relative_to(self.workspace)
        return CONTROL_FOLDERS.isdisjoint(part.lower() for part in inside.parts)


def _folded(path: Path) -> Path:
    """A path without its case, which some file systems ignore."""
    return Path(str(path).casefold())


async def permit(
    action: Action, mode: Mode, bounds: Bounds, approve: Callable[[Approval], Awaitable[bool]]
) -> bool:
    """Allow, refuse or ask about an action that no sandbox will confine, as the mode says."""
    match action.kind, mode:
        case "read", _ if all(map(bounds.readable, action.paths)):
            return True
        case "write" | "command" | "mcp", "plan":
            return False
        case "write", "agent" if action.paths and all(map(bounds.writable, action.paths)):
            return True
        case "mcp", "agent":
            return True
    return await approve(Approval(id=uuid.uuid4().hex, title=action.title, details=action.details))
