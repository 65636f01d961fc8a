"""Claude Code's own tools, as actions for the mode to rule on."""

import difflib
from typing import Any

from bot.runtimes.driver import ROOST_SERVER
from bot.runtimes.permissions import Action

QUESTION_TOOL = "AskUserQuestion"
OWN_TOOLS = ("Bash", "Read", "Glob", "Grep", "Edit", "Write", "WebFetch", "WebSearch")
"""Left out: sub-agents, schedules and workflows, which would work outside the chat's view."""


def action_of(tool: str, given: dict[str, Any]) -> Action:
    """Describe a call of one of Claude Code's tools as an `Action`."""
    match tool:
        case "Bash":
            return Action.command(given["command"])
        case "Read":
            return Action.read(given["file_path"])
        case "Grep":
            return Action.read(given.get("path") or ".")
        case "Glob":
            return Action.search(given.get("path"), given["pattern"])
        case "Write":
            path = given["file_path"]
            return Action.write([path], f"Write {path}\n{given['content']}")
        case "Edit":
            path = given["file_path"]
            before, after = given["old_string"].split("\n"), given["new_string"].split("\n")
            diff = difflib.unified_diff(before, after, n=len(before), lineterm="")
            scope = ", at every match" if given.get("replace_all") else ""
            return Action.write([path], "\n".join([f"Edit {path}{scope}", *list(diff)[3:]]))
    return Action.tool("mcp" if tool.startswith("mcp__") else "other", display_name(tool), given)


def display_name(tool: str) -> str:
    """A tool's name for people: `server.tool` for MCP, and the bare name for Roost's own."""
    name = tool.removeprefix(f"mcp__{ROOST_SERVER}__")
    return name.removeprefix("mcp__").replace("__", ".", 1)
