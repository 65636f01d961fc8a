"""A session's messages, as the model gets them and as `Transcript` entries.

A transcript is saved before each tool call, so it may end in the middle of a turn. That turn then
either goes on from there, or is closed by the next.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from uuid import uuid4

from pydantic import ValidationError
from pydantic_ai import messages as ai

from bot.runtimes.api import cuts
from bot.runtimes.protocol import Host, SessionLost, Transcript, Turn

KEPT_CHARACTERS = 1_000_000
"""How much of the latest sessions stays parsed. Parsed, it takes several times the space."""
LARGE_ENTRY = 100_000
"""An entry of this many characters, such as one with a long file, is parsed anew each turn."""

CUT_SHORT = "(This answer was cut short.)"
NO_RESULT = "The turn was interrupted before this call gave a result. It may have taken effect."
NOT_MADE = "The turn was interrupted before this call was made."
PENDING = json.dumps(
    {
        "status": "PENDING",
        "message": "Not made yet: this step waits for a person's decision on a card, and then "
        "goes on by itself. Do not call it again, unless you are told that it was stopped.",
    }
)
SET_ASIDE = "(This waits for a decision.)"
GOING_ON = "[m0 · Roost] The earlier request that was left pending goes on now. Finish that one."

# Build the validator on import, which happens on a thread, and not during the first turn.
ai.ModelMessagesTypeAdapter.rebuild()


class History:
    """One session's messages, of which the newest may not be saved yet."""

    def __init__(self, messages: list[ai.ModelMessage]) -> None:
        self.messages = messages
        self._saved = len(messages)
        self.cut = cuts.Cut.latest_in(messages)
        self._is_cut_recorded = True

    @property
    def sent(self) -> list[ai.ModelMessage]:
        """The messages as they fit into a request."""
        return self.cut.applied_to(self.messages)

    def make(self, cut: cuts.Cut) -> None:
        """Send the messages with this cut from now on. The next response records it."""
        self.cut, self._is_cut_recorded = cut, False

    def add(self, message: ai.ModelMessage) -> None:
        if isinstance(message, ai.ModelResponse) and not self._is_cut_recorded:
            recorded = {**(message.metadata or {}), cuts.KEY: asdict(self.cut)}
            message, self._is_cut_recorded = replace(message, metadata=recorded), True
        self.messages.append(message)

    def add_to_request(self, part: ai.ModelRequestPart) -> None:
        """Add a part to the unanswered request, as some servers refuse two requests in a row."""
        if self.unsaved and isinstance(last := self.messages[-1], ai.ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, part])
        else:
            self.add(ai.ModelRequest([part]))

    @property
    def unsaved(self) -> list[ai.ModelMessage]:
        return self.messages[self._saved :]

    @property
    def characters(self) -> int:
        """The length of all that people, tools and the model have said, without its reasoning."""
        total = 0
        for part in (part for message in self.sent for part in message.parts):
            if isinstance(part, ai.UserPromptPart | ai.ToolReturnPart | ai.TextPart):
                items = part.content if isinstance(part.content, list) else [part.content]
                total += sum(len(item) for item in items if isinstance(item, str))
        return total

    @property
    def open_calls(self) -> list[ai.ToolCallPart]:
        """The last response's calls that have no result yet. Results come in the calls' order."""
        results = 0
        for message in reversed(self.messages):
            if isinstance(message, ai.ModelResponse):
                return message.tool_calls[results:]
            results += sum(isinstance(part, ai.ToolReturnPart) for part in message.parts)
        return []

    @property
    def answer(self) -> ai.ModelResponse | None:
        """The response that ended the last turn. None while that turn is unfinished."""
        last = self.messages[-1] if self.messages else None
        return last if isinstance(last, ai.ModelResponse) and not last.tool_calls else None

    def close_turn(self, partial: str = "", *, is_pending: bool = False) -> None:
        """Round off an unfinished turn so that another can follow: every call gets a result."""
        if self.answer or not self.messages:
            return
        for index, call in enumerate(self.open_calls):
            result = PENDING if is_pending else NOT_MADE if index else NO_RESULT
            self.add_to_request(ai.ToolReturnPart(call.tool_name, result, call.tool_call_id))
        text = SET_ASIDE if is_pending else f"{partial}\n\n{CUT_SHORT}".lstrip()
        self.add(ai.ModelResponse([ai.TextPart(text)]))

    def take_up(self, entries: Sequence[str]) -> None:
        """Make the calls again that were open after these entries, which other turns followed."""
        earlier = History([message for entry in entries for message in _parse(entry)])
        self.add_to_request(ai.UserPromptPart(GOING_ON))
        # Providers refuse an ID that comes twice, and Mistral takes only nine letters and digits.
        if calls := [
            ai.ToolCallPart(call.tool_name, call.args, uuid4().hex[:9])
            for call in earlier.open_calls
        ]:
            self.add(ai.ModelResponse(calls))

    def tokens_kept(self, used: int) -> int:
        """What would be left of `used` tokens with the tool results cleared."""
        sizes = cuts.result_sizes(self.sent)
        clearable = sum(max(0, size - cuts.KEPT_OF_CLEARED) for size in sizes)
        return max(1, used - clearable // 4)

    def discard_unsaved(self) -> None:
        del self.messages[self._saved :]
        self.cut, self._is_cut_recorded = cuts.Cut.latest_in(self.messages), True

    async def save(self, host: Host, *, closes: bool = False) -> None:
        """Emit the unsaved messages as one `Transcript` entry."""
        if unsaved := self.unsaved:
            self._saved = len(self.messages)
            entry = ai.ModelMessagesTypeAdapter.dump_json(unsaved, exclude_none=True)
            await host.emit(Transcript(entry=entry.decode(), closes=closes))


class Histories:
    """Keeps recent sessions parsed, so that a turn reads only the entries that are new."""

    def __init__(self) -> None:
        self._recent: dict[str, dict[str, Sequence[ai.ModelMessage]]] = {}
        self._sizes: dict[str, int] = {}

    def of(self, turn: Turn) -> History:
        """The history of a turn's session. Raises `SessionLost` if an entry cannot be read."""
        known = self._recent.pop(turn.session_id, {})
        messages: list[ai.ModelMessage] = []
        for entry in turn.history:
            parsed = known.get(entry) or _parse(entry)
            messages += parsed
            if len(entry) < LARGE_ENTRY:
                known[entry] = parsed
        if known:
            self._recent[turn.session_id] = known
            self._sizes[turn.session_id] = sum(map(len, known))
        while sum(self._sizes.values()) > KEPT_CHARACTERS and len(self._recent) > 1:
            oldest = next(iter(self._recent))
            del self._recent[oldest], self._sizes[oldest]
        return History(messages)


def _parse(entry: str) -> Sequence[ai.ModelMessage]:
    try:
        return ai.ModelMessagesTypeAdapter.validate_json(entry)
    except ValidationError:
        raise SessionLost("The session's history cannot be read.") from None
