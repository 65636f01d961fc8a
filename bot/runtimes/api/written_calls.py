"""Reads tool calls that a model wrote as text, and that its server passed on as the answer."""

import json
import re
from collections.abc import Sequence
from uuid import uuid4

from pydantic_ai import messages as ai

from bot.runtimes.api.answer_text import CALL_TAG
from bot.runtimes.protocol import RuntimeFailure

CLOSING_TAG = "</tool_call>"
BARE_CALL = re.compile(r'\{\s*(?:"type":\s*"function",\s*)?"name":\s*"(?:roost_|mcp__)')
LAYOUT = re.compile(r"</?tool_call>|\\+[nrt]|[^\w{}]")
"""What may differ between a text and its quotation: tags, spacing, punctuation and escapes."""
UNUSABLE = (
    "The model wrote a tool call as text that Roost could not run, so that step was not done. "
    "Retry, check that its server has tool calling on, or choose a stronger `model`."
)


def calls_in(ending: str, history: Sequence[ai.ModelMessage]) -> list[ai.ToolCallPart]:
    """The calls that make up this end of an answer. With words after them, they are examples.

    One that the model has read, in a message or a tool's result, is a quotation.
    Raises `RuntimeFailure` for a call that cannot be read.
    """
    ending = ending.strip()
    if ending.startswith(CALL_TAG):
        blocks = [block.partition(CLOSING_TAG) for block in ending.split(CALL_TAG)[1:]]
        written = [(inside.strip(), after) for inside, _, after in blocks]
    elif BARE_CALL.match(ending):
        written = [(ending, "")]
    else:
        return []
    if any(after.strip() for _, after in written):
        return []
    if _has_read(history, [inside for inside, _ in written]):
        return []
    calls: list[ai.ToolCallPart] = []
    for rest, _ in written:
        while rest:
            if calls and not rest.startswith("{"):
                return []
            call, rest = _first_call(rest)
            calls.append(call)
    if not calls:
        raise RuntimeFailure(UNUSABLE)
    return calls


def _has_read(history: Sequence[ai.ModelMessage], texts: Sequence[str]) -> bool:
    wanted = list(filter(None, (LAYOUT.sub("", text) for text in texts)))
    read = (
        LAYOUT.sub("", str(part.content))
        for message in history
        for part in message.parts
        if isinstance(part, ai.UserPromptPart | ai.ToolReturnPart | ai.RetryPromptPart)
    )
    return any(text in each for each in read for text in wanted)


def _first_call(text: str) -> tuple[ai.ToolCallPart, str]:
    """The call with which a text begins, and the rest of the text."""
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        raise RuntimeFailure(UNUSABLE) from None
    match value:
        case {"name": str(name), **rest}:
            given = rest.get("arguments", rest.get("parameters", rest)) or {}
            arguments = given if isinstance(given, str) else json.dumps(given)
            # Mistral's chat template takes only IDs of nine letters and digits.
            return ai.ToolCallPart(name, arguments, uuid4().hex[:9]), text[end:].lstrip()
    raise RuntimeFailure(UNUSABLE)
