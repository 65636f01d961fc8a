"""Codex's notifications as Roost's events."""

import json

from bot.runtimes.codex.server import Json
from bot.runtimes.driver import server_failed
from bot.runtimes.protocol import (
    Event,
    Notice,
    Progress,
    Reasoning,
    Text,
    ToolFinished,
    ToolStarted,
    Usage,
)


def event_of(method: str, params: Json) -> Event | None:
    """The event for a notification, or None if there is nothing to report."""
    match method, params:
        case "item/agentMessage/delta" | "item/plan/delta", _:
            return Text(item=params["itemId"], text=params["delta"])
        case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta", _:
            return Reasoning(text=params["delta"])
        case "item/commandExecution/outputDelta" | "item/mcpToolCall/progress", _:
            return Progress()
        case "item/started", {"item": {"type": "contextCompaction"}}:
            return Notice(text="Codex is compacting its context.")
        case "item/started", {"item": item}:
            return _started(item)
        case "item/completed", {"item": item}:
            return _completed(item)
        case "thread/tokenUsage/updated", {"tokenUsage": {"last": last} as usage}:
            return Usage(
                input_tokens=last["inputTokens"],
                cached_tokens=last.get("cachedInputTokens") or 0,
                output_tokens=last["outputTokens"],
                context_used=last["totalTokens"],
                context_window=usage.get("modelContextWindow"),
            )
        case "error", {"willRetry": True}:
            return Notice(text="The model request failed. Codex is retrying.")
        case "mcpServer/startupStatus/updated", {"status": "failed", "name": name}:
            return server_failed(name)
    return None


def diff_of(item: Json) -> str:
    sections = []
    for change in item["changes"]:
        heading = f"{change['kind']['type'].capitalize()} {change['path']}"
        if destination := change["kind"].get("move_path"):
            heading += f", moving it to {destination}"
        sections.append(f"{heading}\n{change['diff']}")
    return "\n".join(sections)


def paths_of(item: Json) -> list[str]:
    pairs = ((change["path"], change["kind"].get("move_path")) for change in item["changes"])
    return [path for pair in pairs for path in pair if path]


def _started(item: Json) -> ToolStarted | None:
    match item["type"]:
        case "commandExecution":
            name, given = "shell", item["command"]
        case "fileChange":
            name, given = "edit", diff_of(item)
        case "imageView":
            name, given = "view_image", item["path"]
        case "dynamicToolCall" | "mcpToolCall":
            name = ".".join(filter(None, [item.get("server"), item["tool"]]))
            given = json.dumps(item["arguments"], ensure_ascii=False)
        case _:
            return None
    return ToolStarted(id=item["id"], name=name, input=given)


def _completed(item: Json) -> Event | None:
    match item["type"]:
        case "agentMessage" | "plan":
            return Text(item=item["id"], text=item["text"], whole=True)
        case "commandExecution" | "fileChange" | "imageView":
            output = item.get("aggregatedOutput") or ""
        case "dynamicToolCall" | "mcpToolCall":
            parts = item.get("contentItems") or (item.get("result") or {}).get("content") or []
            output = "\n".join(part["text"] for part in parts if "text" in part)
        case _:
            return None
    failed = item.get("status") in ("failed", "declined")
    return ToolFinished(id=item["id"], output=output, failed=failed)
