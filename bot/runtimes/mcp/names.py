"""The names under which a model knows the tools of MCP servers."""

import re
import zlib

PREFIX = "mcp__"
MAX_NAME = 64


def name_for(server: str, tool: str) -> str:
    """Name an MCP tool for the model. A name that a provider would refuse gets a checksum."""
    name = f"{PREFIX}{server}__{tool}"
    safe = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    if safe == name and len(name) <= MAX_NAME:
        return name
    return f"{safe[: MAX_NAME - 9]}_{zlib.crc32(name.encode()):08x}"


def is_mcp_name(name: str) -> bool:
    return name.startswith(PREFIX)
