"""The names under which a model knows the tools of MCP servers."""

import re
import zlib

PREFIX = "mcp__"
MAX_NAME = 64


def name_for(server: str, tool: str) -> str:
    """Name an MCP tool for the model. A name that a provider would refuse gets a checksum."""
    return _fitted(f"{PREFIX}{server}__{tool}", MAX_NAME)


def is_mcp_name(name: str) -> bool:
    return name.startswith(PREFIX)


def name_in_coding_runtime(name: str) -> str:
    """A tool's name without the prefix that Codex reserves, and short enough for Claude's own."""
    if not is_mcp_name(name):
        return name
    return _fitted(name.removeprefix(PREFIX), MAX_NAME - len("mcp__roost__"))


def _fitted(name: str, limit: int) -> str:
    safe = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    if safe == name and len(name) <= limit:
        return name
    return f"{safe[: limit - 9]}_{zlib.crc32(name.encode()):08x}"
