"""A session's messages, as the model gets them and as `Transcript` entries."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import ValidationError
from pydantic_ai import messages as ai

from bot.runtimes.protocol import Host, SessionLost, Transcript, Turn

KEPT_CHARACTERS = 1_000_000
"""How much of the latest sessions stays parsed. Parsed, it takes several times the space."""
LARGE_ENTRY = 100_000
"""An entry of this many characters, such as one with a long file, is parsed anew each turn."""

# Build the validator on import, which happens on a thread, and not during the first turn.
ai.ModelMessagesTypeAdapter.rebuild()


class History:
    """One session's messages, of which the newest may not be saved yet."""

    def __init__(self, messages: list[ai.ModelMessage]) -> None:
        self.messages = messages
        self._saved = len(messages)

    def add(self, message: ai.ModelMessage) -> None:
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
        for part in (part for message in self.messages for part in message.parts):
            if isinstance(part, ai.UserPromptPart | ai.ToolReturnPart | ai.TextPart):
                items = part.content if isinstance(part.content, list) else [part.content]
                total += sum(len(item) for item in items if isinstance(item, str))
        return total

    def discard_unsaved(self) -> None:
        del self.messages[self._saved :]

    async def save(self, host: Host) -> None:
        """Emit the unsaved messages as one `Transcript` entry.

        Call it only when every tool call has its result, since a turn may end after any entry.
        """
        if unsaved := self.unsaved:
            self._saved = len(self.messages)
            entry = ai.ModelMessagesTypeAdapter.dump_json(unsaved, exclude_none=True)
            await host.emit(Transcript(entry=entry.decode()))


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
