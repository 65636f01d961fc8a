"""What a runtime has said so far, and what of it is not yet saved."""

from dataclasses import dataclass, field

from bot.base.redaction import Redactor
from bot.runtimes import protocol as events
from platforms.parts import shorten
from store import sessions
from store.database import Transaction
from store.tables import Run, ToolUse

MAX_TOOL_TEXT = 24_000


@dataclass
class Unsaved:
    tool_uses: list[ToolUse] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)
    usage: list[events.Usage] = field(default_factory=list)
    native_id: str | None = None

    def save(self, tx: Transaction, run: Run, session_id: str) -> None:
        session = sessions.get(tx, session_id)
        session.native_id = self.native_id or session.native_id
        sessions.extend_transcript(tx, session_id, self.transcript)
        tx.add_all(ToolUse(**use.model_dump(exclude={"id"})) for use in self.tool_uses)
        run.tool_calls += len(self.tool_uses)
        for usage in self.usage:
            run.input_tokens += usage.input_tokens
            run.output_tokens += usage.output_tokens


class Stream:
    def __init__(self, run_id: str, redact: Redactor) -> None:
        self._run_id = run_id
        self._redact = redact
        self._items: dict[str, str] = {}
        self._tools: dict[str, events.ToolStarted] = {}
        self._reasoning = ""
        self._notice = ""
        self._unsaved = Unsaved()
        self.notices: dict[str, None] = {}
        self.transcript: list[str] = []
        self.native_id: str | None = None
        self.context_used = 0
        self.context_window: int | None = None

    def add(self, event: events.Event) -> None:
        self._notice = event.text if isinstance(event, events.Notice) else ""
        match event:
            case events.Text(item=item, text=text, whole=whole):
                self._items[item] = text if whole else self._items.get(item, "") + text
                self._reasoning = ""
            case events.Reasoning(text=text):
                self._reasoning = (self._reasoning + text)[-4_000:]
            case events.ToolStarted(id=id):
                self._tools[id], self._reasoning = event, ""
            case events.ToolFinished(id=id) if id in self._tools:
                self._record(self._tools.pop(id), event.output, event.failed)
            case events.Notice(text=text, lasting=True):
                self.notices[self._redact(text)] = None
            case events.Usage():
                self._unsaved.usage.append(event)
                self.context_used = event.context_used or self.context_used
                self.context_window = event.context_window or self.context_window
            case events.Transcript(entry=entry):
                self._unsaved.transcript.append(entry)
                self.transcript.append(entry)
            case events.Started(native_id=str(id)):
                self._unsaved.native_id = self.native_id = id

    def conclude(self, answer: str, *, keep_narration: bool) -> None:
        """Reconcile what was streamed with the final answer."""
        if not keep_narration:
            self._items.clear()
        if "".join(answer.split()) not in "".join(self._text.split()):
            self._items[f"answer {len(self._items)}"] = answer

    def clear_text(self) -> None:
        self._items.clear()

    def abort_tools(self) -> None:
        while self._tools:
            self._record(self._tools.popitem()[1], "It did not finish.", failed=True)

    def text(self, *, whole: bool) -> str:
        return self._redact(self._text) if whole else self._redact.partial(self._text)

    @property
    def activity(self) -> str:
        if self._notice:
            return self._redact(self._notice)
        if self._tools:
            tool = next(reversed(self._tools.values()))
            return shorten(" ".join(self._redact(f"Using {tool.name} {tool.input}").split()), 150)
        thought = self._redact.partial(self._reasoning).replace("*", "").strip().rpartition("\n")[2]
        return f"Thinking: {shorten(thought, 140)}" if thought else ""

    def take_unsaved(self) -> Unsaved:
        unsaved, self._unsaved = self._unsaved, Unsaved()
        return unsaved

    @property
    def _text(self) -> str:
        return "\n\n".join(text.strip("\n") for text in self._items.values() if text.strip())

    def _record(self, tool: events.ToolStarted, output: str, failed: bool) -> None:
        if "\0" in output or output.count("\ufffd") > len(output) // 10:
            output = "(Binary output is left out.)"
        input, output = (shorten(self._redact(t), MAX_TOOL_TEXT) for t in (tool.input, output))
        use = ToolUse(run_id=self._run_id, name=tool.name, input=input, output=output)
        use.failed = failed
        self._unsaved.tool_uses.append(use)
