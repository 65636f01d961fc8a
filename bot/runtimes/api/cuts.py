"""How a session's messages are sent once they no longer fit. What is stored never changes.

A cut is recorded with the response that followed it. Every later request repeats it exactly, so the
provider's cache is lost only when a new cut is made.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic_ai import messages as ai

from bot.runtimes.summarising import size_of, start_of

KEY = "roost_cut"
"""The key of a cut in a response's metadata."""
KEPT_OF_CLEARED = 400
CLEARED = " [The rest was cleared to save room. If the call only reads, repeat it to see more.]"
SHORTENED = " [The rest did not fit. Ask for less at a time, or for the next part.]"


@dataclass(frozen=True)
class Cut:
    """Each position is an index into the stored messages, and applies to all before it."""

    folded: int = 0
    """These are replaced by the digest. The message at this index is a response."""
    digest: str = ""
    cleared: int = 0
    """Their tool results keep only their start."""
    made_at: int = 0
    """Their tool results keep `longest` bytes, and their reasoning is left out, since Claude
    refuses signed reasoning once anything before it has changed."""
    longest: int = 0

    @classmethod
    def latest_in(cls, messages: Sequence[ai.ModelMessage]) -> "Cut":
        recorded = ((message.metadata or {}).get(KEY) for message in reversed(messages))
        return cls(**next(filter(None, recorded), {}))

    def applied_to(self, messages: Sequence[ai.ModelMessage]) -> list[ai.ModelMessage]:
        sent: list[ai.ModelMessage] = []
        if self.folded:
            sent.append(ai.ModelRequest([ai.UserPromptPart(self.digest)]))
        for index, message in enumerate(messages[self.folded : self.made_at], self.folded):
            if isinstance(message, ai.ModelResponse):
                spoken = [part for part in message.parts if not isinstance(part, ai.ThinkingPart)]
                sent.append(replace(message, parts=spoken))
            else:
                parts = [self._part(part, index) for part in message.parts]
                sent.append(replace(message, parts=parts))
        return [*sent, *messages[self.made_at :]]

    def _part(self, part: ai.ModelRequestPart, index: int) -> ai.ModelRequestPart:
        if not isinstance(part, ai.ToolReturnPart):
            return part
        if index < self.cleared:
            content = start_of(str(part.content), KEPT_OF_CLEARED, CLEARED)
        else:
            content = start_of(str(part.content), self.longest, SHORTENED)
        return ai.ToolReturnPart(part.tool_name, content, part.tool_call_id)


def texts_in(message: ai.ModelMessage) -> Iterator[tuple[str, str]]:
    """Each text in a message, after its kind: prompt, answer, reasoning, call or result."""
    for part in message.parts:
        match part:
            case ai.UserPromptPart(content=content):
                items = [content] if isinstance(content, str) else content
                yield "prompt", "\n".join(item for item in items if isinstance(item, str))
            case ai.TextPart():
                yield "answer", part.content
            case ai.ThinkingPart():
                yield "reasoning", part.content
            case ai.ToolCallPart():
                yield "call", f"{part.tool_name} {part.args_as_json_str()}"
            case ai.ToolReturnPart():
                yield "result", str(part.content)


def result_sizes(messages: Sequence[ai.ModelMessage]) -> list[int]:
    return [size_of(text) for each in messages for kind, text in texts_in(each) if kind == "result"]
