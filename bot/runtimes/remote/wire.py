"""What the bot and a connected machine say to each other."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from bot.runtimes import protocol
from bot.runtimes.protocol import (
    Abilities,
    Approval,
    Event,
    Prompt,
    Question,
    ToolCall,
    Turn,
    Wire,
    Workspace,
)

VERSION = "1"
"""Raise it with any change, here or in `runtimes.protocol`, that an older side would misread."""
VERSION_HEADER = "Roost-Protocol"
ROUTE = "/machines"
TOKEN_VARIABLE = "ROOST_MACHINE_TOKEN"

HEARTBEAT_SECONDS = 20
"""After this much silence a side pings, and it gives up if half as long again brings nothing."""
GREETING_SECONDS = 20
MAX_DIRECTORIES = 25

REVOKED = 4001
REPLACED = 4002
"""Close codes after which a machine must not reconnect."""

Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]+$", max_length=1_000)]


class Offer(Wire):
    """A machine's first message."""

    runtimes: Annotated[dict[Line, Abilities], Field(min_length=1, max_length=10)]
    directories: Annotated[tuple[Line, ...], Field(min_length=1, max_length=MAX_DIRECTORIES)]


class Welcome(Wire):
    """The bot's answer to an `Offer`. Everything after this is a `Frame`."""

    name: str


class RunTurn(Wire):
    type: Literal["run_turn"] = "run_turn"
    runtime: str
    turn: Turn


class Steer(Wire):
    type: Literal["steer"] = "steer"
    run_id: str
    prompt: Prompt


class ListModels(Wire):
    type: Literal["list_models"] = "list_models"
    agent: str
    runtime: str


class ListWorktrees(Wire):
    type: Literal["list_worktrees"] = "list_worktrees"
    workspace: Workspace


class ReadFile(Wire):
    type: Literal["read_file"] = "read_file"
    workspace: Workspace
    path: str
    max_bytes: int = Field(ge=0)


class FileContent(Wire):
    data: bytes


class ForHost(Wire):
    """A machine's only request: a call to the `Host` of a run that it was given."""

    type: Literal["for_host"] = "for_host"
    run_id: str
    call: protocol.Started | ToolCall | Approval | Question


Order = RunTurn | Steer | ListModels | ListWorktrees | ReadFile | ForHost


class Request(Wire):
    """Gets exactly one `Result` or `Failure`, even when it has been cancelled."""

    type: Literal["request"] = "request"
    id: int
    order: Annotated[Order, Field(discriminator="type")]


class Cancel(Wire):
    type: Literal["cancel"] = "cancel"
    id: int


class Result(Wire):
    type: Literal["result"] = "result"
    id: int
    value: Any


FAILURES = {
    "NotReady": protocol.NotReady,
    "SessionLost": protocol.SessionLost,
    "Overflow": protocol.ContextFull,
    "Interrupted": protocol.Interrupted,
}
"""The kinds of `RuntimeFailure` that keep their meaning across the wire, by their names there."""


class Failure(Wire):
    type: Literal["failure"] = "failure"
    id: int
    kind: str = ""
    message: str
    detail: str = ""


class Report(Wire):
    """An event of a run. It gets no answer, and is handled before any later frame."""

    type: Literal["report"] = "report"
    run_id: str
    event: Event


Frame = Annotated[Request | Cancel | Result | Failure | Report, Field(discriminator="type")]
