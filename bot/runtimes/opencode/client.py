"""Roost's side of ACP: OpenCode's updates become events, and its requests become actions."""

import asyncio
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from acp import schema

from bot.runtimes.driver import ActiveTurn
from bot.runtimes.opencode.shell import Shell
from bot.runtimes.permissions import Action
from bot.runtimes.protocol import Event, Progress, Reasoning, Text, ToolFinished, ToolStarted

GUIDES = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")


@dataclass
class ToolCallState:
    """What is known so far of one tool call, which arrives in several updates."""

    name: str = ""
    given: dict[str, Any] = field(default_factory=dict)
    described: asyncio.Event = field(default_factory=asyncio.Event)
    allowed: bool | None = None
    """One call may ask twice: for a folder outside the workspace, then for what it does there."""


class Listener:
    """Turns one turn's ACP updates into events, and decides its permission requests."""

    def __init__(self, active: ActiveTurn, shell: Shell) -> None:
        self.events: asyncio.Queue[Event | None] = asyncio.Queue()
        """None means that a prompt has returned."""
        self.answer = ""
        self.message_id: str | None = None
        self.context_window: int | None = None
        self.output_count = 0
        """How many times the model has said or done something."""
        self._active = active
        self._shell = shell
        self._uses: defaultdict[str, ToolCallState] = defaultdict(ToolCallState)

    def update(self, update: object) -> None:
        if isinstance(update, schema.AgentMessageChunk | schema.ToolCallStart):
            self.output_count += 1
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                if update.message_id != self.message_id:
                    self.message_id = update.message_id
                    self.answer = ""
                self.answer += text
                self.events.put_nowait(Text(item=str(self.message_id), text=text))
            case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text)):
                self.events.put_nowait(Reasoning(text=text))
            case schema.ToolCallStart():
                self._uses[update.tool_call_id].name = update.title
                self.answer = ""
            case schema.ToolCallProgress():
                self._tool_progress(update)
            case schema.UsageUpdate():
                self.context_window = update.size

    async def permit(self, call: schema.ToolCallUpdate) -> bool:
        use = self._uses[call.tool_call_id]
        about = call.raw_input or {}
        if "parentDir" in about:
            return True  # A file tool asks again, with the path or the diff.
        if use.allowed is None:
            await use.described.wait()
            use.allowed = await self._active.permit(
                _action(use, about, self._active.bounds.workspace)
            )
            if use.allowed and use.name == "bash":
                self._shell.allow_once(use.given["command"])
        return use.allowed

    def _tool_progress(self, update: schema.ToolCallProgress) -> None:
        id = update.tool_call_id
        use = self._uses[id]
        if not use.described.is_set():
            use.given = update.raw_input or {}
            use.described.set()
            given = json.dumps(use.given, ensure_ascii=False)
            shown = use.given.get("command", given) if use.name == "bash" else given
            self.events.put_nowait(ToolStarted(id=id, name=use.name, input=str(shown)))
        if update.status not in ("completed", "failed"):
            self.events.put_nowait(Progress())
            return
        blocks = (getattr(part, "content", None) for part in update.content or ())
        output = "\n".join(b.text for b in blocks if isinstance(b, schema.TextContentBlock))
        exit_code = (update.raw_output or {}).get("metadata", {}).get("exit")
        failed = update.status == "failed" or bool(exit_code)
        self.events.put_nowait(ToolFinished(id=id, output=output, failed=failed))


class Client:
    """What the ACP connection calls. Outside a turn it ignores updates and refuses requests."""

    def __init__(self) -> None:
        self.listener: Listener | None = None

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        if self.listener:
            self.listener.update(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, **_: Any
    ) -> schema.RequestPermissionResponse:
        allowed = self.listener is not None and await self.listener.permit(tool_call)
        outcome = schema.AllowedOutcome(
            outcome="selected", option_id="once" if allowed else "reject"
        )
        return schema.RequestPermissionResponse(outcome=outcome)

    async def write_text_file(self, **_: Any) -> None:
        """Do nothing. OpenCode offers each approved edit to its editor, then makes it itself."""


def _action(use: ToolCallState, about: dict[str, Any], workspace: Path) -> Action:
    given = use.given
    match use.name:
        case "bash":
            return Action.command(given["command"], given.get("workdir"))
        case "read":
            return Action.read(given["filePath"], *_linked_guides(given["filePath"], workspace))
        case "grep":
            return Action.read(given.get("path") or ".")
        case "glob":
            return Action.search(given.get("path"), given["pattern"])
        case "edit" | "write":
            return Action.write([about["filepath"]], about["diff"])
        case "apply_patch":
            paths = [
                file[key]
                for file in about["files"]
                for key in ("filePath", "movePath")
                if file.get(key)
            ]
            return Action.write(paths, given["patchText"])
    return Action.tool("other" if use.name == "webfetch" else "mcp", use.name, given)


def _linked_guides(file: str, workspace: Path) -> list[str]:
    """The targets of linked guides above a file, which OpenCode reads along with that file."""
    folders = [f for f in (workspace / file).parents if workspace in f.parents]
    guides = (folder / name for folder in folders for name in GUIDES)
    return [str(guide.resolve()) for guide in guides if guide.is_symlink()]
