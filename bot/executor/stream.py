"""Collects a runtime's events into an answer, an activity line and records to store."""

import json
from dataclasses import dataclass

from bot.base.redaction import Redactor
from bot.kernel.tools import PREFIX, USE_TOOL
from bot.runs.views import MAX_TOOL_TEXT
from bot.runtimes import protocol as events
from platforms.parts import shorten
from store.tables import ToolUse

MAX_CHARACTERS = 200_000
"""The limit on a run's text, and on one unbroken stretch of reasoning and tool arguments."""
CHARACTERS_PER_TOKEN = 4
REASONING_KEPT = 4_000


@dataclass(frozen=True)
class Records:
    """All that a run has produced so far, apart from its text."""

    tool_uses: tuple[ToolUse, ...]
    transcript: tuple[str, ...]
    native_id: str | None
    usage: tuple[events.Usage, ...]


class Stream:
    """What a runtime has said so far. Nothing leaves it when saved, so a save can be repeated."""

    def __init__(self, run_id: str, redact: Redactor) -> None:
        self._run_id = run_id
        self._redact = redact
        self._paragraphs: dict[str, list[str]] = {}
        self._text_length = 0
        self._finished_paragraphs: set[str] = set()
        self._is_closed = False
        self._reasoning = ""
        self._unshown_length = 0
        self._notice = ""
        self._open_tools: dict[str, events.ToolStarted] = {}
        self._tool_uses: list[ToolUse] = []
        self._usage: list[events.Usage] = []
        self._uncounted_characters = 0
        self.too_long = False
        """It has passed `MAX_CHARACTERS`, and takes no more text."""
        self.has_acted = False
        """It has begun a tool that is not Roost's own, such as a shell command."""
        self.notices: dict[str, None] = {}
        self.transcript: list[str] = []
        self.native_id: str | None = None
        self.context_used = 0
        self.context_kept = 0
        self.has_folded = False
        self.context_window: int | None = None

    def add(self, event: events.Event) -> None:
        self._notice = event.text if isinstance(event, events.Notice) else ""
        match event:
            case events.Text(item=item, text=text, whole=whole):
                before = self._text_length
                self._add_text(item, text, replace=whole)
                self._uncounted_characters += max(0, self._text_length - before)
                self._end_reasoning()
            case events.Reasoning(text=text):
                self._reasoning = (self._reasoning + text)[-REASONING_KEPT:]
                self._count_unshown(len(text))
            case events.Progress(characters=characters):
                self._count_unshown(characters)
            case events.ToolStarted(id=id):
                self._open_tools[id] = _inner_call(event)
                self.has_acted |= not event.name.startswith(PREFIX)
                self._end_reasoning()
            case events.ToolFinished(id=id) if id in self._open_tools:
                self._record_tool(self._open_tools.pop(id), event.output, event.failed)
            case events.Notice(text=text, lasting=True):
                self.notices[self._redact(text)] = None
            case events.Usage():
                self._finished_paragraphs = set(self._paragraphs)
                self.count(event)
                if event.output_tokens:
                    self._uncounted_characters = 0
                self.context_used = event.context_used or self.context_used
                self.context_kept = event.context_kept or self.context_kept
                self.has_folded |= event.has_folded
                self.context_window = event.context_window or self.context_window
            case events.Transcript(entry=entry):
                self.transcript.append(entry)
                self._is_closed = event.closes
            case events.Started(native_id=str(id)):
                self.native_id = id

    def count(self, usage: events.Usage) -> None:
        """Add to what the run has spent."""
        self._usage.append(usage)

    def conclude(self, answer: str, *, keep_narration: bool) -> None:
        """Add a turn's final answer, unless it has already been streamed."""
        if not keep_narration:
            self.clear_text()
        if "".join(_mend_surrogates(answer).split()) not in "".join(self._text.split()):
            self._add_text(f"answer {len(self._paragraphs)}", answer, replace=True)

    def go_on_from(self, text: str) -> None:
        """Begin with what the run had written before it was parked."""
        self._add_text("earlier", text, replace=True)
        self._finished_paragraphs = set(self._paragraphs)

    def drop_unfinished_text(self) -> None:
        """Forget the text of the request under way. Call it before that request is cancelled."""
        for item in self._paragraphs.keys() - self._finished_paragraphs:
            self._add_text(item, "", replace=True)

    def rewind(self) -> None:
        """Forget the call that was not made, and what closed the cancelled turn."""
        self._open_tools.clear()
        if self._is_closed:
            self._is_closed = False
            self.transcript.pop()

    def clear_text(self) -> None:
        self._paragraphs.clear()
        self._text_length = 0

    def abort_tools(self) -> None:
        """Record the tool calls that are still open as failed."""
        while self._open_tools:
            _, tool = self._open_tools.popitem()
            self._record_tool(tool, "It did not finish.", failed=True)

    def text(self, *, whole: bool) -> str:
        """The redacted text. Unless it is `whole`, an end that more text could change is held."""
        if whole:
            return self._redact(self._text)
        return self._redact.partial(self._text.removesuffix("\ufffd"))

    @property
    def activity(self) -> str:
        """One line on what the runtime is doing, for the preview's footer."""
        if self._notice:
            return self._redact(self._notice)
        if self._open_tools:
            tool = next(reversed(self._open_tools.values()))
            doing = (
                f"Using {tool.name.rpartition('roost_')[2]} {_values_in(self._redact(tool.input))}"
            )
            return shorten(" ".join(self._redact(doing).split()), 150)
        reasoning = self._redact.partial(_mend_surrogates(self._reasoning))
        last_line = reasoning.replace("*", "").strip().rpartition("\n")[2]
        return f"Thinking: {shorten(last_line, 140)}" if last_line else ""

    def records(self, *, whole: bool) -> Records:
        """Unless they are `whole`, output that no `Usage` has covered yet is estimated."""
        estimate = 0 if whole else self._uncounted_characters // CHARACTERS_PER_TOKEN
        usage = (*self._usage, events.Usage(output_tokens=estimate)) if estimate else self._usage
        return Records(tuple(self._tool_uses), tuple(self.transcript), self.native_id, tuple(usage))

    @property
    def _text(self) -> str:
        paragraphs = ("".join(pieces) for pieces in self._paragraphs.values())
        return _mend_surrogates("\n\n".join(p.strip("\n") for p in paragraphs if p.strip()))

    def _add_text(self, item: str, text: str, *, replace: bool) -> None:
        if self._text_length == MAX_CHARACTERS and self.too_long:
            return
        pieces = self._paragraphs.setdefault(item, [])
        if replace:
            self._text_length -= sum(map(len, pieces))
            pieces.clear()
        room = MAX_CHARACTERS - self._text_length
        if len(text) > room:
            self.too_long = True
        pieces.append(text[:room])
        self._text_length += len(pieces[-1])

    def _count_unshown(self, characters: int) -> None:
        """Count output that is no part of the answer: reasoning, or a tool call's arguments."""
        self._unshown_length += characters
        self._uncounted_characters += characters
        if self._unshown_length > MAX_CHARACTERS:
            self.too_long = True

    def _end_reasoning(self) -> None:
        self._reasoning = ""
        self._unshown_length = 0

    def _record_tool(self, tool: events.ToolStarted, output: str, failed: bool) -> None:
        if "\0" in output or output.count("\ufffd") > len(output) // 10:
            output = "(Binary output is left out.)"
        self._tool_uses.append(
            ToolUse(
                run_id=self._run_id,
                name=tool.name,
                input=shorten(self._redact(tool.input), MAX_TOOL_TEXT),
                output=shorten(self._redact(output), MAX_TOOL_TEXT),
                failed=failed,
            )
        )


def _inner_call(call: events.ToolStarted) -> events.ToolStarted:
    """A call of `roost_use_tool` as people should see it: as a call of the tool that it names."""
    if not call.name.endswith(USE_TOOL):
        return call
    try:
        outer = json.loads(call.input)
        given = json.dumps(outer.get("arguments", {}), ensure_ascii=False)
        return events.ToolStarted(id=call.id, name=outer["name"], input=given)
    except (ValueError, LookupError, AttributeError):
        return call


def _values_in(arguments: str) -> str:
    """A tool call's arguments without their JSON, or as they are if they are no JSON object."""
    try:
        values = json.loads(arguments).values()
    except (ValueError, AttributeError, RecursionError):
        return arguments
    return _mend_surrogates(", ".join(each for each in values if isinstance(each, str)))


def _mend_surrogates(text: str) -> str:
    """Join the halves of characters that arrived in two events. A lone half becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
