"""Turns a session's stored messages into those that are sent: well-formed, and within limits.

The result depends on the stored messages alone. A later message changes how an earlier one is sent
only when it makes old files leave or records a refusal, so a provider's cache keeps working.
"""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from pydantic_ai import messages as ai

from bot.runtimes.api import attachments

Omission = Literal["pdfs", "images", "reasoning", "results"]
"""What a provider has refused: all earlier PDFs, images or reasoning, or the last tool results."""

OMITTED = "roost_omitted"
"""The key, in a response's metadata, of what had to be left out of the messages before it."""

NO_ANSWER = "(No answer.)"
NO_OUTPUT = "(No output.)"
WITHHELD = json.dumps(
    {"error": "WITHHELD", "message": "The call ran, but the model's provider refused its result."}
)
TOO_OLD = "it has left the conversation to save room, so ask for it again if you need it"


def messages_to_send(
    stored: Sequence[ai.ModelMessage], omitting: Collection[Omission]
) -> list[ai.ModelMessage]:
    """The messages for the next request, which itself leaves out what `omitting` names."""
    first_with_files = _first_with_files(stored)
    omitted = set(omitting)
    sent: list[ai.ModelMessage] = []
    for index, message in reversed(list(enumerate(stored))):
        is_old = index < first_with_files
        if isinstance(message, ai.ModelRequest):
            sent.append(_request(message, omitted, is_old))
        else:
            # Claude refuses signed reasoning once anything before it has changed.
            changed_before = is_old or bool(omitted - {"results"})
            sent.append(_response(message, keep_reasoning=not changed_before))
            omitted.discard("results")
            omitted.update((message.metadata or {}).get(OMITTED, ()))
    return _with_results_together(sent[::-1])


def _with_results_together(sent: Sequence[ai.ModelMessage]) -> list[ai.ModelMessage]:
    """Put a response's results, which are saved one by one, in one request and before its text."""

    def is_text(part: ai.ModelRequestPart) -> bool:
        return not isinstance(part, ai.ToolReturnPart)

    joined: list[ai.ModelMessage] = []
    for message in sent:
        if isinstance(message, ai.ModelRequest) and joined:
            if isinstance(last := joined[-1], ai.ModelRequest):
                message = replace(last, parts=[*last.parts, *message.parts])
                joined.pop()
            message = replace(message, parts=sorted(message.parts, key=is_text))
        joined.append(message)
    return joined


def with_reasoning_field(sent: Sequence[ai.ModelMessage], provider: str) -> list[ai.ModelMessage]:
    """Give each response a `reasoning_content`, which is empty where the model gave none."""
    empty = ai.ThinkingPart("", id="reasoning_content", provider_name=provider)

    def has_field(message: ai.ModelResponse) -> bool:
        thoughts = (part for part in message.parts if isinstance(part, ai.ThinkingPart))
        return any((part.id, part.provider_name) == (empty.id, provider) for part in thoughts)

    return [
        replace(message, parts=[empty, *message.parts])
        if isinstance(message, ai.ModelResponse) and not has_field(message)
        else message
        for message in sent
    ]


def _first_with_files(stored: Sequence[ai.ModelMessage]) -> int:
    """The index from which messages keep their images and PDFs.

    When a message takes the files past a limit, all earlier ones leave in one step. Dropping one
    for each that comes would change the start of every request.
    """
    first = 0
    sizes: list[int] = []
    for index, message in enumerate(stored):
        new = [attachments.size_of(file) for file in attachments.files_in([message])]
        sizes += new
        if new and (len(sizes) > attachments.MAX_FILES or sum(sizes) > attachments.MAX_FILE_BYTES):
            first = index
            sizes = new
    return first


def _request(message: ai.ModelRequest, omitted: set[Omission], is_old: bool) -> ai.ModelRequest:
    def item_to_send(item: ai.UserContent) -> ai.UserContent:
        if not isinstance(item, ai.BinaryContent):
            return item
        if ("pdfs" if item.media_type == attachments.PDF else "images") in omitted:
            return attachments.for_model(item.identifier, attachments.REFUSED)
        return attachments.for_model(item.identifier, TOO_OLD) if is_old else item

    parts: list[ai.ModelRequestPart] = []
    for part in message.parts:
        if isinstance(part, ai.UserPromptPart) and not isinstance(part.content, str):
            part = attachments.user_part([item_to_send(item) for item in part.content])
        elif isinstance(part, ai.ToolReturnPart):
            output = WITHHELD if "results" in omitted else str(part.content)
            content = output if output.strip() else NO_OUTPUT
            if '"$ref"' in content:
                # Gateways hand Gemini a JSON result parsed, and it takes this key for a file.
                content = f"Result:\n{content}"
            name = _valid_name(part.tool_name)
            part = ai.ToolReturnPart(name, content, part.tool_call_id)
        parts.append(part)
    return replace(message, parts=parts)


def _response(message: ai.ModelResponse, *, keep_reasoning: bool) -> ai.ModelResponse:
    """A response without blank text or malformed calls, over which providers refuse a request."""
    parts: list[ai.ModelResponsePart] = []
    for part in message.parts:
        match part:
            case ai.TextPart(content=text) if not text.strip():
                continue
            case ai.ThinkingPart() if not keep_reasoning:
                continue
            case ai.ToolCallPart():
                part = _well_formed(part)
        parts.append(part)
    if not any(isinstance(part, ai.TextPart | ai.ToolCallPart) for part in parts):
        parts.append(ai.TextPart(NO_ANSWER))
    return replace(message, parts=parts)


def _well_formed(call: ai.ToolCallPart) -> ai.ToolCallPart:
    try:
        call.args_as_dict(raise_if_invalid=True)
    except (ValueError, AssertionError):
        call = replace(call, args="{}")
    return replace(call, tool_name=_valid_name(call.tool_name))


def _valid_name(name: str) -> str:
    """A model can make up a tool's name that its own provider will not take back."""
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64] or "unnamed"
