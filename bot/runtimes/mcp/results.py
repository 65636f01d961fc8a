"""A tool's result, as the model gets it."""

import base64
import contextlib
import json
from typing import Any, NamedTuple

from mcp import types

MAX_OUTPUT = 40_000
"""In characters. A result must leave room in the default `context_budget`."""


class Output(NamedTuple):
    text: str
    failed: bool
    images: tuple[bytes, ...] = ()


def read(result: types.CallToolResult) -> Output:
    texts, images = [], []
    for block in result.content:
        match block:
            case (
                types.TextContent(text=text)
                | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
            ):
                texts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                texts.append(f"{name}: {uri}")
            case types.ImageContent(data=data) if image := _decoded(data):
                images.append(image)
            case _:
                texts.append(f"(The tool also gave {block.type} content, which cannot be shown.)")
    if result.structured_content is not None and not _repeats(result.structured_content, texts):
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    text = "\n".join(texts) or ("" if images else "(The tool gave nothing back.)")
    return Output(bounded(text), result.is_error, tuple(images))


def bounded(output: str) -> str:
    if len(output) <= MAX_OUTPUT:
        return output
    return (
        f"{output[:MAX_OUTPUT]}\n\n(Roost cut this result: those are the first {MAX_OUTPUT:,} of "
        f"{len(output):,} characters. To see more, call the tool for a narrower part.)"
    )


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        return b""


def _repeats(data: Any, texts: list[str]) -> bool:
    """Whether the text already says it. SDKs wrap a bare value in an object with one key."""
    parsed = list(map(_parsed, texts))
    said = [*texts, *parsed, texts, parsed] if texts else []
    is_wrapper = isinstance(data, dict) and len(data) == 1
    return data in said or (is_wrapper and next(iter(data.values())) in said)


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
