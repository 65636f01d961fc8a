"""A run's side of a turn, for testing a runtime alone."""

import inspect
import json
from uuid import uuid4

from bot.runtimes.protocol import Prompt, Text, ToolSpec, Transcript, Turn, Workspace
from tests.fakes.model.watched import Watched


class RecordingHost(Watched):
    """Records what a runtime says and asks.

    `approves`, `answer` and each of `tools` (by name) is a value, a future, or a function (plain
    or async) of the approval, the question or the tool's arguments.
    """

    def __init__(self, tools=None, approves=True, answer=None):
        super().__init__()
        self.tools = tools or {}
        self.approves = approves
        self.answer = answer
        self.events = []
        self.calls = []
        self.approvals = []
        self.questions = []

    async def emit(self, event):
        self.events.append(event)
        self.changed()

    async def call_tool(self, call):
        result = self.tools.get(call.name, {"error": "UNKNOWN_TOOL", "message": call.name})
        return json.dumps(await self._request(self.calls, call, result, call.arguments))

    async def approve(self, approval):
        return await self._request(self.approvals, approval, self.approves, approval)

    async def ask(self, question):
        return await self._request(self.questions, question, self.answer, question)

    async def _request(self, record, request, response, argument):
        record.append(request)
        self.changed()
        response = response(argument) if callable(response) else response
        return await response if inspect.isawaitable(response) else response

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def text(self):
        """The streamed answer so far, as chat would show it."""
        items = {}
        for event in self.of(Text):
            items[event.item] = ("" if event.whole else items.get(event.item, "")) + event.text
        return "\n\n".join(items.values())

    @property
    def native_id(self):
        ids = [getattr(event, "native_id", None) for event in self.events]
        return next(filter(None, reversed(ids)), None)

    def resume(self, previous, text, **changes):
        """The turn that follows `previous`, which this host recorded, in the same session."""
        history = previous.history + tuple(event.entry for event in self.of(Transcript))
        session = {"history": history, "native_id": self.native_id or previous.native_id}
        return turn(text, **{**dict(previous), **session, **_fresh(text), **changes})


def tool(name, /, **types):
    """A tool whose arguments are given as JSON types: `tool("roost_ask", question="string")`."""
    properties = {argument: {"type": kind} for argument, kind in types.items()}
    parameters = {"type": "object", "properties": properties}
    return ToolSpec(name=name, description=f"The {name} tool.", parameters=parameters)


def turn(text="hello", attachments=(), **fields):
    """The first turn of a new session."""
    defaults = {
        "session_id": str(uuid4()),
        "instructions": "You are Moss.",
        "workspace": Workspace(agent="moss", audience="home"),
        "model": "test-model",
    }
    fields = {**defaults, **_fresh(text), **fields}
    if attachments:
        fields["prompt"] = Prompt(text=text, attachments=tuple(attachments))
    return Turn(**fields)


def _fresh(text):
    return {"run_id": str(uuid4()), "prompt": Prompt(text=text)}
