"""The one boundary between a run and whatever executes it. All that crosses it can be JSON."""

from typing import Annotated, Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

Mode = Literal["ask", "agent", "plan"]

IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
"""How the images that models read begin. An attachment's own `media_type` may be wrong."""


class Wire(BaseModel):
    model_config = ConfigDict(
        frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64"
    )


class Attachment(Wire):
    name: str
    """As the sender typed it: not safe as a path."""
    media_type: str
    data: bytes


class Prompt(Wire):
    text: str
    attachments: tuple[Attachment, ...] = ()


class ToolSpec(Wire):
    name: str
    description: str
    parameters: dict[str, Any]


class McpServer(Wire):
    """A team's own tool server: a `command` spoken to over stdio, or a `url`."""

    name: str
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    """The tools to offer. None is all of them."""
    allow: tuple[str, ...] = ()
    """The tools that run unasked on the bot's host: names, or "read-only"."""
    is_personal: bool = False
    """Each person signs in for themselves, and there is no shared account."""
    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    """With `client_id`, an app that an owner has registered with the server."""
    scopes: tuple[str, ...] = ()
    """What a first sign-in asks for, in place of all that the server offers."""


class Workspace(Wire):
    """Where a turn works. It becomes a path only on the machine that executes the turn."""

    agent: str
    audience: str
    directory: str | None = None
    """None is the audience's own default folder."""
    branch: str | None = None
    """Work in this branch's git worktree of `directory`, made from `base` if it is new."""
    base: str | None = None


class Turn(Wire):
    run_id: str
    session_id: str
    native_id: str | None = None
    """The runtime's own ID for the session to resume. None starts one."""
    history: tuple[str, ...] = ()
    """Every `Transcript` entry that this session has emitted, in order."""
    resume_from: int | None = None
    """Go on with the turn that stopped after so many entries. The prompt may then be empty."""
    calls_made: int = 0
    """How many tool calls that turn had made."""
    has_pending_call: bool = False
    """The call with which the history ends waits for a decision, and has not been made."""
    instructions: str
    """The stable part of the prompt. When it changes, it applies from this turn."""
    prompt: Prompt
    tools: tuple[ToolSpec, ...] = ()
    """Roost's tools. They never change within a session."""
    workspace: Workspace
    model: str | None = None
    effort: str | None = None
    mode: Mode = "ask"
    context_budget: int | None = None
    """The most tokens in one request, for a runtime that does not compact its own sessions."""
    own_tools: bool = True
    """False withholds the runtime's shell and file tools."""
    mcp_servers: tuple[McpServer, ...] = ()
    """Servers for the runtime itself to reach, as on a connected machine."""


class Started(Wire):
    """Emitted, and awaited, just before the prompt may reach the model. Never replayed after."""

    type: Literal["started"] = "started"
    native_id: str | None = None


class Text(Wire):
    """More of the answer. A new `item` begins a new paragraph; `whole` replaces the item."""

    type: Literal["text"] = "text"
    item: str
    text: str
    whole: bool = False


class Reasoning(Wire):
    type: Literal["reasoning"] = "reasoning"
    text: str


class ToolStarted(Wire):
    type: Literal["tool_started"] = "tool_started"
    id: str
    name: str
    input: str = ""


class ToolFinished(Wire):
    type: Literal["tool_finished"] = "tool_finished"
    id: str
    output: str = ""
    failed: bool = False


class Progress(Wire):
    """A sign of life with nothing to show, such as a command's output."""

    type: Literal["progress"] = "progress"
    characters: int = 0
    """How much of a tool call's arguments the model has just written."""


class Notice(Wire):
    """Something the runtime is coping with, such as a rate limit. It is not progress."""

    type: Literal["notice"] = "notice"
    text: str
    lasting: bool = False
    """Stays under the finished reply."""


class Usage(Wire):
    """Tokens spent since the last `Usage`, and how full the session now is."""

    type: Literal["usage"] = "usage"
    input_tokens: int = 0
    cached_tokens: int = 0
    """Those of `input_tokens` that were read from the provider's cache."""
    cache_write_tokens: int = 0
    """Those of `input_tokens` that were written to it, which some providers charge more for."""
    output_tokens: int = 0
    context_used: int | None = None
    context_kept: int | None = None
    """What the session would hold with its tool results cleared."""
    has_folded: bool = False
    """Messages have been left out of the session, since they no longer fitted."""
    context_window: int | None = None
    provider: str | None = None
    model: str | None = None
    """What spent them, where the runtime knows. After an outage it is the fallback."""


class Transcript(Wire):
    """State for Roost to keep, from a runtime that keeps none. See `Turn.history`."""

    type: Literal["transcript"] = "transcript"
    entry: str
    closes: bool = False
    """It only rounds off a turn that was cut short. A turn that is to go on leaves it out."""


Event = Annotated[
    Started
    | Text
    | Reasoning
    | ToolStarted
    | ToolFinished
    | Progress
    | Notice
    | Usage
    | Transcript,
    Field(discriminator="type"),
]


class ToolCall(Wire):
    id: str
    name: str
    arguments: dict[str, Any]


class Approval(Wire):
    id: str
    title: str
    details: str
    """Exactly what would happen, as plain text: the whole command, diff or arguments."""


class Question(Wire):
    id: str
    question: str
    options: tuple[str, ...] = ()


class Outcome(Wire):
    answer: str
    """The turn's last message alone, without the narration before it. In plan mode, the plan."""


class WebResult(Wire):
    url: str
    title: str
    summary: str = ""


class ModelChoice(Wire):
    id: str
    efforts: tuple[str, ...] = ()


class Abilities(Wire):
    steers: bool = False
    keeps_context: bool = False
    """The runtime compacts its own sessions, so Roost's context budget does not apply."""
    resumes: bool = False
    """A turn that was cancelled outside a tool call can go on. See `Turn.resume_from`."""


SEE_DETAILS = "An owner can see why under Details."
"""Ends the message of a failure whose cause only its `detail` can give."""


class RuntimeFailure(Exception):
    """A turn failed. The message is shown in chat: the cause and the fix, no provider output."""

    def __init__(self, message: str, *, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail
        """The provider's own words, unredacted. They are for owners only."""


class NotReady(RuntimeFailure):
    """A failure before `Started` that may pass, such as a slow start."""


class Offline(NotReady):
    """The machine that should execute the turn is not connected."""


class Interrupted(RuntimeFailure):
    """The machine that was executing the turn has gone."""


class SessionLost(RuntimeFailure):
    """The session cannot be resumed. Raised before `Started`."""


class ContextFull(RuntimeFailure):
    """The session no longer fits the model's window."""


class Host(Protocol):
    """One run's side of a turn. Requests may take hours, and may be cancelled."""

    async def emit(self, event: Event) -> None: ...

    async def call_tool(self, call: ToolCall) -> str:
        """Run one of Roost's tools and return JSON. A refusal is a result, never an exception."""

    async def approve(self, approval: Approval) -> bool: ...

    async def ask(self, question: Question) -> str | None:
        """None means that nobody answered."""


class Runtime(Protocol):
    """Serves one agent. Turns of different sessions may run at once."""

    abilities: Abilities

    async def run(self, turn: Turn, host: Host) -> Outcome:
        """Execute one turn, or raise `RuntimeFailure`.

        Cancelling the call interrupts the turn. The cancellation propagates only once the runtime
        and its child processes have stopped, and events emitted until then still count.
        """

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        """Add to a running turn. True promises that the model reads it before `run` returns."""

    async def catalogue(self) -> list[ModelChoice]:
        """The models on offer. Empty when the runtime has no list."""

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        """Read a file inside the workspace, or raise `RuntimeFailure`."""

    async def close(self) -> None: ...
